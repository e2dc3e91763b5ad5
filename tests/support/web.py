"""The morning page served from a thread, and tasks staged as a run would leave them."""

import asyncio
import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from html.parser import HTMLParser

import httpx

from tdr.atomic import write_atomic
from tdr.queue import records
from tdr.queue.records import TaskRecord
from tdr.verify.evidence import Evidence, LayerResult, LayerStatus, Verdict
from tdr.web import server
from tdr.workspace.mirror import Mirror
from tests.support.repos import git
from tests.support.waiting import CEILING

SPEC = "# SPEC: Add double(n)\n\n## Scenarios\n\n### doubles\n\n- Given: `double(4)`\n"
HOSTILE = (
    '<script>document.title="taken"</script><img src=x onerror=alert(1)>"><b id=taken> '
    "[link](javascript:alert(1)) ![image](/taken.png) <http://127.0.0.1/taken> {{ 7 * 7 }}"
)


@contextlib.contextmanager
def serving(project):
    """A client that adds the token to each request. Its `url` is the printed one."""
    with server.listen(0) as listener:
        page, url = server.make_server(project, listener)
        thread = threading.Thread(target=server.run_server, args=(page, listener))
        thread.start()
        try:
            with plain_client(url.partition("/?")[0]) as client:
                client.url, client.token = url, url.partition("=")[2]
                client.event_hooks = {"request": [partial(_add_token, client.token)]}
                yield client
        finally:
            page.should_exit = page.force_exit = True
            thread.join()


def _add_token(token, request):
    if "token" not in request.url.params:
        query = b"&".join(filter(None, [request.url.query, f"token={token}".encode()]))
        request.url = request.url.copy_with(query=query)


def plain_client(base_url):
    return httpx.Client(base_url=base_url, trust_env=False, verify=False, timeout=CEILING)  # no TLS, so no CA bundle


def ask(rig, stem="task-001", kind="spec", text=SPEC, **fields):
    """A task that is blocked on a request."""
    TaskRecord(request={"kind": kind, "text": text}, stopped=True).save(rig.home, stem)
    if kind == "spec":
        write_atomic(rig.home.logs / stem / "SPEC.md", text)
    rig.task(stem, **{"status": "blocked", "blocked_reason": "It waits for your approval."} | fields)


def stage(rig, files, stem="task-001", survivors=(), uncovered=None, later=None):
    """Work in the mirror with its evidence; `later` is work done since."""

    async def commits():
        mirror, base = await Mirror.open(rig.project().home.mirror), git(rig.repo, "rev-parse", "HEAD")
        await mirror.fetch(rig.repo, base)
        judged = await mirror.amend(base, files, "Work")
        return base, await mirror.tree_id(judged), await mirror.amend(judged, later or {}, "More")

    with ThreadPoolExecutor() as pool:  # a browser test's own thread already has an event loop
        base, tree, head = pool.submit(asyncio.run, commits()).result()
    layers = [
        LayerResult(name="coverage", status=LayerStatus.PASSED, details={"uncovered": uncovered or {}}),
        LayerResult(
            name="mutation", status=LayerStatus.PASSED, figures={"killed": 3}, details={"survivors": [*survivors]}
        ),
        LayerResult(name="types", status=LayerStatus.UNAVAILABLE, reason="mypy could not be installed"),
    ]
    evidence = Evidence(
        verdict=Verdict.ACCEPTED, base=base, candidate=head, tree=tree, tier=2, reasons=[], layers=layers
    )
    record = TaskRecord.load(rig.home, stem)
    record.save(rig.home, stem)
    checkpoint = {"step": "code", "definition": "", "base": base, "head": head}
    records.save_checkpoint(rig.home, stem, record.run_id, checkpoint)
    write_atomic(rig.home.logs / stem / "evidence.json", json.dumps(evidence.as_json()))


class Page(HTMLParser):
    """A response's words, its tags with their attributes, and its forms."""

    def __init__(self, response):
        super().__init__()
        self.words, self.tags, self.forms = "", [], []
        self.feed(response.text)

    def handle_starttag(self, tag, pairs):
        self.tags.append((tag, attributes := dict(pairs)))
        if tag == "form":
            self.forms.append((attributes["action"], {}))
        elif tag == "input":
            self.forms[-1][1][attributes["name"]] = attributes["value"]

    def handle_data(self, text):
        self.words += text

    def links(self, start):
        return [found["href"] for _, found in self.tags if found.get("href", "").startswith(start)]

    def press(self, client, action, **fields):
        """Send the first form."""
        url, hidden = self.forms[0]
        return client.post(url, data=hidden | {"action": action} | fields)
