"""Importing litellm, which takes seconds, and setting it up."""

import asyncio
import functools
import logging
import os
import sys
import threading
import warnings
from contextlib import suppress
from typing import Any

from tdr.models import exchange

QUIET = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true", "LITELLM_MODE": "PRODUCTION"}
_setting_up = threading.Lock()
_warming = threading.Lock()


def library() -> Any:
    """litellm, set up to fetch nothing and print nothing. The first call takes seconds."""
    with _setting_up:  # the cache alone lets two threads in, and then every reply would be read twice
        return _set_up()


@functools.cache
def _set_up() -> Any:
    os.environ.update(QUIET)
    warnings.filterwarnings("ignore", "Pydantic serializer warnings|coroutine 'Logging|Items? .* on TypedDict")
    import litellm
    import openai.resources  # noqa: F401  # or the first call would import it within its deadline

    for httpx in http_libraries():
        exchange.patch_httpx(httpx)
    litellm.suppress_debug_info = True
    litellm.disable_aiohttp_transport = True  # its sessions complain when their event loop ends
    vars(litellm)["REPEATED_STREAMING_CHUNK_LIMIT"] = sys.maxsize  # a table of zeros is a fair reply
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


def http_libraries() -> list[Any]:
    """What an imported litellm sends its requests with: httpx, and the fork that the openai package may use."""
    return [sys.modules[name] for name in ("httpx", "httpx2") if name in sys.modules]


async def preload() -> None:
    """Get litellm ready without stopping the event loop."""
    if not _warm.cache_info().currsize:
        await asyncio.to_thread(_warm)


@functools.cache
def _warm() -> None:
    """A first call imports much more, which must not count against a deadline. This one is sent nowhere."""
    messages = [{"role": "user", "content": "x"}]
    with _warming, suppress(Exception):
        asyncio.run(library().acompletion(model="openai/x", messages=messages, api_key="none", mock_response="x"))
