"""The task that mends tests which fail only once the user's commits and the landed work are merged."""

from collections.abc import Iterator, Mapping

from tdr.documents import Json
from tdr.languages.results import WHOLE_SUITE, file_of
from tdr.queue.store import Store
from tdr.redaction import redact
from tdr.task import Flow, Kind, Status, TaskFile
from tdr.text import one_line
from tdr.verify import Policy

CHECK_CHARACTERS = 4000  # shown of what one check found
_SOURCE = "tdr merge of tree "
_ERRORS_SHOWN = 20
_MAX_NAMED = 100  # past this, the task names the failing tests' files
_NOT_RUNNING = (Status.PENDING, Status.QUEUED, Status.BLOCKED, Status.FAILED)


def queue_for_tests(store: Store, tree: str, failures: Mapping[str, str], policy: Policy) -> TaskFile:
    """The repair of these tests."""
    tests = sorted(failures.keys() - {WHOLE_SUITE})
    if len(tests) > _MAX_NAMED:
        tests = sorted(set(map(file_of, tests)))
    description = (
        "Commits on the base branch and the work of earlier tasks were made apart, and together they fail these tests:"
        f"\n\n{describe_for_repair(failures)}\n\nMake them pass, and keep what each side set out to do."
    )
    fields = {
        "title": "Repair the tests that fail after merging",
        "description": description,
        # Named tests must pass in any kind of task. Unlike a fix, a chore may ask a person's permission to update one.
        "kind": Kind.CHORE if tests else Kind.FIX,
        "tests": tests,
    }
    return _add_once(store, tree, fields | _network_of(policy))


def queue_for_checks(store: Store, tree: str, faults: Mapping[str, str], policy: Policy) -> TaskFile:
    """The repair of checks other than tests, such as the type checker."""
    description = (
        "Commits on the base branch and the work of earlier tasks were made apart, and together they fail these checks:"
        f"\n\n{describe_for_repair(faults, CHECK_CHARACTERS)}\n\nMake them pass, and keep what each side set out to do."
    )
    fields = {"title": "Repair the checks that fail after merging", "description": description, "kind": Kind.CHORE}
    return _add_once(store, tree, fields | _network_of(policy))


def _network_of(policy: Policy) -> Json:
    """A repair needs what the merged tasks' tests had."""
    fields: Json = {"network": policy.network}
    if policy.settings.hosts:
        fields["hosts"] = list(policy.settings.hosts)
    return fields


def _add_once(store: Store, tree: str, fields: Json) -> TaskFile:
    """The repair that is already there, for this tree or unfinished, or else a new one."""
    for task in _repairs(store):
        if task.came_from == _SOURCE + tree or task.status not in (Status.COMPLETED, Status.CANCELLED):
            return task
    common = {"status": Status.PENDING, "priority": "P0", "flow": Flow.SIMPLIFIED, "source": _SOURCE + tree}
    return store.add(fields | common)


def withdraw(store: Store) -> None:
    """Cancel the repairs that a green merge has made needless."""
    for task in _repairs(store):
        result = task.result.written | {"reason": "The merge passed without it."}
        if store.update(task.stem, {"status": Status.CANCELLED, "result": result}, only_from=_NOT_RUNNING):
            store.emit("task_cancelled", task_id=task.id, note="")


def describe_for_repair(failures: Mapping[str, str], limit: int = 400) -> str:
    lines = [f"- {one_line(test, 300)}: {one_line(redact(error), limit)}" for test, error in failures.items()]
    if len(lines) > _ERRORS_SHOWN:
        lines[_ERRORS_SHOWN:] = [f"... and {len(lines) - _ERRORS_SHOWN} more"]
    return "\n".join(lines)


def _repairs(store: Store) -> Iterator[TaskFile]:
    return (task for task in store.read_all() if task.came_from.startswith(_SOURCE))
