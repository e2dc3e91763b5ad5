"""A job and the network: the hosts that its task adds, and the connections that the sandbox refused."""

from collections.abc import Awaitable, Iterable
from dataclasses import replace

from tdr.flow.job import Failed, Host, NeedsPerson, Outcome
from tdr.redaction import redact
from tdr.sandbox import RefusedConnection
from tdr.sandbox.network import refusals
from tdr.settings import Settings
from tdr.task import TaskFile


def with_hosts(settings: Settings, tasks: Iterable[TaskFile]) -> Settings:
    added = [host for task in tasks for host in task.hosts]
    if not added:
        return settings
    hosts = list(dict.fromkeys([*settings.hosts, *added]))
    return Settings.parse({"hosts": hosts}).with_repository(settings)


async def reporting_refusals(work: Awaitable[Outcome], host: Host) -> Outcome:
    """Log each refused connection. If the work stops, its reason names them, as they may be the cause."""

    async def log(refusal: RefusedConnection) -> None:
        await host.emit(refusals.EVENT, **refusal.fields)

    with refusals.reported_to(log) as seen:
        outcome = await work
    if not isinstance(outcome, Failed | NeedsPerson):
        return outcome
    outlasted_errors = isinstance(outcome, Failed) and outcome.cause == "attempts"  # so its reason is none of theirs
    mentioned = set() if outlasted_errors else seen.blamed
    unmentioned = refusals.describe_refusals(refusal for refusal in seen.found if refusal not in mentioned)
    if not unmentioned:
        return outcome
    first_line, _, rest = outcome.reason.partition("\n")  # they go near the top, as a reason is often cut short
    parts = [first_line, redact(unmentioned), rest]
    return replace(outcome, reason="\n".join(part for part in parts if part))
