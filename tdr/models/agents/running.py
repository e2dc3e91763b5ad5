"""One run of an agent in the sandbox: a fresh home folder, its own credentials alone, and its own hosts."""

import asyncio
import re
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tdr import redaction
from tdr.languages.environments.environment import Environment
from tdr.models import agents, prices
from tdr.models.access import NO_KEY
from tdr.models.agents import login, outcome
from tdr.models.agents.base import AgentReport, AgentRequest, matching, shared_paths
from tdr.models.agents.home import furnish, installation, program
from tdr.models.wire import Usage
from tdr.sandbox import CommandKilled, ProcessResult
from tdr.sandbox.scratch import remove, scratch_folder
from tdr.workspace.tree import Tree
from tdr.workspace.withholding import withheld

METER_SECONDS = 0.25
_CREDENTIAL = re.compile(r"(?=.*\d)\w[\w.~+/=-]{15,}")  # not a path, an address or a plain word


async def run(order: AgentRequest, environment: Environment, tree: Tree) -> AgentReport:
    agent, grant = agents.of(order.spec), order.grant
    before, kept = await outcome.edits(tree), set(tree.path.iterdir())
    with scratch_folder() as scratch:
        home, loan = scratch.resolve(), None
        await asyncio.to_thread(furnish, home, order.spec, grant)
        async with AsyncExitStack() as stack:
            if grant.login:
                copy = home / grant.folder / grant.login.name
                loan = await stack.enter_async_context(login.lend(grant.login, copy, order.seconds, alone=order.alone))
            result = await _within_allowance(_start(order, environment, tree, home), order, home)
        if result:
            report = outcome.read(agent, result, home)
        else:
            report = AgentReport(usage=outcome.used(agent, home), spent_allowance=True, cut_short=True)
    for path in set(tree.path.glob(agent.litter) if agent.litter else ()) - kept:
        remove(path)
    if result:
        report = outcome.judge(order, result, report, before, await outcome.edits(tree))
        report = replace(report, refused=tuple(map(str, result.refused)))
    if loan:
        may_be_the_login = report.fault and report.fault.kind in ("unavailable", "transient", "rejected")
        overtaken = bool(may_be_the_login and not report.cut_short and await loan.was_overtaken())
        report = replace(report, login_news=loan.news, overtaken=overtaken)
    return replace(report, usage=_priced(order, report.usage))


async def _start(order: AgentRequest, environment: Environment, tree: Tree, home: Path) -> ProcessResult:
    spec, executable = order.spec, program(order.spec) or ""
    arguments, own = agents.of(spec).start(order, home)
    the_projects = [name for name in agents.of(spec).keys if name in environment.settings.env and name not in spec.env]
    with withheld(environment.settings.env, tree, allowed=spec.env) as stand_ins:
        hidden = stand_ins | dict.fromkeys(the_projects, "")  # a key for the tests would displace the agent's login
        try:
            return await environment.run(
                [executable, *spec.args, *arguments],
                tree,
                network=order.network,
                seconds=order.seconds,
                env=hidden | _lent(order, home) | own | order.variables | {"HOME": str(home), "NO_COLOR": "1"},
                read=installation(executable, [*spec.command[1:], *spec.args]),
                write=[home, *filter(Path.exists, shared_paths(spec))],
                stdin=order.prompt.encode(errors="replace"),
                split=True,
                readonly=order.readonly,
            )
        except CommandKilled as killed:  # its next try goes on in this tree, with the edits so far
            return killed.result


def _lent(order: AgentRequest, home: Path) -> dict[str, str]:
    """The grant's variables, and those that `env` names. Their secrets are registered as such."""
    grant, named = order.grant, matching("|".join(map(re.escape, order.spec.env)))
    granted = {name: value for name, value in grant.variables.items() if value != NO_KEY or name not in named}
    lent = named | granted | {name: str(home / path) for name, path in grant.file_variables.items()}
    redaction.learn_variables(named | granted, "the agent's variables")
    for name, value in named.items():
        if _CREDENTIAL.fullmatch(value):
            redaction.learn(value, f"{name}, lent to the agent")
    return lent


async def _within_allowance(
    work: Coroutine[Any, Any, ProcessResult], order: AgentRequest, home: Path
) -> ProcessResult | None:
    """None if the run was stopped, which is for TDR to do where the agent has no budget flag of its own."""
    agent = agents.of(order.spec)
    if not (order.allowance_usd and agent.used):
        return await work
    running = asyncio.create_task(work)
    try:
        while not (await asyncio.wait([running], timeout=METER_SECONDS))[0]:
            if order.charge(_priced(order, outcome.used(agent, home))) >= order.allowance_usd:
                return None
        return running.result()
    finally:
        if running.cancel():
            with suppress(asyncio.CancelledError):
                await running


def _priced(order: AgentRequest, usage: Usage) -> Usage:
    """With no `llm`, by the listed price of the model that the agent's own settings name."""
    tariff = None if order.spec.llm else prices.for_totals(order.grant.model or "")
    if usage.cost_usd is None and usage.input_tokens and tariff:
        return replace(usage, cost_usd=tariff.cost(usage))
    return usage
