"""What one chat call sends."""

import asyncio
from urllib.parse import quote

from tdr.documents import Json
from tdr.encoding import encode
from tdr.models import client, key_guard, local, reply_length, retries
from tdr.models.account import Bill
from tdr.models.call_context import CallContext
from tdr.models.faults import ModelFailed
from tdr.models.litellm_setup import preload
from tdr.models.reply import Reply, count_tokens
from tdr.models.spec import ModelSpec

# With no limit, Bedrock and DeepSeek end a reply far short of the model's, and for Claude litellm makes one up.
_NEED_A_LIMIT = ("bedrock/", "deepseek/", "anthropic/", "claude", "vertex_ai/claude", "azure_ai/claude")
_UNKNOWN_REPLY_TOKENS = 32_000  # a server that allows less says so, and is asked again


async def build_request(context: CallContext, step: str, tools: list[Json] | None, max_tokens: int | None) -> Json:
    """All of a request but its messages. Slow starts happen here, outside the deadline."""
    spec = context.spec
    if spec.is_local:
        server, _ = await asyncio.gather(local.serve_model(spec.model, context.limits.context_tokens), preload())
        request: Json = {"model": "openai/embedded", "api_base": server.url, "api_key": server.key}
        max_tokens = max_tokens or local.REPLY_TOKENS
    else:
        await preload()
        request = {"model": spec.route, "api_base": spec.api_base} | spec.access.litellm_arguments
        max_tokens = _reply_limit(context, max_tokens)
    headers = {"X-TDR-Task": quote(encode(str(context.task_id))), "X-TDR-Step": step}
    request |= {"tools": tools, "max_tokens": spec.max_tokens or max_tokens}
    request |= spec.options | context.limits.options
    request["extra_headers"] = spec.options.get("extra_headers", {}) | headers
    return {key: value for key, value in request.items() if value is not None}


def _reply_limit(context: CallContext, wanted: int | None) -> int | None:
    options, longest = context.spec.options, context.limits.output_tokens
    if context.spec.route.startswith(_NEED_A_LIMIT) and not reply_length.asked(options):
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
        return asked
    complaint = retries.complaint(faults)
    if complaint:
        asked["messages"].append({"role": "user", "content": complaint})
    return asked


async def send_request(context: CallContext, request: Json, bill: Bill) -> Reply:
    """Send the request, with its key guarded. However the call ends, the bill has what it used."""
    progress = client.Progress()
    fitted = dict(request)
    room = context.limits.reply_room(count_tokens(request["messages"], request.get("tools")))
    if room and request.get("max_tokens"):
        fitted["max_tokens"] = min(request["max_tokens"], room)
    try:
        with key_guard.enforced(context.spec):
            reply, progress.usage = await client.send(fitted, silence=context.seconds, progress=progress)
    finally:
        bill.usage = progress.usage
    return reply
