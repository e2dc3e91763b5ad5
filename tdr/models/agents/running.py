"""One run of an agent in the sandbox: a fresh home folder, its own credentials alone, and its own hosts."""

import asyncio
import os
import re
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tdr import redaction
from tdr.concurrency import entered_in_thread, finish_in_thread
from tdr.encoding import encode
from tdr.languages.environments.environment import Environment
from tdr.models import agents, prices
from tdr.models.access import NO_KEY
from tdr.models.agents import login, outcome
from tdr.models.agents.home import agent_installation, populate, program
from tdr.models.agents.interface import Agent, AgentReport, AgentRequest
from tdr.models.agents.user_settings import exported_variables, shared_paths
from tdr.models.reply import Usage
from tdr.sandbox import CommandKilled, ProcessResult
from tdr.sandbox.scratch import async_scratch_folder, remove
from tdr.workspace.secret_masking import secrets_masked
from tdr.workspace.tree import Tree

METER_SECONDS = 0.25
_CREDENTIAL = re.compile(r"(?=.*\d)\w[\w.~+/=-]{15,}")  # not a path, an address or a plain word


async def run_agent(request: AgentRequest, environment: Environment, tree: Tree) -> AgentReport:
    agent = agents.agent_for(request.spec)
    before = await outcome.edits(tree)
    old_leftovers = await asyncio.to_thread(_leftovers, agent, tree)
    async with async_scratch_folder() as scratch:
        home = Path(await asyncio.to_thread(os.path.realpath, scratch))
        await finish_in_thread(populate, home, request.spec, request.credentials)
        async with _login_for(request, home) as loan:
            result = await _within_allowance(_start(request, environment, tree, home), request, home)
        report = await asyncio.to_thread(_read_records, agent, result, home)
    for path in await asyncio.to_thread(_leftovers, agent, tree) - old_leftovers:
        await finish_in_thread(remove, path)
    if result:
        report = outcome.judge_run(request, result, report, before, await outcome.edits(tree))
        report = replace(report, refused=result.refused)
    if loan:
        report = await _with_login_news(report, loan)
    return replace(report, usage=await asyncio.to_thread(_priced, request, report.usage))


def _leftovers(agent: Agent, tree: Tree) -> set[Path]:
    return set(tree.path.glob(agent.leftovers)) if agent.leftovers else set()


def _login_for(request: AgentRequest, home: Path) -> AbstractAsyncContextManager[login.Loan | None]:
    credentials = request.credentials
    if not credentials.login:
        return nullcontext()
    return login.lend(
        credentials.login, home / credentials.folder / credentials.login.name, request.seconds, alone=request.alone
    )


def _read_records(agent: Agent, result: ProcessResult | None, home: Path) -> AgentReport:
    if result:
        return outcome.read_agent_report(agent, result, home)
    return AgentReport(usage=outcome.usage_so_far(agent, home), spent_allowance=True, cut_short=True)


async def _with_login_news(report: AgentReport, loan: login.Loan) -> AgentReport:
    may_be_the_login = report.fault and report.fault.kind in ("unavailable", "transient", "rejected")
    login_outdated = bool(may_be_the_login and not report.cut_short and await loan.was_outdated())
    return replace(report, login_news=loan.news, login_outdated=login_outdated)


async def _start(request: AgentRequest, environment: Environment, tree: Tree, home: Path) -> ProcessResult:
    spec = request.spec
    agent = agents.agent_for(spec)
    executable = await asyncio.to_thread(program, spec) or ""
    installed = await asyncio.to_thread(agent_installation, executable, [*spec.command[1:], *spec.args])
    arguments, own = await asyncio.to_thread(agent.start, request, home)
    # A key that is set for the project's tests would displace the agent's login.
    blanked = {name: "" for name in agent.keys if name in environment.settings.env and name not in spec.env}
    variables = blanked | _lent(request, home) | own | request.variables | {"HOME": str(home), "NO_COLOR": "1"}
    async with entered_in_thread(secrets_masked(environment.settings.env, tree, allowed=spec.env)) as stand_ins:
        try:
            return await environment.run(
                [executable, *spec.args, *arguments],
                tree,
                network=request.network,
                seconds=request.seconds,
                env=stand_ins | variables,
                read=installed,
                write=[home, *filter(Path.exists, shared_paths(spec))],
                stdin=encode(request.prompt),
                split=True,
                readonly=request.readonly,
            )
        except CommandKilled as killed:  # its next try goes on in this tree, with the edits so far
            return killed.result


def _lent(request: AgentRequest, home: Path) -> dict[str, str]:
    """The lent variables, and those that `env` names. Their secrets are registered as such."""
    credentials = request.credentials
    named = exported_variables(*request.spec.env)
    given = {name: value for name, value in credentials.variables.items() if value != NO_KEY or name not in named}
    lent = named | given | {name: str(home / path) for name, path in credentials.file_variables.items()}
    redaction.learn_variables(named | given, "the agent's variables")
    for name, value in named.items():
        if _CREDENTIAL.fullmatch(value):
            redaction.learn(value, f"{name}, lent to the agent")
    return lent


async def _within_allowance(
    work: Coroutine[Any, Any, ProcessResult], request: AgentRequest, home: Path
) -> ProcessResult | None:
    """None if the run was stopped, which is for TDR to do where the agent has no budget flag of its own."""
    agent = agents.agent_for(request.spec)
    if not (request.allowance_usd and agent.used):
        return await work
    running = asyncio.create_task(work)
    try:
        while True:
            await asyncio.wait([running], timeout=METER_SECONDS)
            if running.done():
                return running.result()
            if await asyncio.to_thread(_charged_so_far, request, home) >= request.allowance_usd:
                return None
    finally:
        if running.cancel():
            with suppress(asyncio.CancelledError):
                await running


def _charged_so_far(request: AgentRequest, home: Path) -> float:
    used = outcome.usage_so_far(agents.agent_for(request.spec), home)
    return request.charge(_priced(request, used))


def _priced(request: AgentRequest, usage: Usage) -> Usage:
    """With no `llm`, by the listed price of the model that the agent's own settings name."""
    schedule = None if request.spec.llm else prices.for_totals(request.credentials.model or "")
    if usage.cost_usd is None and usage.input_tokens and schedule:
        return replace(usage, cost_usd=schedule.cost(usage))
    return usage
