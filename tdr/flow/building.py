"""The step that writes code."""

import asyncio
import re
from collections.abc import Collection

from tdr.flow import approvals, taking
from tdr.flow.job import NeedsPerson, Step
from tdr.flow.run import JobRun, Stop
from tdr.languages.paths import role_of
from tdr.redaction import redact
from tdr.roles import executor
from tdr.roles.desk import Desk
from tdr.roles.replies import Blocked
from tdr.roles.shell import Refused
from tdr.roles.spec import Spec
from tdr.task import Subtask, TaskFile, inside_tree
from tdr.text import clip, one_line

_COMMAND = "task's own command"
_FILE = re.compile(r"(?<![\w/.-])[\w/.-]+\.(?:py|[cm]?js|ts|md|rst|txt)\b", re.ASCII)
_PRODUCT = re.compile(r"[A-Z]\w*\.js|node\.js")  # as Node.js or Vue.js


async def write_code(run: JobRun) -> Step:
    """One turn of the Executor: the next subtask, or the whole task. Its edits are committed however it ends."""
    state, subtasks = run.state, run.task.subtasks
    subtask = subtasks[state.subtask] if state.subtask < len(subtasks) else None
    current = state.subtask if subtask and len(subtasks) > 1 else None
    await run.emit("execution_started", attempt=state.rejected + 1, subtask=current)
    async with run.desk("executor", state.head) as desk:
        try:
            succeeded, words = True, ""
            if not (subtask and subtask.command) or _COMMAND in state.feedback.partition("\n")[0]:
                succeeded, words = await _implement(run, desk, current)
            if subtask and subtask.command:
                succeeded, words = await _run_command(run, desk, subtask)
        except Blocked as why:
            return _take_refusal(run, desk, str(why))
        finally:
            remarks = await asyncio.shield(taking.take(run, desk.shell.tree, f"Attempt {state.rejected + 1}"))
            state.head, state.candidate = desk.shell.tree.commit, ""
            taking.record(run, remarks)
    state.summary, state.rebased = redact(clip(words, 4000)), False
    await run.emit("execution_completed", attempt=state.rejected + 1, subtask=current, commit=state.head)
    if objection := taking.objection(run, remarks):
        return await run.send_back("flow", objection if succeeded else f"{objection}\n{words}")
    if not succeeded:
        if subtask and subtask.command:
            return await run.send_back(_COMMAND, f"`{one_line(subtask.command)}` failed.\n{words}")
        return await run.send_back("flow", words)
    state.subtask = min(state.subtask + 1, len(subtasks))
    more = state.subtask < len(subtasks)
    state.feedback = f"The subtask before ended with: {state.summary}" if more and state.summary else ""
    return "code" if more else "verify"


async def _implement(run: JobRun, desk: Desk, current: int | None) -> tuple[bool, str]:
    """Whether the work may go on to be judged, and the Executor's last words."""
    state = run.state
    target = only_target(run.task, run.spec, await run.mirror.files(state.head))
    original = await run.mirror.read(state.base, target) if target and state.feedback else None
    finished, words = await executor.implement(
        desk,
        subtasks=run.task.subtasks,
        current=current,
        tests=[*state.frozen, *run.task.test_names],
        allow=run.task.allow,
        changed=[change.path for change in await run.changes() if change.path not in state.frozen],
        feedback=taking.with_remarks(run, state.feedback),
        target=target,
        original=(original or b"").decode(errors="replace"),
    )
    # Work that was cut short may be half done, and only acceptance tests could tell.
    return finished or bool((state.frozen or run.task.test_names) and not desk.mishaps), words


def only_target(task: TaskFile, spec: Spec, files: Collection[str]) -> str | None:
    """The file to change, where the task leaves no doubt. "a.py" may mean the repository's "src/a.py"."""

    def existing(name: str) -> list[str]:
        return [name] if name in files else [path for path in files if path.endswith(f"/{name}")]

    named = [n for n in _FILE.findall(task.text) if inside_tree(n) and (not _PRODUCT.fullmatch(n) or existing(n))]
    for given in (task.allow, spec.allow, named):
        names = {re.sub(r"^\.?/", "", name) for name in given}
        if sources := {path for name in names for path in existing(name) or [name] if role_of(path) != "test"}:
            path = sources.pop()
            return path if not sources and inside_tree(path) and re.fullmatch(r"[^*?\[]+\.\w+", path) else None
    return None


async def _run_command(run: JobRun, desk: Desk, subtask: Subtask) -> tuple[bool, str]:
    try:
        succeeded, output = await desk.shell.run(subtask.command, subtask.seconds)
    except Refused as refusal:
        reason = f"The subtask's command `{subtask.command}`: {str(refusal).splitlines()[0]}"
        _ask_for_commands(run, desk, reason)
        raise Stop(NeedsPerson(reason)) from None
    return succeeded, f"$ {subtask.command}\n{output}"


def _ask_for_commands(run: JobRun, desk: Desk, reason: str) -> None:
    if commands := list(dict.fromkeys(desk.shell.asked)):
        text = "Let these exact commands run in the sandbox, with the network:\n\n" + "\n\n".join(commands) + "\n"
        run.state.feedback += "\n\nA person was asked to allow these commands:\n" + "\n".join(commands)
        approvals.ask(run, "commands", text, reason, {"commands": commands})


def _take_refusal(run: JobRun, desk: Desk, why: str) -> Step:
    """A dispute over a test that a model wrote goes to the Reviewer, once. All else goes to a person."""
    reason = f"The Executor gave up: {why}"
    names_a_test = re.search(r"(?i)\btests?\b|test_|测试|測試", why) and re.search(r"(?i)\bspec\b|contradict|矛盾", why)
    by_a_model = run.state.frozen.keys() - run.task.test_files.keys()
    if names_a_test and by_a_model and run.another("dispute", 1):
        run.state.dispute = f"The Executor says: {why}"
        return "tests"
    _ask_for_commands(run, desk, reason)
    raise Stop(NeedsPerson(reason))
