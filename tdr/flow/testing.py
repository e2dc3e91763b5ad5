"""Steps that write tests and never code: acceptance tests, seen red and then frozen, and stronger ones later."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from tdr.flow import scenarios
from tdr.flow.job import NeedsPerson, Step
from tdr.flow.run import Run, Stop, runnable
from tdr.roles import reviewer
from tdr.roles.prompts import fenced
from tdr.task import Flow, Kind
from tdr.text import clip
from tdr.verify import run_tests
from tdr.verify.evidence import Evidence
from tdr.verify.paths import role_of
from tdr.verify.runs import Case
from tdr.verify.runs import Run as TestRun
from tdr.workspace.tree import Tree

MAX_DRAFTS = 3
_MISSING = ("ImportError", "ModuleNotFoundError", "AttributeError")  # how absent behaviour shows at import
_MISTAKES = ("SyntaxError", "IndentationError", "TabError", "NameError", "UnboundLocalError", "FixtureLookupError")


async def write_tests(run: Run) -> Step:
    state, task = run.state, run.task
    if state.dispute:
        return await _look_again(run)
    if run.own_tests:
        await run.freeze(task.test_files, "The task's acceptance tests")
        if fault := await _fault_on_base(run, task.test_files, task.test_names):
            reason = f'The task\'s own tests cannot prove it. {fault}\nMend its "tests" or "kind".'
            raise Stop(NeedsPerson(reason, fault=True))
        return "code"
    if run.kind in (Kind.DOCS, Kind.TESTS) or (run.kind == Kind.CHORE and not run.spec.scenarios):
        return "code"

    files = await _draft(run, state.feedback)
    fault = await _fault_on_base(run, files | state.holdout, ())
    if fault:
        draft = "\n".join(f"{path}\n{fenced(content.decode(errors='replace'))}" for path, content in files.items())
        fault += f"\nWrite them again. This draft was dropped:\n{clip(draft, 8000)}"
        await run.freeze(dict.fromkeys(state.frozen), "Drop a draft of the tests")
        state.head, state.holdout = state.base, {}
    else:
        await run.freeze(files, "Acceptance tests")
        fault = _gaps(run, files)
    state.feedback = fault
    if fault and not run.another("drafts", MAX_DRAFTS - 1):
        raise Stop(NeedsPerson(f"The Reviewer wrote no usable acceptance tests in {MAX_DRAFTS} tries. {fault}"))
    return "tests" if fault else "code"


async def _draft(run: Run, feedback: str) -> dict[str, bytes]:
    """All the acceptance tests after the Reviewer's turn, which it spends on a tree with none of the new code."""
    state = run.state
    written = await run.mirror.read_many(state.head, state.frozen)
    commit = await run.mirror.amend(state.base, written, "Acceptance tests") if written else state.base
    await run.emit("tests_started")
    async with run.desk("reviewer", commit) as desk:
        target = next(iter(runnable(written)), None) or await new_test_path(run)
        await reviewer.write_tests(desk, tier=run.flow.tier, written=list(written), feedback=feedback, target=target)
        tree = desk.shell.tree
        if run.flow == Flow.ADVANCED:
            for path in {
                path for path in await tree.paths() if re.search("hold_?out", path) and role_of(path) == "test"
            }:
                if path not in await run.mirror.files(commit):
                    state.holdout[path] = tree.locate(path).read_text(encoding="utf-8", errors="replace")
                    (tree.path / path).unlink()
        return await tests_left_in(run, tree, state.base)


async def tests_left_in(run: Run, tree: Tree, since: str) -> dict[str, bytes]:
    """The test files that were written since a commit. All else that a test writer touched is dropped."""
    commit = await tree.snapshot("Tests")
    changes = await run.mirror.changes(since, commit)
    files = [change.path for change in changes if change.new and change.new.mode.startswith("100")]
    return await run.mirror.read_many(commit, [path for path in files if role_of(path) == "test"])


async def only_added(run: Run, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The same tests in new files only: a rewritten file is kept beside the one that it would replace."""
    taken = set(await run.mirror.files(run.state.head))
    fresh = {path: content for path, content in files.items() if path not in taken}
    return fresh | {_unused(path, taken | set(fresh)): files[path] for path in runnable(files) if path in taken}


async def new_test_path(run: Run) -> str:
    files = await run.mirror.files(run.state.head)
    name = "_".join(re.findall(r"[a-z0-9]+", run.task.title.lower())[:4]) or "acceptance"
    node = "package.json" in files and not any(path.endswith(".py") for path in files)
    return _unused(f"test/{name}.test.js" if node else f"tests/test_{name}.py", set(files))


def _unused(path: str, taken: set[str]) -> str:
    name = PurePosixPath(path).name
    stem = re.split(r"\.|_test\.", name)[0]
    numbered = (f"{path.removesuffix(name)}{stem}_{number}{name.removeprefix(stem)}" for number in range(2, 1000))
    return next(option for option in (path, *numbered) if option not in taken)


def is_mistake(case: Case) -> bool:
    """Whether a test fails because of how it is written."""
    return case.exception in _MISTAKES or bool(re.search(r"fixture '\w+' not found", case.message))


def describe(cases: Mapping[str, Case]) -> str:
    return "\n".join(f"- {name}: {clip(case.message, 800)}" for name, case in list(cases.items())[:10])


async def run_files(run: Run, commit: str, files: Mapping[str, bytes | str], names: tuple[str, ...] = ()) -> TestRun:
    """Run these tests on a private tree of the commit."""
    texts = {path: text if isinstance(text, str) else text.decode(errors="replace") for path, text in files.items()}
    return await run_tests(commit, await run.policy(), run.workspace, files=texts, select=(*names, *runnable(files)))


async def _fault_on_base(run: Run, files: Mapping[str, bytes | str], names: tuple[str, ...]) -> str:
    """What is wrong with how these tests behave before the change, if anything."""
    if not files and not names:
        return "No test file was written. Tests go in the project's test folder."
    result = await run_files(run, run.state.base, files, names)
    broken = {path: case for path, case in result.errors.items() if case.exception not in (*_MISSING, "")}
    broken |= {name: case for name, case in result.tests.items() if name in result.failed() and is_mistake(case)}
    red = {name: result.tests[name] for name in result.failed()} | dict(result.errors)
    if broken:
        return f"They fail from a mistake of their own, not because the behaviour is missing:\n{describe(broken)}"
    if not red and not result.passed():
        return f"No test ran:\n{clip(result.broken or result.output, 1500)}"
    if run.kind == Kind.REFACTOR and red:
        return f"For a refactor they must pass before the change, but these fail:\n{describe(red)}"
    if run.kind in (Kind.FEATURE, Kind.FIX) and not red:
        return f"For a {run.kind} at least one must fail before the change, but they all pass already."
    return ""


def _gaps(run: Run, files: Mapping[str, bytes]) -> str:
    matched = scenarios.match((*run.spec.scenarios, *run.spec.failure_modes), files)
    gaps = [f'No test is named for the scenario "{name}". Add one.' for name, tests in matched.items() if not tests]
    if run.flow == Flow.ADVANCED and not (run.state.holdout or run.task.holdout) and run.another("holdout", 1):
        gaps.append('Add the held-out tests, in a file with "holdout" in its name.')
    return "\n".join(gaps)


async def _look_again(run: Run) -> Step:
    """The Reviewer's one look at a test that the Executor disputes."""
    state, dispute = run.state, run.state.dispute
    before = await run.mirror.read_many(state.head, state.frozen)
    files = await _draft(run, f"The Executor says: {dispute}\nIf a test contradicts the SPEC, mend it. If not, say so.")
    state.dispute = ""
    kept = "It kept the tests as they are." if files == before else ""
    fault = kept or await _fault_on_base(run, files, ()) or _gaps(run, files)
    run.record("revised", "Reviewer", f"The Executor said: {dispute}\n{fault or 'The Reviewer changed the tests.'}")
    if fault:
        state.step = "code"
        raise Stop(NeedsPerson(f"The Executor says: {dispute}\nThe Reviewer looked again. {fault}"))
    await run.freeze(dict.fromkeys(before) | files, "Revise the acceptance tests")
    state.feedback = "The Reviewer has revised the tests that you disputed."
    return "code"


async def strengthen(run: Run) -> Step:
    """Close gaps in coverage and kills with more tests. The code is frozen, and no attempt is spent."""
    state, evidence = run.state, Evidence.from_json(run.state.evidence)
    mutation = evidence.layer("mutation")
    survivors = {item["id"]: item for item in mutation.details.get("survivors", ())} if mutation else {}
    gaps = [f"- {reason.layer}: {reason.message}" for reason in evidence.reasons]
    gaps += [f"Mutant {name}:\n{fenced(item['diff'], 'diff')}" for name, item in list(survivors.items())[:25]]
    await run.emit("tests_started")
    async with run.desk("reviewer", state.head) as desk:
        equivalent = await reviewer.strengthen(
            desk,
            gaps="\n".join([*gaps, state.feedback]),
            diff=await run.mirror.diff(state.base, state.head),
            changed=[change.path for change in await run.changes()],
            target=await new_test_path(run),
        )
        files = await only_added(run, await tests_left_in(run, desk.shell.tree, state.head))
    state.equivalent |= {name: reason for name, reason in equivalent.items() if name in survivors}
    state.feedback = ""
    if files:
        result = await run_files(run, state.head, files)
        if failing := {name: result.tests[name] for name in result.failed()} | dict(result.errors):
            state.feedback = f"The last added tests were dropped, as these fail on the code:\n{describe(failing)}"
        else:
            await run.freeze(files, "Stronger tests")
        run.record("strengthened", "Reviewer", state.feedback or f"Added {', '.join(files)}.")
    return "verify"
