"""The routes. A task is named in the query string, so that its id never becomes a path."""

import math
import time
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import Any, cast
from urllib.parse import parse_qsl, urlencode

import jinja2
from markupsafe import Markup
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tdr.documents import Held, Json
from tdr.errors import InputError, TdrError
from tdr.flow.job import digest
from tdr.queue import clock, decisions, quiet
from tdr.queue.pause import settings_stamp
from tdr.redaction import redact
from tdr.service import reports, review, spending
from tdr.service.journal import Journal
from tdr.service.project import OpenHome
from tdr.task import Status, task_key
from tdr.text import plain
from tdr.web import drawing, markup

View = Callable[[Request, dict[str, str]], Awaitable[Response]]

GROUPS = {
    "needs": ("blocked", "failed"),
    "running": tuple(status.value for status in Status if status.running),
    "waiting": ("pending", "queued"),
    "landed": ("completed",),
    "aside": ("scheduled", "deferred", "cancelled"),
}
_RANK = {status: rank for rank, status in enumerate(status for group in GROUPS.values() for status in group)}
_CARDS, _ROWS, _MORNING_ROWS = 10, 50, 25
_LARGEST_FORM = 200_000  # bytes
_STALE_SECONDS = 10  # an open page is drawn again this often, for what changes with no event, such as an edited SPEC


class Pages:
    def __init__(self, project: OpenHome) -> None:
        self._adopt(project)
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("tdr.web"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=_text,
        )
        self._templates.filters |= {"markdown": markup.markdown, "exact": markup.exact}
        self._templates.filters |= {"fit": _fit, "ceiling": drawing.ceiling}
        self._templates.filters |= {"when": self._when, "tag": lambda value: digest(str(value))[:12]}
        self._templates.globals |= {"command": decisions.command}

    def _adopt(self, project: OpenHome) -> None:
        self.project, self._settings, self._zone = project, settings_stamp(project.home), clock.zone(project.settings)
        self.journal, self._fault = Journal(project.home.events), ""

    def app(self) -> Starlette:
        views = {"/": self.morning, "/queue": self.queue, "/spend": self.spend, "/task": self.task}
        routes = [Route(path, self._serve(view)) for path, view in (views | {"/transcript": self.transcript}).items()]
        decide = Route("/decide", self._serve(self.decide), methods=["POST"])
        static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
        return Starlette(routes=[*routes, decide, static], exception_handlers={404: self._missing})

    def _serve(self, view: View) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            try:
                stamp = self._stamp()
                if request.method == "GET" and request.headers.get("if-none-match") == stamp:
                    return Response(status_code=304)
                response = await view(request, _fields(request.scope["query_string"]))
            except (TdrError, OSError) as error:
                return self._page(request, "error", 404 if isinstance(error, InputError) else 503, message=str(error))
            response.headers["etag"] = stamp
            return response

        return respond

    def _stamp(self) -> str:
        """It differs whenever a page may. Changed settings are taken in; broken ones are named."""
        home = self.project.home
        if settings_stamp(home) != self._settings or self.project.is_stale():
            try:
                self._adopt(OpenHome(home))
            except Held:
                self._adopt(OpenHome(home, lenient=True))
            except InputError as error:
                self._fault = str(error)
        logged = home.events.exists() and home.events.stat().st_size
        marks = quiet.stamp(home) or time.time(), logged, time.time() // _STALE_SECONDS
        return f'"{zlib.crc32(str(marks).encode())}"'

    def _page(self, request: Request, name: str, status: int = 200, /, **values: Any) -> Response:
        values |= {"url": lambda path, **query: _url(request, path, **query), "token": request.state.token}
        values |= {"query": _fields(request.scope["query_string"]), "path": request.url.path, "fault": self._fault}
        values |= {"name": self.project.home.name, "live": status == 200, "decided": request.method == "POST"}
        return HTMLResponse(self._templates.get_template(f"{name}.html").render(values), status)

    async def _missing(self, request: Request, error: Exception) -> Response:
        return self._page(request, "error", 404, message="There is no such page.")

    def _when(self, moment: float | str) -> str:
        try:
            stamp = datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment
            local, now = datetime.fromtimestamp(stamp, self._zone), datetime.now(self._zone)
        except (TypeError, ValueError, OverflowError):
            return ""
        day = (
            "" if local.date() == now.date() else f"{local.day} {local:%b} " + f"{local:%Y} " * (local.year != now.year)
        )
        return f"{day}{local:%H:%M}"

    async def _overview(self) -> Json:
        """With the tasks in the order of their claim on a person, and counted by group."""
        view = await reports.overview(self.project)
        by_key = {task_key(task["task_id"]): task for task in view["tasks"]}
        statuses = Counter(task["status"] for task in view["tasks"])
        counts = {group: sum(statuses[status] for status in members) for group, members in GROUPS.items()}
        return view | {"tasks": sorted(view["tasks"], key=_order), "by_key": by_key, "counts": counts}

    async def morning(self, request: Request, query: dict[str, str]) -> Response:
        view = await self._overview()
        needy, rest = view["tasks"][: view["counts"]["needs"]], view["tasks"][view["counts"]["needs"] :]
        cards, rows = _paged(needy, query, _CARDS), rest[:_MORNING_ROWS]
        cards["tasks"] = [task | {"request": await self._request(task)} for task in cards["tasks"]]
        graph = drawing.graph([task for task in cards["tasks"] + rows if task["status"] != "completed"], view["by_key"])
        return self._page(request, "morning", **view, cards=cards, rows=rows, graph=graph)

    async def _request(self, task: Json) -> Json | None:
        stem = Path(task["file"]).stem
        request = task["approval"] and decisions.request_of(self.project.store, stem)
        return await review.asked(self.project, stem, request) if request else None

    async def queue(self, request: Request, query: dict[str, str]) -> Response:
        view, words = await self._overview(), query.get("q", "").casefold().split()
        tasks = [task for task in view["tasks"] if task["status"] in GROUPS.get(query.get("show", ""), _RANK)]
        for word in words:
            tasks = [task for task in tasks if word in f"{task['task_id']} {task['title']}".casefold()]
        rows = _paged(tasks, query, _ROWS)
        return self._page(request, "queue", **view, rows=rows, graph=drawing.graph(rows["tasks"], view["by_key"]))

    async def spend(self, request: Request, query: dict[str, str]) -> Response:
        days = {"7": 7, "90": 90}.get(query.get("days", ""), 30)
        spent = spending.spending(self.project, days, time.time())
        day_usd, _ = await self.project.day_budget()
        return self._page(request, "spend", days=days, spending=spent, day_usd=day_usd)

    async def task(self, request: Request, query: dict[str, str], refusal: str = "", note: str = "") -> Response:
        stem = self.project.find(query.get("id", ""))
        task = await reports.detail(self.project, stem)
        work = await review.work(self.project, stem, task["evidence"])
        listings, elsewhere = markup.listings(work)
        task["transcripts"].sort(key=lambda name: (len(name.partition("-")[0]), name))
        values = {"task": task, "work": work, "listings": listings, "elsewhere": elsewhere}
        values |= {"timeline": self.journal.timeline(task["task_id"]), "refusal": refusal, "note": note}
        return self._page(request, "task", 409 if refusal else 200, **values)

    async def transcript(self, request: Request, query: dict[str, str]) -> Response:
        stem = self.project.find(query.get("id", ""))
        text = review.transcript(self.project, stem, query.get("name", ""))
        return self._page(request, "transcript", task=self.project.store.read(stem), text=text)

    async def decide(self, request: Request, query: dict[str, str]) -> Response:
        """A refused decision leads to the task as it is now, with the note kept."""
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _LARGEST_FORM:
                return self._page(request, "error", 413, message="That note is too long. Go back and shorten it.")
        form, store, stem = _fields(body), self.project.store, self.project.find(query.get("id", ""))
        action, note = form.get("action"), plain(form.get("note", ""))
        try:
            self.project.require_ready()
            if action in ("approve", "reject"):
                decisions.answer(store, stem, cast(decisions.Action, action), note, "web", form.get("hash", ""))
            elif action == "retry":
                self._retry(stem, note)
            else:
                return self._page(request, "error", 400, message="A decision is approve, reject or retry.")
        except InputError as error:
            return await self.task(request, query, str(error), note)
        back = "/task" if form.get("back") == "/task" else "/"
        return RedirectResponse(_url(request, back, id=query["id"], page=form.get("page", ""), done=action), 303)

    def _retry(self, stem: str, note: str) -> None:
        """The button may be old: it must not wipe out a request that has come since."""
        task = self.project.store.read(stem)
        asks = task.status == Status.BLOCKED and decisions.request_of(self.project.store, stem)
        if asks or task.status not in (Status.BLOCKED, Status.FAILED, Status.CANCELLED, Status.DEFERRED):
            raise InputError(f"{task.id} {'waits for an approval' if asks else f'is {task.status}'} now.")
        decisions.retry(self.project.store, stem, note, "web")


def _text(value: object) -> object:
    return markup.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _fit(text: object, width: int) -> str:
    return drawing.fit(redact(str(text)), width)  # a secret that is cut is not recognised


def _fields(encoded: bytes) -> dict[str, str]:
    return dict(parse_qsl(encoded.decode(errors="replace"), errors="surrogateescape"))  # an id may be any file's name


def _url(request: Request, path: str, /, **query: object) -> str:
    pairs = [(name, str(value)) for name, value in (query | {"token": request.state.token}).items()]
    encoded = urlencode([(name, value) for name, value in pairs if value], errors="surrogateescape")
    return f"{path}?{encoded}" if encoded else path


def _order(task: Json) -> tuple[int, float]:
    """What needs a person comes oldest first, so that a newcomer moves no button from under the pointer."""
    status = task["status"]
    if status in GROUPS["needs"]:
        return 0, task["updated"]
    return _RANK[status], -task["updated"] if status in ("completed", "cancelled") else int(task["priority"][1:])


def _paged(tasks: list[Json], query: dict[str, str], size: int) -> Json:
    last, asked = max(1, math.ceil(len(tasks) / size)), query.get("page", "")[:9]
    page = min(max(int(asked), 1), last) if asked.isdecimal() else 1
    return {"tasks": tasks[(page - 1) * size : page * size], "page": page, "last": last, "total": len(tasks)}
