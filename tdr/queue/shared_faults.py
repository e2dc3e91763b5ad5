"""Faults that are no one task's own. They pause the queue, so that one cause does not fail task after task."""

from tdr.flow.job import Failed, NeedsPerson, Paused
from tdr.queue.endings import NotLanded
from tdr.queue.pause import LastFault
from tdr.queue.records import TaskRecord

MAX_QUEUE_PAUSES = 24  # that one task may cause; then the fault is taken for its own


def pause_if_shared(outcome: NotLanded, record: TaskRecord, last: LastFault) -> NotLanded:
    """The outcome, or a pause of the queue in its place. It is counted in `record`, and noted in `last`."""
    if _is_shared(outcome, last.cause):
        if record.queue_pauses < MAX_QUEUE_PAUSES:
            record.queue_pauses += 1
            outcome = Paused(outcome.reason, 0, cause="setup" if isinstance(outcome, Failed) else "machine")
        elif isinstance(outcome, Paused):
            outcome = NeedsPerson(outcome.reason, fault=True)
    if not isinstance(outcome, Paused):
        last.cause = _cause(outcome)
    elif not outcome.alone and (outcome.down or not outcome.until):
        last.cause = last.cause or outcome.reason  # so that the tasks take turns
    return outcome


def _is_shared(outcome: NotLanded, last_cause: str) -> bool:
    """The machine is at fault, or this is the second task in a row to meet the cause."""
    if isinstance(outcome, Paused):
        return not outcome.until
    return bool(last_cause) and _cause(outcome) == last_cause


def _cause(outcome: Failed | NeedsPerson) -> str:
    """What ended a task, if it could end any."""
    if isinstance(outcome, Failed):
        return "outage" if outcome.cause == "outage" else ""
    return outcome.reason if outcome.shared else ""
