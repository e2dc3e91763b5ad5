"""One try of an agent CLI, paid for from the budget."""

import asyncio
from dataclasses import replace

from tdr.languages.environments.environment import Environment
from tdr.models import agents, retries
from tdr.models.agents import running
from tdr.models.agents.interface import AgentReport, AgentRequest, Credentials
from tdr.models.call_context import CallContext
from tdr.models.faults import ModelFailed
from tdr.sandbox.network import refusals
from tdr.workspace.tree import Tree

LOGIN_TRIES = 4  # runs in one try, while others keep renewing the login first


async def run_once(
    context: CallContext,
    prompt: str,
    faults: list[ModelFailed],
    *,
    step: str,
    environment: Environment,
    tree: Tree,
    readonly: bool,
    network: bool = False,
) -> str:
    """The agent's last words. `faults` are those of its earlier tries, and `network` is the task's."""
    spec = context.spec
    problem = agents.why_sandbox_too_weak(spec, environment.sandbox)
    if problem:
        raise ModelFailed("unavailable", f'"{spec.at}" {problem}')
    credentials = await asyncio.to_thread(agents.credentials, spec)
    reachable = agents.network(spec, credentials)
    if network:
        reachable |= environment.task_network
    complaint = retries.complaint(faults)
    if complaint:
        prompt = f"{prompt}\n\n{complaint}"
    request = AgentRequest(
        spec=spec,
        credentials=credentials,
        network=reachable,
        prompt=prompt,
        variables={"TDR_TASK_ID": str(context.task_id), "TDR_STEP": step},
        seconds=context.seconds,
        readonly=readonly,
        charge=context.account.budgeted_cost,
        confined=environment.sandbox.confines_files,
        last_try=retries.is_last_try(faults),
    )
    for number in range(LOGIN_TRIES):
        report = await _paid_run(context, replace(request, alone=number > 0), step, environment, tree)
        if not report.login_outdated:
            break
    if report.fault:
        raise _explained(report.fault, report, credentials)
    return report.words


async def _paid_run(
    context: CallContext, request: AgentRequest, step: str, environment: Environment, tree: Tree
) -> AgentReport:
    async with context.account.agent_run(step, request.credentials.paid) as bill:
        try:
            report = await running.run_agent(replace(request, allowance_usd=bill.usd), environment, tree)
        except ModelFailed as fault:  # it never started
            report = AgentReport(fault=fault)
        bill.usage = report.usage
        bill.cut_short = report.cut_short
        bill.failed = report.fault is not None
    for what, sentence in report.login_news.items():
        await context.meter.emit(f"login_{what}", role=context.role, model=context.spec.name, reason=sentence)
    if report.spent_allowance:
        raise bill.used_up(context.spec.name)
    return report


def _explained(fault: ModelFailed, report: AgentReport, credentials: Credentials) -> ModelFailed:
    """Add to the fault which keys and hosts TDR withheld. The agent cannot know that."""
    if fault.kind == "limited":
        return fault
    if report.refused and fault.kind == "transient" and not report.usage.input_tokens and not fault.until:
        fault.down = False  # the agent takes a refusal for an outage, which no pause would mend
    if fault.kind == "unavailable":
        fault.add_advice(credentials.key_advice)
    refused = report.refused[:3]
    refusals.note_blamed(refused)
    for advice in (credentials.advice, *map(str, refused)):
        fault.add_advice(advice)
    return fault
