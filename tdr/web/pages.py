"""The routes. A task is named in the query string, so that its id never becomes a path.

Whatever reads files or draws a page runs in a thread. Requests take turns, as they share one open home.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tdr.errors import InputError, TdrError
from tdr.service import decisions, details, reports, review, spending
from tdr.service.open_home import OpenHome, TaskRef
from tdr.service.questions import OpenRequest, open_request
from tdr.service.reports import TaskSummary
from tdr.service.watching import WatchedHome
from tdr.task import Status
from tdr.text import plain
from tdr.web import drawing, listing, task_lists
from tdr.web.rendering import Renderer, fields, query_of, url

View = Callable[[Request], Awaitable[Response]]

_CARDS = 10  # on one page of the morning view
_MORNING_ROWS = 25
_QUEUE_ROWS = 50
_PERIODS = {"7": 7, "30": 30, "90": 90}  # days
_LARGEST_FORM = 200_000  # bytes
_STALE_SECONDS = 10  # an open page is drawn again this often, for what changes with no event, such as an edited SPEC


class Pages:
    def __init__(self, opened: OpenHome) -> None:
        self._watched = WatchedHome(opened)
        self._renderer = Renderer(self._watched)
        self._turn = asyncio.Lock()

    @property
    def _opened(self) -> OpenHome:
        return self._watched.opened

    def app(self) -> Starlette:
        routes = [
            Route("/", self._serve(self.morning)),
            Route("/queue", self._serve(self.queue)),
            Route("/spend", self._serve(self.spend)),
            Route("/task", self._serve(self.task)),
            Route("/transcript", self._serve(self.transcript)),
            Route("/decide", self._receive_decision, methods=["POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ]
        return Starlette(routes=routes, exception_handlers={404: self._missing})

    def _serve(self, view: View) -> View:
        async def respond(request: Request) -> Response:
            try:
                async with self._turn:
                    etag = await asyncio.to_thread(self._refresh)
                    if request.method == "GET" and request.headers.get("if-none-match") == etag:
                        return Response(status_code=304)
                    response = await view(request)
            except InputError as error:
                return await self._error(request, 404, str(error))
            except (TdrError, OSError) as error:
                return await self._error(request, 503, str(error))
            response.headers["etag"] = etag
            return response

        return respond

    def _refresh(self) -> str:
        """Take in changed settings, and return a tag that differs whenever a page may."""
        self._watched.refresh()
        return f'"{self._watched.version()}-{int(time.time() // _STALE_SECONDS)}"'

    async def _page(self, request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
        html = await asyncio.to_thread(self._renderer.render, request, template, values, live=status == 200)
        return HTMLResponse(html, status)

    async def _error(self, request: Request, status: int, message: str) -> Response:
        return await self._page(request, "error", status, message=message)

    async def _missing(self, request: Request, error: Exception) -> Response:
        return await self._error(request, 404, "There is no such page.")

    async def _find(self, request: Request) -> TaskRef:
        return await asyncio.to_thread(self._opened.find, query_of(request).get("id", ""))

    async def morning(self, request: Request) -> Response:
        view = await reports.overview(self._opened)
        tasks = task_lists.sort_tasks(view.tasks)
        counts = task_lists.count_by_group(tasks)
        cards = task_lists.paged(tasks[: counts["needs"]], query_of(request).get("page", ""), _CARDS)
        rows = tasks[counts["needs"] :][:_MORNING_ROWS]
        requests = [await self._request_of(task) for task in cards.tasks]
        unfinished = [task for task in cards.tasks + rows if task.status != Status.COMPLETED]
        graph = await asyncio.to_thread(drawing.graph, unfinished, view.tasks)
        return await self._page(
            request, "morning", view=view, counts=counts, cards=cards, requests=requests, rows=rows, graph=graph
        )

    async def _request_of(self, task: TaskSummary) -> OpenRequest | None:
        if not task.approval:
            return None
        return await open_request(self._opened, Path(task.file).stem)

    async def queue(self, request: Request) -> Response:
        query = query_of(request)
        view = await reports.overview(self._opened)
        found = task_lists.search_tasks(view.tasks, query.get("show", ""), query.get("q", ""))
        rows = task_lists.paged(task_lists.sort_tasks(found), query.get("page", ""), _QUEUE_ROWS)
        graph = await asyncio.to_thread(drawing.graph, rows.tasks, view.tasks)
        counts = task_lists.count_by_group(view.tasks)
        return await self._page(request, "queue", tasks=view.tasks, counts=counts, rows=rows, graph=graph)

    async def spend(self, request: Request) -> Response:
        days = _PERIODS.get(query_of(request).get("days", ""), 30)
        spent = await asyncio.to_thread(spending.spending, self._opened, days, time.time())
        budget = await spending.day_budget(self._opened)
        return await self._page(request, "spend", days=days, spending=spent, day_usd=budget.usd)

    async def task(self, request: Request, refusal: str = "", note: str = "") -> Response:
        """With a `refusal`, it is the answer to a decision that was not taken, and `note` is that decision's."""
        task = await self._find(request)
        detail = await details.detail(self._opened, task.stem)
        work = await review.latest_work(self._opened, task.stem, detail.verifiers_evidence())
        listings = await asyncio.to_thread(listing.listings, work)
        return await self._page(
            request,
            "task",
            409 if refusal else 200,
            task=detail,
            work=work,
            listings=listings,
            elsewhere=listing.unplaced_survivors(work, listings),
            timeline=await asyncio.to_thread(self._watched.journal.timeline, task.id),
            transcripts=sorted(detail.transcripts, key=_by_leading_number),
            refusal=refusal,
            note=note,
        )

    async def transcript(self, request: Request) -> Response:
        stem = (await self._find(request)).stem
        text = await asyncio.to_thread(details.transcript, self._opened, stem, query_of(request).get("name", ""))
        task = await asyncio.to_thread(self._opened.read, stem)
        return await self._page(request, "transcript", task=task, text=text)

    async def _receive_decision(self, request: Request) -> Response:
        """The form is read before this request takes its turn, so that a slow sender holds up nobody."""
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > _LARGEST_FORM:
                return await self._error(request, 413, "That note is too long. Go back and shorten it.")
        respond = self._serve(lambda request: self._decide(request, fields(body)))
        return await respond(request)

    async def _decide(self, request: Request, form: dict[str, str]) -> Response:
        """A refused decision leads to the task as it is now, with the note kept."""
        task = await self._find(request)
        action = form.get("action", "")
        note = plain(form.get("note", ""))
        if action not in ("approve", "reject", "retry"):
            return await self._error(request, 400, "A decision is approve, reject or retry.")
        try:
            await asyncio.to_thread(self._carry_out, task, action, note, form.get("hash", ""))
        except InputError as error:
            return await self.task(request, str(error), note)
        back = "/task" if form.get("back") == "/task" else "/"
        address = url(request, back, id=query_of(request)["id"], page=form.get("page", ""), done=action)
        return RedirectResponse(address, 303)

    def _carry_out(self, task: TaskRef, action: str, note: str, shown: str) -> None:
        self._opened.require_ready()
        if action == "approve":
            decisions.answer(self._opened, task, "approve", via="web", note=note, shown=shown)
        elif action == "reject":
            decisions.answer(self._opened, task, "reject", via="web", note=note, shown=shown)
        else:
            decisions.retry_if_stopped(self._opened, task, via="web", note=note)


def _by_leading_number(name: str) -> tuple[int, str]:
    return len(name.partition("-")[0]), name
