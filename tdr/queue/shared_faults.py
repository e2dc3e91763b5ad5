"""Faults that are no one task's own. They pause the queue, so that one cause does not fail task after task."""

from tdr.flow.job import Failed, NeedsPerson, Paused
from tdr.queue.endings import NotLanded
from tdr.queue.pause import LastFault
from tdr.queue.records import TaskRecord

MAX_QUEUE_PAUSES = 24  # that one task may cause; then the fault is taken for its own


def pause_if_shared(outcome: NotLanded, record: TaskRecord, last: LastFault) -> NotLanded:
    """The outcome, or a pause of the queue in its place. It is counted in `record`, and noted in `last`."""
    if _is_shared(outcome, last.fingerprint):
        if record.queue_pauses < MAX_QUEUE_PAUSES:
            record.queue_pauses += 1
            outcome = Paused(outcome.reason, 0, cause="setup" if isinstance(outcome, Failed) else "machine")
        elif isinstance(outcome, Paused):
            outcome = NeedsPerson(outcome.reason, fault=True)
    if not isinstance(outcome, Paused):
        last.fingerprint = _fingerprint(outcome)
    elif not outcome.alone and (outcome.down or not outcome.until):
        last.fingerprint = last.fingerprint or outcome.reason  # so that the tasks take turns
    return outcome


def _is_shared(outcome: NotLanded, last_fingerprint: str) -> bool:
    """The machine is at fault, or this is the second task in a row to meet the cause."""
    if isinstance(outcome, Paused):
        return not outcome.until
    return bool(last_fingerprint) and _fingerprint(outcome) == last_fingerprint


def _fingerprint(outcome: Failed | NeedsPerson) -> str:
    """Equal for two tasks that met the same fault, and empty if a task's fault is its own.

    A reason serves as one, since nothing else tells one missing package or worker from another. It is never read.
    """
    if isinstance(outcome, Failed):
        return "outage" if outcome.cause == "outage" else ""
    return outcome.reason if outcome.shared else ""
