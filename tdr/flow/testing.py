"""The steps that write acceptance tests, see them fail, and freeze them."""

import asyncio
from collections.abc import Mapping

from msgspec.structs import replace

from tdr.concurrency import finish_in_thread
from tdr.encoding import decode
from tdr.flow import attempts, scenarios, trials, work, written_tests
from tdr.flow.job import NeedsPerson, Stop
from tdr.flow.paths_of_tests import HOLDOUT_MARK, runnable
from tdr.flow.progress import LimitedRetry
from tdr.flow.role_turns import open_role
from tdr.flow.run import JobRun
from tdr.flow.steps import ReviewTests, Step, WriteTests
from tdr.flow.written_tests import DraftTests
from tdr.models.faults import NoModelLeft
from tdr.roles import reviewer
from tdr.roles.conversation import Exhausted
from tdr.roles.prompts import fenced
from tdr.task import Flow, Kind
from tdr.text import clip

_HOLDOUT_DRAFTS = 2
_NONE_HELD_OUT = f'Add the held-out tests, in a file with "{HOLDOUT_MARK}" in its name.'
_MAY_BE_SLIPS = (
    "These fail for another reason than the lack of a name that the SPEC gives. Mend any slip, such as a misspelt "
    "name or a missing import. If the change that the SPEC asks for will mend them all, change nothing."
)
_NEED_NO_TESTS = (Kind.DOCS, Kind.TESTS)


async def run_test_writing(run: JobRun, step: WriteTests) -> Step:
    if run.own_tests:
        await _take_own_tests(run)
        return step.then
    if run.kind in _NEED_NO_TESTS or (run.kind == Kind.CHORE and not run.spec.scenarios):
        return step.then

    draft = await _draft(run, step.advice)
    fault = await _freeze_if_sound(run, draft)
    if not fault:
        return step.then
    redraft = replace(step, advice=fault)
    if not run.history.take(LimitedRetry.REDRAFT):
        run.go_to(redraft)
        tries = LimitedRetry.REDRAFT.limit + 1
        raise Stop(NeedsPerson(f"The Reviewer wrote no usable acceptance tests in {tries} tries. {fault}"))
    return redraft


async def review_tests(run: JobRun, step: ReviewTests) -> Step:
    before = DraftTests(await run.mirror.read_many(run.work.head, run.tests.frozen), run.tests.holdout)
    draft = await _draft(run, f"{step.doubt}\nIf a test contradicts the SPEC, mend it. If not, say so.")
    if draft == before:
        fault = "It kept the tests as they are."
    else:
        trial = await trials.try_on_base(run, draft.files, run.task.test_names)
        fault = trial.fault or await _gaps(run, draft)
    attempts.record_attempt(run, "revised", "Reviewer", f"{step.doubt}\n{fault or 'The Reviewer changed the tests.'}")

    if fault and step.disputed:
        run.go_to(step.then)  # the Reviewer has had its one look
        raise Stop(NeedsPerson(f"{step.doubt}\nThe Reviewer looked again. {fault}"))
    if fault:
        return step.then
    run.tests.holdout = draft.held_out
    await work.freeze(run, draft.visible, "Revise the acceptance tests", in_place_of_all=True)
    return replace(step.then, feedback=f"{step.then.feedback}\n\nThe Reviewer has since revised the tests.".strip())


async def _take_own_tests(run: JobRun) -> None:
    task = run.task
    await work.freeze(run, task.test_files, "The task's acceptance tests")
    fault, _ = await trials.try_on_base(run, task.test_files, task.test_names)
    if fault:
        reason = f'The task\'s own tests cannot prove it. {fault}\nMend its "tests" or "kind".'
        raise Stop(NeedsPerson(reason, fault=True))
    if run.flow == Flow.ADVANCED and not run.holdout and run.kind not in _NEED_NO_TESTS:
        await _add_holdout(run)


async def _add_holdout(run: JobRun) -> None:
    """Held-out tests beside the task's own. If no draft gives any, the work goes on and EVIDENCE says why."""
    frozen, commit = await _tests_without_code(run)
    target = await written_tests.new_path(run, HOLDOUT_MARK)
    fault = ""
    for _ in range(_HOLDOUT_DRAFTS):
        await run.emit("tests_started")
        async with open_role(run, "reviewer", commit) as runner:
            try:
                await reviewer.hold_out(runner, own_tests=run.own_tests, feedback=fault, target=target)
            except (NoModelLeft, Exhausted) as error:
                fault = str(error)
                break
            held_out = (await written_tests.take_draft(run, runner.tree, since=commit)).held_out
        fault = await _fault_of_held_out(run, held_out, frozen)
        if not fault:
            run.tests.holdout = held_out
            return
    attempts.record_attempt(run, "skipped", "Reviewer", f"It wrote no usable held-out tests. {fault}")


async def _fault_of_held_out(run: JobRun, held_out: Mapping[str, str], frozen: Mapping[str, bytes]) -> str:
    if not held_out:
        return _NONE_HELD_OUT
    helpers = {path: frozen[path] for path in frozen.keys() - runnable(frozen)}
    fault, slips = await trials.try_on_base(run, {**helpers, **held_out}, shown=frozen)
    if slips and not fault:
        return f"They need what neither the SPEC nor the visible tests give:\n{slips}"
    return fault


async def _tests_without_code(run: JobRun) -> tuple[dict[str, bytes], str]:
    """The frozen tests, and a commit that has them and none of the new code."""
    frozen = await run.mirror.read_many(run.work.head, run.tests.frozen)
    if not frozen:
        return {}, run.work.base
    return frozen, await run.mirror.amend(run.work.base, frozen, "Acceptance tests")


async def _draft(run: JobRun, feedback: str) -> DraftTests:
    """All the tests, after one turn of the Reviewer. It cannot alter those that the task brings."""
    frozen, commit = await _tests_without_code(run)
    await run.emit("tests_started")
    async with open_role(run, "reviewer", commit) as runner:
        for path, text in run.tests.holdout.items():
            await finish_in_thread(runner.tree.write, path, text)
        targets = runnable(frozen) or [await written_tests.new_path(run, run.task.title)]
        written = [*frozen, *run.tests.holdout]
        await reviewer.write_tests(runner, tier=run.flow.tier, written=written, feedback=feedback, target=targets[0])
        draft = await written_tests.take_draft(run, runner.tree, since=run.work.base)
    own = {path: frozen[path] for path in run.task.test_files if path in frozen}
    return DraftTests(draft.visible | own, draft.held_out)


async def _freeze_if_sound(run: JobRun, draft: DraftTests) -> str:
    """What the Reviewer must still do, if anything. A draft that misbehaves is dropped, and one with gaps is kept."""
    fault, slips = await trials.try_on_base(run, draft.files)
    if fault:
        await work.discard(run, list(run.tests.frozen))
        run.tests.holdout = {}
        return f"{fault}\nWrite them again. This draft was dropped:\n{_quoted(draft.visible)}"
    run.tests.holdout = draft.held_out
    await work.freeze(run, draft.visible, "Acceptance tests")
    gaps = await _gaps(run, draft)
    if slips and not run.history.is_used_up(LimitedRetry.REDRAFT) and run.history.take(LimitedRetry.ASK_ABOUT_SLIPS):
        return f"{_MAY_BE_SLIPS}\n{slips}\n{gaps}".strip()
    return gaps


def _quoted(files: Mapping[str, bytes]) -> str:
    blocks = [f"{path}\n{fenced(decode(content))}" for path, content in files.items()]
    return clip("\n".join(blocks), 8000)


async def _gaps(run: JobRun, draft: DraftTests) -> str:
    """What the draft lacks."""
    if run.own_tests:
        return ""
    matched = await asyncio.to_thread(scenarios.match, run.spec.all_scenarios, draft.visible)
    gaps = [f'No test is named for the scenario "{name}". Add one.' for name, tests in matched.items() if not tests]
    if run.flow == Flow.ADVANCED and not run.holdout and run.history.take(LimitedRetry.ASK_FOR_HOLDOUT):
        gaps.append(_NONE_HELD_OUT)
    return "\n".join(gaps)
