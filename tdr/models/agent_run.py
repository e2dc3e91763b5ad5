"""One try of an agent CLI, paid for from the budget."""

import asyncio
from dataclasses import replace

from tdr.languages.environments.environment import Environment
from tdr.models import agents, retries
from tdr.models.agents import running
from tdr.models.agents.base import AgentReport, AgentRequest, Credentials
from tdr.models.faults import ModelFailed
from tdr.models.key_guard import add_advice
from tdr.models.terms import CallTerms
from tdr.workspace.tree import Tree

LOGIN_TRIES = 4  # runs in one try, while others keep renewing the login first


async def run_once(
    terms: CallTerms,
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
    spec, why = terms.spec, retries.complaint(faults)
    if problem := agents.sandbox_fault(spec, environment.sandbox):
        raise ModelFailed("unavailable", f'"{spec.at}" {problem}')
    grant = await asyncio.to_thread(agents.grant, spec)
    own = agents.network(spec, grant)
    request = AgentRequest(
        spec=spec,
        grant=grant,
        network=own | environment.task_network if network else own,
        prompt=f"{prompt}\n\n{why}" if why else prompt,
        variables={"TDR_TASK_ID": str(terms.task_id), "TDR_STEP": step},
        seconds=terms.seconds,
        readonly=readonly,
        charge=terms.account.budgeted_cost,
        confined=environment.sandbox.confines_files,
        last_try=retries.is_last_try(faults),
    )
    for number in range(LOGIN_TRIES):
        report = await _paid_run(terms, replace(request, alone=number > 0), step, environment, tree)
        if not report.overtaken:
            break
    if report.fault:
        raise _explained(report.fault, report, grant)
    return report.words


async def _paid_run(
    terms: CallTerms, request: AgentRequest, step: str, environment: Environment, tree: Tree
) -> AgentReport:
    async with terms.account.agent_run(step, request.grant.paid) as bill:
        try:
            report = await running.run(replace(request, allowance_usd=bill.usd), environment, tree)
        except ModelFailed as fault:  # it never started
            report = AgentReport(fault=fault)
        bill.usage, bill.cut_short, bill.failed = report.usage, report.cut_short, bool(report.fault)
    for what, sentence in report.login_news.items():
        await terms.meter.emit(f"login_{what}", role=terms.role, model=terms.spec.name, reason=sentence)
    if report.spent_allowance:
        raise bill.used_up(terms.spec.name)
    return report


def _explained(fault: ModelFailed, report: AgentReport, grant: Credentials) -> ModelFailed:
    """With what TDR withheld, which the agent's own words cannot tell."""
    if fault.kind == "limited":
        return fault
    if report.refused and fault.kind == "transient" and not report.usage.input_tokens and not fault.until:
        fault.down = False  # the agent takes a refusal for an outage, which no pause would mend
    key_advice = grant.key_advice if fault.kind == "unavailable" else ""
    add_advice(fault, " ".join(filter(None, [key_advice, grant.advice, *report.refused[:3]])))
    return fault
