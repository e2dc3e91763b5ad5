"""One try of an agent CLI, paid for from the budget."""

from dataclasses import replace
from typing import TYPE_CHECKING

from tdr.languages.environments.environment import Environment
from tdr.models import agents, retries
from tdr.models.agents import running
from tdr.models.agents.base import AgentReport, AgentRequest, Credentials
from tdr.models.faults import ModelFailed
from tdr.models.key_guard import add_advice
from tdr.workspace.tree import Tree

if TYPE_CHECKING:
    from tdr.models.caller import Model

LOGIN_TRIES = 4  # runs in one try, while others keep renewing the login first


async def run_once(
    model: "Model",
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
    spec, why = model.spec, retries.complaint(faults)
    if problem := agents.sandbox_fault(spec, environment.sandbox):
        raise ModelFailed("unavailable", f'"{spec.at}" {problem}')
    grant = agents.grant(spec)
    own = agents.network(spec, grant)
    order = AgentRequest(
        spec=spec,
        grant=grant,
        network=own | environment.task_network if network else own,
        prompt=f"{prompt}\n\n{why}" if why else prompt,
        variables={"TDR_TASK_ID": str(model.task_id), "TDR_STEP": step},
        seconds=model.seconds,
        readonly=readonly,
        charge=model.account.budgeted_cost,
        confined=environment.sandbox.level != "none",
        last_try=retries.is_last_try(faults),
    )
    for number in range(LOGIN_TRIES):
        report = await _paid_run(model, replace(order, alone=number > 0), step, environment, tree)
        if not report.overtaken:
            break
    if report.fault:
        raise _explained(report.fault, report, grant)
    return report.words


async def _paid_run(
    model: "Model", order: AgentRequest, step: str, environment: Environment, tree: Tree
) -> AgentReport:
    async with model.account.agent_run(step, order.grant.paid) as bill:
        try:
            report = await running.run(replace(order, allowance_usd=bill.usd), environment, tree)
        except ModelFailed as fault:  # it never started
            report = AgentReport(fault=fault)
        bill.usage, bill.cut_short, bill.failed = report.usage, report.cut_short, bool(report.fault)
    for what, sentence in report.login_news.items():
        await model.meter.emit(f"login_{what}", role=model.role, model=model.name, reason=sentence)
    if report.spent_allowance:
        raise bill.used_up(model.name)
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
