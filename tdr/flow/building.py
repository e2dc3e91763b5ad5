"""The step that writes code."""

import asyncio
import re
from collections.abc import Sequence
from typing import NoReturn

from msgspec.structs import replace

from tdr.encoding import decode
from tdr.flow import approvals, attempts, file_remarks, questions, work
from tdr.flow.job import NeedsPerson, Stop
from tdr.flow.progress import LimitedRetry
from tdr.flow.role_turns import open_role
from tdr.flow.run import JobRun
from tdr.flow.steps import ReviewTests, Step, Verify, WriteCode
from tdr.flow.target_file import only_target
from tdr.redaction import redact
from tdr.roles import executor
from tdr.roles.executor import TurnResult
from tdr.roles.replies import Blocked
from tdr.roles.runner import RoleRunner
from tdr.roles.shell import CommandRefused
from tdr.task import Subtask
from tdr.text import clip, one_line
from tdr.workspace.committing import Remark

# The Executor is told to write "test NAME contradicts the SPEC", and may put that in its own words.
_MENTIONS_A_TEST = re.compile(r"(?i)\btests?\b|test_|测试|測試")
_MENTIONS_A_CONFLICT = re.compile(r"(?i)\bspec\b|contradict|矛盾")


async def write_code(run: JobRun, step: WriteCode) -> Step:
    """One turn of the Executor: the next subtask, or the whole task. Its edits are committed however it ends."""
    attempt, subtask = run.history.spent + 1, _subtask_number(run)
    await run.emit("execution_started", attempt=attempt, subtask=subtask)
    async with open_role(run, "executor", run.work.head) as runner:
        try:
            result = await _work(run, step, runner)
        except Blocked as why:
            return _after_giving_up(run, step, runner, str(why))
        finally:
            remarks = await _commit(run, runner, f"Attempt {attempt}")
    run.work.summary = redact(clip(result.words, 4000))
    run.work.rebased = False
    await run.emit("execution_completed", attempt=attempt, subtask=subtask, commit=run.work.head)

    objection = file_remarks.objection_to_turn(run, remarks)
    if objection or not result.succeeded:
        return await _reject(run, result, objection)
    return _next_subtask(run)


def _subtask_number(run: JobRun) -> int | None:
    """The index of the subtask to do, or None if the Executor is to work on the task as a whole."""
    count = len(run.task.subtasks)
    return run.work.subtask if count > 1 and run.work.subtask < count else None


def _scripted_subtask(run: JobRun) -> Subtask | None:
    """The next subtask, if it is a command to run."""
    remaining = run.task.subtasks[run.work.subtask :]
    return remaining[0] if remaining and remaining[0].command else None


async def _work(run: JobRun, step: WriteCode, runner: RoleRunner) -> TurnResult:
    """A subtask that is a command needs no model, unless the command has failed."""
    scripted = _scripted_subtask(run)
    if not scripted:
        return await _implement(run, step, runner)
    if step.failed_check == "command":
        await _implement(run, step, runner)
    try:
        succeeded, output = await runner.shell.run(scripted.command, scripted.seconds)
    except CommandRefused as refusal:
        _stop_for_a_person(run, step, runner, f"The subtask's command `{scripted.command}`: {refusal.reason}")
    return TurnResult(succeeded, f"$ {scripted.command}\n{output}")


async def _implement(run: JobRun, step: WriteCode, runner: RoleRunner) -> TurnResult:
    tests = [*run.tests.frozen, *run.task.test_names]
    target = only_target(run.task, run.spec, await run.mirror.files(run.work.head))
    original = await run.mirror.read(run.work.base, target) if target and step.feedback else None
    result = await executor.implement(
        runner,
        subtasks=run.task.subtasks,
        current=_subtask_number(run),
        tests=tests,
        allow=run.task.allow,
        changed=await work.changed_code(run),
        feedback=file_remarks.with_remarks(run, step.feedback),
        first_fault=step.first_fault,
        target=target,
        original=decode(original or b""),
    )
    # Work that was cut short may still be complete, but only acceptance tests could tell.
    if tests and not runner.turn.mishaps:
        return TurnResult(True, result.words)
    return result


async def _commit(run: JobRun, runner: RoleRunner, message: str) -> Sequence[Remark]:
    remarks = await asyncio.shield(file_remarks.commit_edits(run, runner.tree, message))
    run.work.head = runner.tree.commit
    run.work.candidate = ""
    file_remarks.record_remarks(run, remarks)
    return remarks


async def _reject(run: JobRun, result: TurnResult, objection: str) -> Step:
    if result.succeeded:
        return await attempts.send_back(run, "flow", objection)
    if objection:
        return await attempts.send_back(run, "flow", f"{objection}\n{result.words}")
    scripted = _scripted_subtask(run)
    if scripted:
        reason = f"`{one_line(scripted.command)}` failed.\n{result.words}"
        return await attempts.send_back(run, "task's own command", reason, failed_check="command")
    return await attempts.send_back(run, "flow", result.words)


def _next_subtask(run: JobRun) -> Step:
    count = len(run.task.subtasks)
    run.work.subtask = min(run.work.subtask + 1, count)
    if run.work.subtask == count:
        return Verify()
    if run.work.summary:
        return WriteCode(feedback=f"The subtask before ended with: {run.work.summary}")
    return WriteCode()


def _after_giving_up(run: JobRun, step: WriteCode, runner: RoleRunner, why: str) -> Step:
    """A dispute over a test that a model wrote goes to the Reviewer, once. All else goes to a person."""
    is_dispute = _MENTIONS_A_TEST.search(why) and _MENTIONS_A_CONFLICT.search(why)
    written_by_a_model = run.tests.frozen.keys() - run.task.test_files.keys()
    if is_dispute and written_by_a_model and run.history.take(LimitedRetry.DISPUTE):
        return ReviewTests(doubt=f"The Executor says: {why}", disputed=True, then=step)
    _stop_for_a_person(run, step, runner, f"The Executor gave up: {why}")


def _stop_for_a_person(run: JobRun, step: WriteCode, runner: RoleRunner, reason: str) -> NoReturn:
    """If commands were held back for want of an approval, that is what the person is asked for."""
    commands = list(dict.fromkeys(runner.shell.asked))
    if not commands:
        raise Stop(NeedsPerson(reason))
    asked = "\n".join(["A person was asked to allow these commands:", *commands])
    run.go_to(replace(step, feedback=f"{step.feedback}\n\n{asked}"))
    approvals.ask(run, questions.commands(commands), reason)
