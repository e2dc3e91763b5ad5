// Keeps the page live. Everything else works without it.

// Make `old` like `fresh` in place. No node is moved, so focus, typing, scrolling and open sections stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) return old.data === fresh.data || (old.data = fresh.data);
  // A request is never swapped under its reader: the buttons go on answering the text that was shown.
  if (old.dataset.shown !== fresh.dataset.shown) return old.classList.add("changed");
  if (old.matches("textarea, input") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    fresh.hasAttribute(name) ? old.setAttribute(name, fresh.getAttribute(name)) : old.removeAttribute(name);
  }
  let next = old.firstChild;
  const dropUpTo = (node) => { while (next !== node) { const gone = next; next = gone.nextSibling; gone.remove(); } };
  for (const child of [...fresh.childNodes]) {
    let match = next;
    while (child.id && match && match.id !== child.id) match = match.nextSibling;
    if (match?.nodeName === child.nodeName && match.id === child.id) {
      dropUpTo(match);
      morph(match, child);
      next = match.nextSibling;
    } else old.insertBefore(child, next);
  }
  dropUpTo(null);
}

function restoreNotes() {
  for (const note of document.querySelectorAll("textarea")) note.value ||= sessionStorage.getItem(note.id) ?? "";
}

const source = location.href;
let stamp = "";

async function refresh() {
  const reply = await fetch(source, { headers: { "If-None-Match": stamp } }).catch(() => null);
  document.getElementById("offline").hidden = Boolean(reply) && reply.status !== 403;
  if (!reply?.ok) return;
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  const focused = document.activeElement, holder = focused.closest("[id]");
  stamp = reply.headers.get("ETag");
  document.title = fresh.title;
  morph(document.getElementById("main"), fresh.getElementById("main"));
  if (holder && !focused.isConnected) {  // its row changed places
    const again = document.getElementById(holder.id);
    (holder === focused ? again : again?.querySelector(focused.localName))?.focus({ preventScroll: true });
  }
  restoreNotes();
}

async function follow() {
  if (!document.hidden) await refresh().catch(() => {});
  setTimeout(follow, 1500);
}

if ("live" in document.body.dataset) setTimeout(follow, 1500);
if (navigator.cookieEnabled) {  // the cookie has the token now, so the address bar need not
  const address = new URL(source);
  ["token", "done"].forEach((name) => address.searchParams.delete(name));
  history.replaceState(null, "", address);
}
addEventListener("keydown", (event) => {
  const search = document.getElementById("q");
  if (event.key === "/" && search && !event.target.matches("input, textarea")) event.preventDefault(), search.focus();
});
addEventListener("input", ({ target }) => target.name === "note" && sessionStorage.setItem(target.id, target.value));
addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.note) return;
  if (event.timeStamp - form.sentAt < 2000) event.preventDefault();  // a double click
  form.sentAt = event.timeStamp;
  sessionStorage.removeItem(form.note.id);
});
restoreNotes();
