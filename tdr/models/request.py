"""What one chat call sends."""

import asyncio
from urllib.parse import quote

from tdr.documents import Json
from tdr.encoding import encode
from tdr.models import key_guard, local, reply_length, retries, wire
from tdr.models.faults import ModelFailed
from tdr.models.money import Bill
from tdr.models.spec import ModelSpec
from tdr.models.terms import CallTerms
from tdr.models.wire import Reply, preload

# With no limit, Bedrock and DeepSeek end a reply far short of the model's, and for Claude litellm makes one up.
_NEED_A_LIMIT = ("bedrock/", "deepseek/", "anthropic/", "claude", "vertex_ai/claude", "azure_ai/claude")
_UNKNOWN_REPLY_TOKENS = 32_000  # a server that allows less says so, and is asked again


async def build(terms: CallTerms, step: str, tools: list[Json] | None, max_tokens: int | None) -> Json:
    """All of a request but its messages. Slow starts happen here, outside the deadline."""
    spec = terms.spec
    if spec.is_local:
        server, _ = await asyncio.gather(local.serve(spec.model, terms.limits.context_tokens), preload())
        request: Json = {"model": "openai/embedded", "api_base": server.url, "api_key": server.key}
        max_tokens = max_tokens or local.REPLY_TOKENS
    else:
        await preload()
        request = {"model": spec.route, "api_base": spec.api_base} | spec.access.litellm_arguments
        max_tokens = _reply_limit(terms, max_tokens)
    headers = {"X-TDR-Task": quote(encode(str(terms.task_id))), "X-TDR-Step": step}
    request |= {"tools": tools, "max_tokens": spec.max_tokens or max_tokens}
    request |= spec.options | terms.limits.options
    request["extra_headers"] = spec.options.get("extra_headers", {}) | headers
    return {key: value for key, value in request.items() if value is not None}


def _reply_limit(terms: CallTerms, wanted: int | None) -> int | None:
    options, longest = terms.spec.options, terms.limits.output_tokens
    if terms.spec.route.startswith(_NEED_A_LIMIT) and not reply_length.asked(options):
        wanted = wanted or longest or _UNKNOWN_REPLY_TOKENS + reply_length.thinking(options)
    return min(wanted, longest) if wanted and longest else wanted


def for_try(
    spec: ModelSpec,
    request: Json,
    messages: list[Json],
    faults: list[ModelFailed],
    temperature: float | None,
    schema: Json | None,
) -> Json:
    """The whole request for the try that follows these faults."""
    asked = request | {"messages": list(messages)}
    if spec.is_local:
        asked |= local.sampling(len(faults), temperature, schema)
    elif why := retries.complaint(faults):
        asked["messages"].append({"role": "user", "content": why})
    return asked


async def send(terms: CallTerms, request: Json, bill: Bill) -> Reply:
    """However the call ends, the bill has what it used."""
    progress, fitted = wire.Progress(), dict(request)
    room = terms.limits.reply_room(wire.count_tokens(request["messages"], request.get("tools")))
    if room and request.get("max_tokens"):
        fitted["max_tokens"] = min(request["max_tokens"], room)
    try:
        with key_guard.enforced(terms.spec):
            reply, progress.usage = await wire.send(fitted, silence=terms.seconds, progress=progress)
    finally:
        bill.usage = progress.usage
    return reply
