"""Tests that a model has written: taking them from its tree, running them, and telling a fault from a mistake."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from tdr.flow import taking
from tdr.flow.run import JobRun, runnable
from tdr.languages.paths import role_of
from tdr.languages.results import TestResult, TestRun
from tdr.task import Flow
from tdr.text import clip
from tdr.verify import run_tests
from tdr.workspace.secret_edits import fit_to_keep
from tdr.workspace.tree import Tree

_HELD_OUT = re.compile(r"(?i)h[oe]ld[-_ ]?out")
_MISTAKES = ("SyntaxError", "IndentationError", "TabError", "NameError", "UnboundLocalError", "FixtureLookupError")


async def tests_left_in(run: JobRun, tree: Tree, since: str) -> tuple[dict[str, bytes], dict[str, str]]:
    """The test files written since a commit, and apart from them the held-out ones, which never reach the mirror.

    All else that a test writer touched is dropped.
    """
    held, existing = {}, await run.mirror.files(run.state.base)
    for path in await tree.paths():
        if path not in existing and _is_held_out(run, path) and tree.locate(path).is_file():
            text = tree.locate(path).read_text(encoding="utf-8", errors="replace")
            held[path] = await fit_to_keep(text, run.mirror.git, run.state.base)
            (tree.path / path).unlink()
    remarks = await taking.take(run, tree, "Tests")
    about_tests = [remark for remark in remarks if any(role_of(path) == "test" for path in remark.paths)]
    taking.record(run, about_tests)
    taking.stop_on_fault(about_tests)
    commit = tree.commit
    changes = await run.mirror.changes(since, commit)
    files = [change.path for change in changes if change.new and change.new.mode.startswith("100")]
    return await run.mirror.read_many(commit, [path for path in files if role_of(path) == "test"]), held


def _is_held_out(run: JobRun, path: str) -> bool:
    """The prompt asks for "tdr_holdout" in the name. A looser spelling counts too, unless it is the task's subject."""
    named = "tdr_holdout" in path or (_HELD_OUT.search(path) and not _HELD_OUT.search(run.task.title))
    return path in run.holdout or bool(named and run.flow == Flow.ADVANCED and role_of(path) == "test")


async def tests_added_in(run: JobRun, tree: Tree) -> dict[str, bytes]:
    """New files only: a rewritten one is kept beside the file that it would replace."""
    files, _ = await tests_left_in(run, tree, run.state.head)
    taken = set(await run.mirror.files(run.state.head))
    fresh = {path: content for path, content in files.items() if path not in taken}
    return fresh | {_unused(path, taken | set(fresh)): files[path] for path in runnable(files) if path in taken}


async def new_test_path(run: JobRun, name: str = "") -> str:
    """Where a new test file goes. With no `name`, it is named for the task."""
    files = await run.mirror.files(run.state.head)
    name = name or "_".join(re.findall(r"[a-z0-9]+", run.task.title.lower())[:4]) or "acceptance"
    node = "package.json" in files and not any(path.endswith(".py") for path in files)
    return _unused(f"test/{name}.test.js" if node else f"tests/test_{name}.py", set(files))


def _unused(path: str, taken: set[str]) -> str:
    name = PurePosixPath(path).name
    stem = re.split(r"\.|_test\.", name)[0]
    numbered = (f"{path.removesuffix(name)}{stem}_{number}{name.removeprefix(stem)}" for number in range(2, 1000))
    return next(option for option in (path, *numbered) if option not in taken)


async def run_files(run: JobRun, commit: str, files: Mapping[str, bytes | str], names: tuple[str, ...] = ()) -> TestRun:
    """Run these tests on a private tree of the commit."""
    texts = {path: text if isinstance(text, str) else text.decode(errors="replace") for path, text in files.items()}
    return await run_tests(commit, await run.policy(), run.workspace, files=texts, select=(*names, *runnable(files)))


def failures(result: TestRun) -> dict[str, TestResult]:
    return {name: result.tests[name] for name in sorted(result.failed())} | dict(result.errors)


def raised_in_source(case: TestResult) -> bool:
    place = re.search(r"\(([^()]+?)(?::|, line )\d+\)$", case.message)
    return bool(place and role_of(place[1]) == "source" and not place[1].startswith(("/", "<")))


def is_mistake(case: TestResult) -> bool:
    """Whether a test fails because of how it is written. The same error in the code under test is a real fault."""
    own = case.exception in _MISTAKES and not raised_in_source(case)
    return own or bool(re.search(r"fixture '\w+' not found", case.message))


def describe(cases: Mapping[str, TestResult]) -> str:
    return "\n".join(f"- {name}: {clip(case.message, 800)}" for name, case in list(cases.items())[:10])
