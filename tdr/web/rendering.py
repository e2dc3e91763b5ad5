"""Filling in the templates. Every text that reaches a page is redacted and escaped here."""

from datetime import datetime, tzinfo
from typing import Any
from urllib.parse import parse_qsl, urlencode

import jinja2
from markupsafe import Markup
from starlette.requests import Request

from tdr.digests import digest
from tdr.encoding import decode
from tdr.redaction import redact
from tdr.service.watching import WatchedHome
from tdr.web import drawing, markup
from tdr.wording import command


class Renderer:
    def __init__(self, watched: WatchedHome) -> None:
        self._watched = watched
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("tdr.web"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=_visible,
        )
        self._templates.filters |= {
            "markdown": markup.markdown,
            "exact": markup.exact,
            "fit": _fit,
            "ceiling": drawing.ceiling,
            "when": lambda moment: _when(moment, watched.zone),
            "tag": lambda value: digest(str(value))[:12],
        }
        self._templates.globals["command"] = command

    def render(self, request: Request, template: str, values: dict[str, Any], *, live: bool) -> str:
        """A `live` page asks for itself again and again, and so follows the queue."""
        return self._templates.get_template(f"{template}.html").render(
            values,
            url=lambda path, **query: url(request, path, **query),
            token=request.state.token,
            query=query_of(request),
            path=request.url.path,
            fault=self._watched.problem,
            name=self._watched.opened.home.name,
            live=live,
            decided=request.method == "POST",
        )


def fields(encoded: bytes) -> dict[str, str]:
    """Of a query string or a form. An id may be any file's name, so bytes that are no UTF-8 are kept."""
    return dict(parse_qsl(decode(encoded), errors="surrogateescape"))


def query_of(request: Request) -> dict[str, str]:
    return fields(request.scope["query_string"])


def url(request: Request, path: str, /, **query: object) -> str:
    """An address on this page, with the token if the request had it. Empty values are left out."""
    query["token"] = request.state.token
    pairs = [(name, str(value)) for name, value in query.items() if str(value)]
    encoded = urlencode(pairs, errors="surrogateescape")
    return f"{path}?{encoded}" if encoded else path


def _visible(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return markup.show_invisible(value)
    return value


def _fit(text: object, width: int) -> str:
    return drawing.fit(redact(str(text)), width)  # a secret that is cut is not recognised


def _when(moment: float | str, zone: tzinfo | None) -> str:
    """The time, with as much of the date as differs from today's. It is empty for what is no time."""
    try:
        stamp = datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment
        local = datetime.fromtimestamp(stamp, zone)
    except (TypeError, ValueError, OverflowError):
        return ""
    now = datetime.now(zone)
    if local.date() == now.date():
        return f"{local:%H:%M}"
    if local.year == now.year:
        return f"{local.day} {local:%b %H:%M}"
    return f"{local.day} {local:%b %Y %H:%M}"
