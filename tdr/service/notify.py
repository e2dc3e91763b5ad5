"""Telling a person, through Apprise, that the queue needs them or has stopped.

Each URL has its own thread, so an endpoint that hangs holds up neither the queue nor the other endpoints. A URL holds a
secret, so messages name it only by its place in the list and its scheme.
"""

import logging
import re
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from tdr import events
from tdr.documents import Json
from tdr.errors import TdrError
from tdr.home import Home
from tdr.queue.pause import Pause
from tdr.redaction import redact
from tdr.text import clip, one_line, plain
from tdr.wording import command

if TYPE_CHECKING:
    from apprise import Apprise

GRACE_SECONDS = 3  # how long a process that is done waits for its endpoints
_LOAD_SECONDS = 30  # and before that for Apprise's plugins, which take seconds of CPU
_DIGEST = 4  # a backlog of more messages than this is sent as one
_OUTCOMES = {"task_landed": "landed", "task_failed": "failed", "task_blocked": "blocked"}
_MENTION = re.compile(r"@(?=everyone|here|channel|all\b)|<(?=[!@])")

_loading = threading.Lock()
_busy: set["_Endpoint"] = set()


class Notification(NamedTuple):
    title: str
    body: str
    level: str  # one of Apprise's types


class _PauseEvent(msgspec.Struct, frozen=True):
    reason: str
    cause: str
    origin: str = ""  # tells apart the faults that share a cause
    until: float | None = None


class Notifier:
    """A listener for a Store. `urls` is asked at each event, so it follows the settings."""

    def __init__(self, home: Home, urls: Callable[[], Sequence[str]]) -> None:
        self._home, self._urls = home, urls
        self._endpoints: dict[str, _Endpoint] = {}
        self._tally: Counter[str] = Counter()
        self._said: set[str] = set()

    def __call__(self, event: Json) -> None:
        urls = self._urls()
        if not urls:
            return
        self._keep_track(event["event"])
        message = self._message(event)
        if not message and event["event"] != "execution_started":  # while a model works, Apprise can load
            return
        for url in dict.fromkeys(urls):
            if url not in self._endpoints:
                self._endpoints[url] = _Endpoint(url, urls.index(url) + 1, self._complain)
            self._endpoints[url].post(message)

    def _keep_track(self, name: str) -> None:
        """Count the outcomes. Once the queue moves again, an earlier pause's cause is worth telling anew."""
        if name in _OUTCOMES:
            self._tally[_OUTCOMES[name]] += 1
        moved_on = name in (*_OUTCOMES, "queue_drained") and not Pause.load(self._home)
        if moved_on or name == "task_retried":
            shutil.rmtree(self._home.state / "pauses-told", ignore_errors=True)

    def _message(self, event: Json) -> Notification | None:
        match event["event"]:
            case "task_blocked":
                return self._about_task(event, "needs you", "warning")
            case "task_failed":
                return self._about_task(event, "failed", "failure")
            case "queue_drained":
                return self._drained(event["waiting"])
            case "queue_paused":
                pause = msgspec.convert(event, _PauseEvent)
                return self._paused(pause) if self._is_new(pause) else None
        return None

    def _about_task(self, event: Json, verb: str, level: str) -> Notification:
        lines = [event.get("title", ""), clip(event.get("reason", ""), 600), command("show", event["task_id"])]
        return self._compose(f"{event['task_id']} {verb}", "\n".join(lines), level)

    def _drained(self, waiting: int) -> Notification:
        level = "success" if set(self._tally) == {"landed"} else "info"
        counts = self._tally + Counter(waiting=waiting)
        self._tally.clear()
        summary = ", ".join(f"{count} {word}" for word, count in counts.items())
        return self._compose("the queue has drained", f"Nothing more is ready. {summary}\ntdr status", level)

    def _paused(self, pause: _PauseEvent) -> Notification:
        title = "the queue is paused"
        if pause.until:
            title += time.strftime(" until %a %H:%M %Z", time.localtime(pause.until))
        return self._compose(title, f"{clip(pause.reason, 600)}\ntdr status", "warning")

    def _compose(self, title: str, body: str, level: str) -> Notification:
        title = one_line(f"TDR ({self._home.name}): {title}")
        return Notification(_harmless(title), _harmless(body), level)

    def _is_new(self, pause: _PauseEvent) -> bool:
        """Each heartbeat, in any process, meets the cause anew."""
        mark = self._home.state / "pauses-told" / f"{pause.cause}-{pause.origin}"
        try:
            mark.parent.mkdir(exist_ok=True)
            mark.touch(exist_ok=False)
        except OSError as error:
            return not isinstance(error, FileExistsError)
        return True

    def _complain(self, reason: str) -> None:
        if reason not in self._said:
            self._said.add(reason)
            logging.getLogger("tdr").warning("%s", reason)
            with suppress(TdrError):
                events.append(self._home.events, "notification_failed", reason=reason)


def _harmless(text: str) -> str:
    """With no secret or control character, and with a zero-width space in each mention of a whole channel."""
    return _MENTION.sub("\\g<0>\u200b", redact(plain(text)))


class _Endpoint:
    """One URL's messages, sent in order by a thread that ends when none is left."""

    def __init__(self, url: str, place: int, complain: Callable[[str], None]) -> None:
        self._url, self._place, self._complain = url, place, complain
        self._waiting: list[Notification] = []
        self._guard = threading.Lock()
        self._service: Apprise | None = None
        self.loaded, self.idle = threading.Event(), threading.Event()
        self.idle.set()

    def post(self, message: Notification | None) -> None:
        """With None, only get ready."""
        with self._guard:
            if message:
                self._waiting.append(message)
            if self.idle.is_set():
                self.idle.clear()
                _busy.add(self)
                threading.Thread(target=self._work, name="notify", daemon=True).start()

    def _work(self) -> None:
        if not self.loaded.is_set():
            try:
                self._service = load_service(self._url, self._place)
            except TdrError as error:
                self._complain(str(error))
            finally:
                self.loaded.set()
        while message := self._next():
            if self._service is not None and not _send(self._service, message):
                self.lost()

    def _next(self) -> Notification | None:
        with self._guard:
            if len(self._waiting) > _DIGEST:
                titles = clip("\n".join(message.title for message in self._waiting), 1500)
                self._waiting = [Notification(f"TDR: {len(self._waiting)} events", f"{titles}\ntdr status", "warning")]
            if self._waiting:
                return self._waiting.pop(0)
            _busy.discard(self)
            self.idle.set()
            return None

    def lost(self) -> None:
        name = _name(self._url, self._place)
        self._complain(f"A notification was not delivered to {name}. Check that its service is up and takes that URL.")


def _send(service: "Apprise", message: Notification) -> bool:
    try:
        return bool(service.notify(message.body, message.title, message.level, body_format="text"))
    except Exception:  # a plugin's own words may hold the URL, so they are not passed on
        return False


def load_service(url: str, place: int) -> "Apprise":
    """Sends nothing. Raises TdrError, without the URL, if the extra is missing or the URL is no service's."""
    from tdr import extras  # slow to import, and an idle tick sends nothing

    if not extras.installed("notify"):
        raise TdrError(f'"notify" is set, but Apprise is missing. Install it with: {extras.install_command("notify")}')
    with _loading, suppress(Exception):
        logging.getLogger("apprise").propagate = False
        import apprise

        # Either setting would move the sending to a pool, whose threads a process waits for at its exit.
        service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False, service_timeout=0))
        if service.add(url):
            return service
    raise TdrError(
        f"Apprise cannot use {_name(url, place)}, so it is left out. Mend it; `apprise --details` has the forms."
    )


def _name(url: str, place: int) -> str:
    scheme = re.match(r"\s*([a-zA-Z0-9]{1,16}://)", url)
    hint = f" ({scheme[1]}...)" if scheme else ""
    return f'"notify" URL {place}{hint} of config/tdr.json'


def flush() -> None:
    """Wait, briefly, for what this process has yet to send. A front door calls it when its work is done."""
    endpoints = list(_busy)
    deadline = time.monotonic() + _LOAD_SECONDS
    for endpoint in endpoints:
        endpoint.loaded.wait(deadline - time.monotonic())
    deadline = time.monotonic() + GRACE_SECONDS
    for endpoint in endpoints:
        if not endpoint.idle.wait(deadline - time.monotonic()):
            _busy.discard(endpoint)
            endpoint.lost()
