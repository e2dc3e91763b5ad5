"""A job and the network: the hosts that its task adds, and telling of the connections that the sandbox refused."""

from collections.abc import Awaitable, Iterable
from dataclasses import replace

from tdr.flow.job import Failed, Host, NeedsPerson, Outcome
from tdr.redaction import redact
from tdr.sandbox import RefusedConnection
from tdr.sandbox.network import refusals
from tdr.settings import Settings
from tdr.task import TaskFile


def with_hosts(settings: Settings, tasks: Iterable[TaskFile]) -> Settings:
    own = [host for task in tasks for host in task.hosts]
    if not own:
        return settings
    return Settings.parse({"hosts": list(dict.fromkeys([*settings.hosts, *own]))}).over(settings)


async def telling_refusals(work: Awaitable[Outcome], host: Host) -> Outcome:
    async def tell(refusal: RefusedConnection) -> None:
        await host.emit(refusals.EVENT, **refusal.fields)

    with refusals.told_to(tell) as refused:
        outcome = await work
    if not isinstance(outcome, Failed | NeedsPerson):
        return outcome
    untold = refusals.describe(refusal for refusal in refused if str(refusal) not in outcome.reason)
    first, _, rest = outcome.reason.partition("\n")  # a reason is often shown cut short
    return replace(outcome, reason="\n".join(filter(None, (first, redact(untold), rest)))) if untold else outcome
