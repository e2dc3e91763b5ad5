"""Ollama, which must be told how much context to use, and otherwise cuts a long prompt without a word."""

import asyncio
import re
import time
from dataclasses import dataclass
from typing import Any

from tdr.documents import Json
from tdr.models.exchange import MAX_REPLY_MIB, parse_body
from tdr.models.faults import ModelFailed
from tdr.models.json_values import at, section, text_at
from tdr.models.reply import count_tokens

USUAL_CONTEXT = 32_768  # Ollama takes the memory for all of it at once: some 4 GiB for a model of 8B parameters
_ASKING_SECONDS = 10
_REMEMBERED_SECONDS = 600

_shown: dict[tuple[str, str], tuple["ModelInfo", float]] = {}


@dataclass(frozen=True)
class ModelInfo:
    """What a server says of one of its models."""

    tools: bool
    longest_context: int | None
    chosen_context: int | None  # by its Modelfile, or all of it for a model in Ollama's cloud

    @property
    def context(self) -> int:
        wanted = self.chosen_context or USUAL_CONTEXT
        return min(wanted, self.longest_context or wanted)


def serves(model: str) -> bool:
    return model.startswith(("ollama/", "ollama_chat/"))


async def show(model: str, api_base: str, key: str | None) -> ModelInfo | None:
    """Ask the server about a model. None if it does not answer; the call that follows then gives the cause."""
    name = model.partition("/")[2]
    url = f"{_root(api_base)}/api/show"
    known, until = _shown.get((url, name), (None, 0.0))
    if time.monotonic() < until:
        return known
    answer = await _ask(url, name, key)
    if answer is None:
        return known
    _shown[url, name] = _read(answer), time.monotonic() + _REMEMBERED_SECONDS
    return _shown[url, name][0]


def _root(api_base: str) -> str:
    """The server's address, without the path of one of its APIs."""
    address = api_base.rstrip("/")
    for path in ("/v1", "/api", "/api/chat", "/api/generate"):
        if address.endswith(path):
            return address.removesuffix(path)
    return address


async def _ask(url: str, name: str, key: str | None) -> Json | None:
    import httpx  # slow to import

    headers = {"authorization": f"Bearer {key}"} if key else {}
    body = bytearray()
    try:
        async with (
            asyncio.timeout(_ASKING_SECONDS),
            httpx.AsyncClient(timeout=None) as client,
            client.stream("POST", url, json={"model": name, "name": name}, headers=headers) as response,
        ):
            async for chunk in response.raise_for_status().aiter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_MIB << 20:
                    return None
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError):
        return None
    return parse_body(bytes(body))


def _read(answer: Json) -> ModelInfo:
    longest = _longest_context(section(answer, "model_info"))
    capabilities = at(answer, "capabilities")
    tools = ".Tools" in text_at(answer, "template")  # all that an older server shows
    if isinstance(capabilities, list):
        tools = "tools" in capabilities
    if answer.get("remote_host"):
        return ModelInfo(tools, longest, longest)
    chosen = re.search(r"^num_ctx +(\d{1,9})$", text_at(answer, "parameters"), re.MULTILINE)
    return ModelInfo(tools, longest, int(chosen[1]) if chosen else None)


def _longest_context(facts: Json) -> int | None:
    """It stands under the name of the model's architecture, as in "llama.context_length"."""
    for name, value in facts.items():
        if name.partition(".")[2] == "context_length" and isinstance(value, int) and value > 0:
            return value
    return None


def adapt(request: Json, litellm: Any) -> Json:
    """The request for Ollama's chat API; its other one has no tool calls. Too long a prompt is a ModelFailed."""
    model = f"ollama_chat/{request['model'].partition('/')[2]}"
    # About a model that it does not know, litellm asks the default port, whichever server is meant.
    litellm.model_cost.setdefault(model, {"litellm_provider": "ollama_chat", "mode": "chat"})
    context = request.get("num_ctx") or USUAL_CONTEXT
    prompt = count_tokens(request["messages"], request.get("tools"))
    if prompt > context:
        raise ModelFailed(
            "overflow",
            f"the prompt has about {prompt:,} tokens, and Ollama would cut it to the context of {context:,}. "
            'Raise the model\'s "context_tokens", or choose a model with a longer context.',
        )
    uncut = {"truncate": False, "shift": False}  # in case the guess was low: an error, and not a part of the prompt
    adapted = request | {"model": model, "num_ctx": context, "extra_body": uncut | request.get("extra_body", {})}
    if request.get("api_base"):
        adapted["api_base"] = _root(request["api_base"])
    return adapted
