"""Holding litellm to what `access` allows.

litellm looks for credentials by itself, differently for each provider: many fall back on OPENAI_API_KEY, and a cloud's
login is sent to any address. It also follows redirects with the key. So each request is checked as it leaves.
"""

import functools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tdr import hosts
from tdr.models import access, litellm_setup, providers, variables
from tdr.models.access import NO_KEY, KeyAccess
from tdr.models.faults import ModelFailed
from tdr.models.spec import ModelSpec

_CREDENTIAL_WORDS = ("auth", "key", "token", "secret", "signature", "credential")  # in a header's name
_REDIRECTS = (301, 302, 303, 307, 308)


@dataclass
class _Call:
    access: KeyAccess
    options: str  # as JSON; a credential that the user wrote there is theirs to send
    status: int = 0
    moved_to: str = ""


_call: ContextVar[_Call | None] = ContextVar("guarded call", default=None)


@contextmanager
def enforced(spec: ModelSpec) -> Iterator[None]:
    """Around a litellm call, once litellm is imported. A refusal for want of a key gets the cure added."""
    _install()
    call = _Call(spec.access, json.dumps(spec.options, ensure_ascii=False))
    token = _call.set(None if spec.is_local else call)
    try:
        yield
    except ModelFailed as fault:
        if call.moved_to:
            moved = f"its server redirects to {call.moved_to}. If the code and the key may go there, put that address"
            raise ModelFailed("unavailable", f'{moved} in "api_base" of "{spec.at}".') from None
        if fault.kind == "unavailable" and call.status != 404:
            fault.add_advice(call.access.advice(spec.at))
        raise
    finally:
        _call.reset(token)


def may_send(allowed: KeyAccess, value: str, url: str) -> bool:
    """Whether a credential may be in a request to this URL."""
    if value == NO_KEY or (value == allowed.key and allowed.named):
        return True
    owners = [one for one in providers.every() if value in map(variables.get, one.keys)]
    if allowed.base and access.same_origin(url, allowed.base):
        return value == allowed.key or not (allowed.foreign or owners)
    return not owners or any(value in access.keys_for(owner, url).values() for owner in owners)


def _check_request(call: _Call, request: Any) -> None:
    """Take out of the request each credential that may not go to its address."""
    url = str(request.url.copy_with(userinfo=b""))
    for name, text in list(request.headers.items()):
        if not any(word in name.lower() for word in _CREDENTIAL_WORDS):
            continue
        value = re.sub(r"(?i)^(bearer|token|key|api-key) +", "", text).strip()
        users_own = json.dumps(value, ensure_ascii=False)[1:-1] in call.options
        in_url = text.startswith("Basic ") and "@" in (call.access.base or "")
        if not (users_own or in_url or may_send(call.access, value, url)):
            del request.headers[name]
    key = request.url.params.get("key")
    if key and not may_send(call.access, key, url):
        request.url = request.url.copy_set_param("key", NO_KEY)


def _check_response(call: _Call, request: Any, response: Any) -> None:
    """A redirect to another server is not followed. One from http to https on the same host is."""
    call.status = response.status_code
    if response.status_code not in _REDIRECTS or "location" not in response.headers:
        return
    here = str(request.url)
    here_over_tls = here.replace("http:", "https:", 1)
    there = str(request.url.join(response.headers["location"]))
    if not (access.same_origin(there, here) or access.same_origin(there, here_over_tls)):
        call.moved_to = str(hosts.of_url(there) or "another address")
        del response.headers["location"]


@functools.cache
def _install() -> None:
    for httpx in litellm_setup.http_libraries():
        _guard(httpx)


def _guard(httpx: Any) -> None:
    send = httpx.HTTPTransport.handle_request
    send_async = httpx.AsyncHTTPTransport.handle_async_request

    def handle_request(transport: Any, request: Any) -> Any:
        call = _call.get()
        if call is None:
            return send(transport, request)
        _check_request(call, request)
        response = send(transport, request)
        _check_response(call, request, response)
        return response

    async def handle_async_request(transport: Any, request: Any) -> Any:
        call = _call.get()
        if call is None:
            return await send_async(transport, request)
        _check_request(call, request)
        response = await send_async(transport, request)
        _check_response(call, request, response)
        return response

    httpx.HTTPTransport.handle_request = handle_request
    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request
