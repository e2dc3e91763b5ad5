"""The step that writes acceptance tests, sees them red, and freezes them."""

from collections.abc import Mapping

from tdr.flow import scenarios, trials
from tdr.flow.job import NeedsPerson, Step
from tdr.flow.run import JobRun, Stop, runnable
from tdr.models.caller import NoModelLeft
from tdr.roles import reviewer
from tdr.roles.agent import Exhausted
from tdr.roles.prompts import fenced
from tdr.task import Flow, Kind
from tdr.text import clip

MAX_DRAFTS = 3
HELD_OUT_DOUBT = "The held-out tests failed every attempt"
_NONE_HELD_OUT = 'Add the held-out tests, in a file with "tdr_holdout" in its name.'
_MISSING = ("ImportError", "ModuleNotFoundError", "AttributeError", "")  # how absent behaviour shows at import


async def write_tests(run: JobRun) -> Step:
    state, task = run.state, run.task
    if state.dispute:
        return await _look_again(run)
    if run.own_tests:
        await run.freeze(task.test_files, "The task's acceptance tests")
        if fault := await _fault_on_base(run, task.test_files, task.test_names):
            reason = f'The task\'s own tests cannot prove it. {fault}\nMend its "tests" or "kind".'
            raise Stop(NeedsPerson(reason, fault=True))
        if run.flow == Flow.ADVANCED and not run.holdout and run.kind not in (Kind.DOCS, Kind.TESTS):
            await _hold_out(run)
        return "code"
    if run.kind in (Kind.DOCS, Kind.TESTS) or (run.kind == Kind.CHORE and not run.spec.scenarios):
        return "code"

    files, held = await _draft(run, state.advice)
    if fault := await _fault_on_base(run, files | held, ()):
        draft = "\n".join(f"{path}\n{fenced(content.decode(errors='replace'))}" for path, content in files.items())
        fault += f"\nWrite them again. This draft was dropped:\n{clip(draft, 8000)}"
        await run.put_back(list(state.frozen), thaw=True)
        state.holdout = {}
    else:
        await run.freeze(files, "Acceptance tests")
        state.holdout = held
        fault = _gaps(run, files)
    state.advice = fault
    if fault and not run.another("drafts", MAX_DRAFTS - 1):
        raise Stop(NeedsPerson(f"The Reviewer wrote no usable acceptance tests in {MAX_DRAFTS} tries. {fault}"))
    return "tests" if fault else "code"


async def _hold_out(run: JobRun) -> None:
    """Held-out tests beside the task's own. If two drafts give none, the work goes on and EVIDENCE says why."""
    written, commit = await _tests_alone(run)
    helpers = {path: written[path] for path in written.keys() - runnable(written)}
    target, fault = await trials.new_test_path(run, "tdr_holdout"), ""
    for _ in range(2):
        await run.emit("tests_started")
        async with run.desk("reviewer", commit) as desk:
            try:
                await reviewer.hold_out(desk, own_tests=run.own_tests, feedback=fault, target=target)
            except (NoModelLeft, Exhausted) as error:
                fault = str(error)
                break
            _, held = await trials.tests_left_in(run, desk.shell.tree, commit)
        if not (fault := await _fault_on_base(run, helpers | held, ()) if held else _NONE_HELD_OUT):
            run.state.holdout = held
            return
    run.record("skipped", "Reviewer", f"It wrote no usable held-out tests. {fault}")


async def _tests_alone(run: JobRun) -> tuple[dict[str, bytes], str]:
    """The frozen tests, and a commit that has them and none of the new code."""
    state = run.state
    written = await run.mirror.read_many(state.head, state.frozen)
    return written, await run.mirror.amend(state.base, written, "Acceptance tests") if written else state.base


async def _draft(run: JobRun, feedback: str) -> tuple[dict[str, bytes], dict[str, str]]:
    """The visible and the held-out tests after the Reviewer's turn."""
    state = run.state
    written, commit = await _tests_alone(run)
    await run.emit("tests_started")
    async with run.desk("reviewer", commit) as desk:
        for path, text in state.holdout.items():
            desk.shell.tree.write(path, text)
        target = next(iter(runnable(written)), None) or await trials.new_test_path(run)
        paths = [*written, *state.holdout]
        await reviewer.write_tests(desk, tier=run.flow.tier, written=paths, feedback=feedback, target=target)
        files, held = await trials.tests_left_in(run, desk.shell.tree, state.base)
    return files | {path: written[path] for path in run.task.test_files if path in written}, held


async def _fault_on_base(run: JobRun, files: Mapping[str, bytes | str], names: tuple[str, ...]) -> str:
    """What is wrong with how these tests behave before the change, if anything."""
    if not files and not names:
        return "No test file was written. Tests go in the project's test folder."
    result = await trials.run_files(run, run.state.base, files, names)
    red = trials.failures(result)
    broken = {
        name: case
        for name, case in red.items()
        if trials.is_mistake(case)
        or (name in result.errors and case.exception not in _MISSING and not trials.raised_in_source(case))
    }
    if broken:
        return (
            f"They fail from a mistake of their own, not because the behaviour is missing:\n{trials.describe(broken)}"
        )
    if not red and not result.passed():
        return f"No test ran:\n{clip(result.broken or result.output, 1500)}"
    if run.kind == Kind.REFACTOR and red:
        return f"For a refactor they must pass before the change, but these fail:\n{trials.describe(red)}"
    if run.kind in (Kind.FEATURE, Kind.FIX) and not red:
        return f"For a {run.kind} at least one must fail before the change, but they all pass already."
    return ""


def _gaps(run: JobRun, files: Mapping[str, bytes]) -> str:
    matched = {} if run.own_tests else scenarios.match((*run.spec.scenarios, *run.spec.failure_modes), files)
    gaps = [f'No test is named for the scenario "{name}". Add one.' for name, tests in matched.items() if not tests]
    if run.flow == Flow.ADVANCED and not (run.holdout or run.own_tests) and run.another("holdout", 1):
        gaps.append(_NONE_HELD_OUT)
    return "\n".join(gaps)


async def _look_again(run: JobRun) -> Step:
    """The Reviewer's one look at tests that are in doubt."""
    state, doubt = run.state, run.state.dispute
    before = await run.mirror.read_many(state.head, state.frozen)
    files, held = await _draft(run, f"{doubt}\nIf a test contradicts the SPEC, mend it. If not, say so.")
    state.dispute, state.step = "", "code"
    kept = "It kept the tests as they are." if (files, held) == (before, state.holdout) else ""
    fault = kept or await _fault_on_base(run, files | held, run.task.test_names) or _gaps(run, files)
    run.record("revised", "Reviewer", f"{doubt}\n{fault or 'The Reviewer changed the tests.'}")
    if not fault:
        await run.put_back(list(before), thaw=True)
        await run.freeze(files, "Revise the acceptance tests")
        state.holdout, state.feedback = held, f"{state.feedback}\n\nThe Reviewer has since revised the tests.".strip()
    elif not doubt.startswith(HELD_OUT_DOUBT):
        raise Stop(NeedsPerson(f"{doubt}\nThe Reviewer looked again. {fault}"))
    return "code"
