"""Trying one model for `tdr doctor`."""

import asyncio
from dataclasses import replace
from itertools import chain

from tdr.documents import Json
from tdr.errors import TdrError
from tdr.languages.environments.building import environment_of
from tdr.models import config, local, prices
from tdr.models.agents.checkup import must_write, try_writing
from tdr.models.caller import Caller
from tdr.models.config import Models
from tdr.models.faults import FaultKind, ModelFailed, UnreadableReply
from tdr.models.model import Model
from tdr.models.reply import Reply
from tdr.models.spec import ModelSpec
from tdr.roles.tools import tool_definition
from tdr.service.day_meter import DayMeter
from tdr.service.working_home import WorkingHome
from tdr.text import one_line

_QUESTION = "Reply with the one word OK. Change nothing."
_TOOL_QUESTION = 'Call the tool read with the path "note.txt". Then reply with the one word OK.'
_TOOLS = [tool_definition("read")]
_ADVICE: dict[FaultKind, str] = {
    "unavailable": "Check its key, name and address",
    "transient": "Check its address and whether its server is up",
    "limited": "Check the account's limits and credit",
    "overflow": 'Check its "context_tokens" and "max_tokens"',
    "rejected": "Check its options",
    "refused": "Check the provider's filter settings",
    "unreadable": 'Check its "style" and "max_tokens"',
}


def to_try(models: Models) -> list[ModelSpec]:
    """Each model once. One that plays several roles is tried in a role that writes, if it has one."""
    chosen: dict[str, ModelSpec] = {}
    for spec in chain.from_iterable(models.chains.values()):
        settings = repr(replace(spec, at=""))
        if settings not in chosen or not must_write(chosen[settings]):
            chosen[settings] = spec
    return list(chosen.values())


async def try_model(opened: WorkingHome, spec: ModelSpec) -> str:
    """What the model did, and its limits and price. Raises TdrError with the cause and the cure."""
    if spec.is_local:
        await asyncio.to_thread(local.fetch_model, spec.model)
    alone = replace(opened.models(), chains={"roles.executor": (spec,)})
    problem = config.why_not_callable(spec)
    if problem:
        raise TdrError(f'{alone.source}: "{spec.at}" {problem}')

    async def examine(model: Model) -> str:
        facts = [] if spec.is_agent else [_limits(model), f"Cost: {prices.describe_price(spec)}."]
        try:
            return "\n".join([await _try(opened, model), *facts])
        except ModelFailed as fault:
            remedy = "Check its setup" if spec.is_agent else _ADVICE.get(fault.kind, _ADVICE["unavailable"])
            advice = f'{remedy}, or change "{spec.at}" in {alone.source}.'
            raise TdrError("\n".join([str(fault), advice, *facts])) from None

    caller = Caller("executor", None, alone, DayMeter(opened, "doctor"), "doctor", patient=False)
    return await caller.use(examine)


async def _try(opened: WorkingHome, model: Model) -> str:
    if model.style == "agent":
        branch = await opened.branch()
        tip = await branch.peek()
        environment = await environment_of(await opened.workspace(), tip, opened.settings)
        async with environment.tree(tip) as tree:
            return await try_writing(model, environment, tree)
    if model.style == "tools":
        return await _try_tools(model)
    if model.limits.style_is_guess:
        found = await _look_for_tools(model)
        if found:
            return found
    await model.chat([{"role": "user", "content": _QUESTION}], step="plan", read=str)
    return 'It answers. It works in the "files" style, with no tools.'


async def _try_tools(model: Model) -> str:
    """The result goes back too, as that is where a provider checks signatures and reasoning."""

    def require_call(reply: Reply) -> Reply:
        if not reply.tool_calls:
            said = one_line(reply.text, 200)
            raise UnreadableReply(f'it made no tool call, so it may need "style": "files". It said: {said}')
        return reply

    messages: list[Json] = [{"role": "user", "content": _TOOL_QUESTION}]
    reply = await model.chat(messages, step="plan", read=require_call, tools=_TOOLS)
    messages.append(reply.message)
    messages += [{"role": "tool", "tool_call_id": call.id, "content": "OK"} for call in reply.tool_calls]
    await model.chat(messages, step="plan", read=str, tools=_TOOLS)
    return "It made a tool call, and took the result."


async def _look_for_tools(model: Model) -> str | None:
    """For a model of which nothing is known. None if its server takes no tools."""
    question = [{"role": "user", "content": _TOOL_QUESTION}]
    try:
        calls = await model.chat(question, step="plan", read=lambda reply: reply.tool_calls, tools=_TOOLS)
    except ModelFailed as fault:
        if fault.kind in ("limited", "refused"):
            raise
        return None
    if calls:
        return 'It made a tool call, but is not listed as able to. Give it "style": "tools" to let it explore and test.'
    return 'It answers, and made no tool call. It works in the "files" style.'


def _limits(model: Model) -> str:
    limits = model.limits
    context = f"{limits.window or limits.context_tokens:,} tokens"
    if not limits.window:
        context += ' (assumed; set "context_tokens")'
    if limits.longest_window:
        context += f' (the model allows {limits.longest_window:,}; "context_tokens" gives it more, for more memory)'
    reply = f"{limits.output_tokens:,} tokens" if limits.output_tokens else "the server's default"
    return f"Context: {context}. Longest reply: {reply}."
