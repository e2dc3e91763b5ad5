"""Who may read the page, and who may decide on it.

Cookies are not scoped by port, so every server on 127.0.0.1 gets them. The token is therefore never in one: it is in
the page's own addresses, which no Referer carries to another origin.
"""

import secrets
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tdr.encoding import encode

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"cache-control", b"no-store"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),  # with no-referrer, a form's Origin would be "null"
    (b"x-content-type-options", b"nosniff"),
]
_READING = ("GET", "HEAD")
_ENTER_SCRIPT = "/static/enter.js"
_OPEN_IT = "Open the whole address that tdr serve printed. It is new at each start."
_ENTER_PAGE = f'<!doctype html><title>TDR</title><script src="{_ENTER_SCRIPT}"></script><p>{_OPEN_IT}</p>'
_NOT_BY_COOKIE = (
    "Nothing was decided. A decision needs the token in its query string, as in /decide?id=ID&token=TOKEN; "
    f"a cookie is not enough. {_OPEN_IT}"
)


def _new_secret() -> str:
    return secrets.token_hex(24)


@dataclass(frozen=True)
class Guard:
    """Stands before every route. Host stops DNS rebinding; Origin stops other pages, also those of other ports."""

    app: ASGIApp
    port: int
    token: str = field(default_factory=_new_secret)
    reader: str = field(default_factory=_new_secret)  # a script's cookie, which only reads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, headers = Request(scope), list(_HEADERS)
        has_token = _same(request.query_params.get("token", ""), self.token)
        refusal = self._refuse_strangers(request)
        if not refusal and not has_token:
            refusal = self._refuse_without_token(request)
        if not refusal and has_token and not _is_browser(request):
            headers.append((b"set-cookie", f"{self._cookie}={self.reader}; HttpOnly; Path=/; SameSite=Strict".encode()))
        request.state.token = self.token if has_token else ""  # for the page's links and forms

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *headers]
            await send(message)

        await (refusal or self.app)(scope, receive, with_headers)

    @property
    def _cookie(self) -> str:
        return f"tdr-{self.port}"

    def _refuse_strangers(self, request: Request) -> Response | None:
        host = request.headers.get("host", "").lower()
        name, _, port = host.partition(":")
        if name not in ("127.0.0.1", "localhost") or (port or "80") != str(self.port):
            return PlainTextResponse(f"This page answers only as 127.0.0.1:{self.port} or localhost:{self.port}.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This request came from another site.", 403)
        return None

    def _refuse_without_token(self, request: Request) -> Response | None:
        if request.method not in _READING:
            return PlainTextResponse(_NOT_BY_COOKIE, 403)
        if request.scope["path"] == _ENTER_SCRIPT or _same(request.cookies.get(self._cookie, ""), self.reader):
            return None
        if _is_browser(request) and request.headers.get("sec-fetch-site") != "cross-site":
            return HTMLResponse(_ENTER_PAGE, 403)
        return PlainTextResponse(_OPEN_IT, 403)


def _is_browser(request: Request) -> bool:
    """A browser also visits the user's other servers, and would hand them a cookie."""
    return "sec-fetch-site" in request.headers or request.headers.get("user-agent", "").startswith("Mozilla/")


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(encode(given), secret.encode())
