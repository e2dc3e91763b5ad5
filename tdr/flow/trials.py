"""Running tests that are not yet trusted, and telling a fault of the code from a mistake in the test."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tdr.encoding import decode, encode
from tdr.flow.paths_of_tests import runnable
from tdr.flow.policy import policy_for
from tdr.flow.run import JobRun
from tdr.languages.defined_tests import defined_tests
from tdr.languages.failed_tests import cannot_load, does_not_compile, functions_defined, is_mistake, may_be_a_slip
from tdr.languages.paths import is_test_module
from tdr.languages.results import TestResult, TestRun, file_of
from tdr.task import Kind
from tdr.text import clip
from tdr.verify import run_tests

_MOST_DESCRIBED = 10
_NAME = re.compile(r"[\w$]+")
_NOT_COLLECTED = (
    "The project's test command does not run {}. Put tests where it finds them, or add them to a file that it runs. "
    "If it could find no file of held-out tests, leave those out."
)


class Trial(NamedTuple):
    """What is wrong with how acceptance tests behave before the change. Both are empty if nothing is."""

    fault: str
    slips: str = ""  # what only their writer can tell from code that is yet to be written


async def run_files(run: JobRun, commit: str, files: Mapping[str, bytes | str], names: Sequence[str] = ()) -> TestRun:
    """Run these files, and the tests of these names, on a private tree of the commit."""
    select = (*names, *runnable(files))
    result = await run_tests(commit, await policy_for(run), run.workspace, files=_texts(files), select=select)
    own = {*files, *map(file_of, names)}
    if own.isdisjoint(result.files()):  # another file's error may be why
        return result
    errors = {path: error for path, error in result.errors.items() if path in own or not is_test_module(path)}
    return replace(result, errors=errors)


async def try_on_base(
    run: JobRun, files: Mapping[str, bytes | str], names: Sequence[str] = (), shown: Mapping[str, bytes] = {}
) -> Trial:
    """The tests may use the names in the task, in the SPEC and in the tests that the Executor is `shown` already."""
    if not files and not names:
        return Trial("No test file was written. Tests go in the project's test folder.")
    result = await run_files(run, run.work.base, files, names)
    asked = [run.task.text, run.checkpoint.spec, *run.approvals.notes, *_texts(shown).values()]
    return await asyncio.to_thread(judge_trial, result, run.kind, _texts(files), "\n".join(asked))


def judge_trial(result: TestRun, kind: Kind, files: Mapping[str, str], asked: str) -> Trial:
    """`asked` is all the text that the Executor must follow."""
    unrun = _not_collected(result, files)
    if unrun:
        return Trial(_NOT_COLLECTED.format(", ".join(unrun)))
    known = set(_NAME.findall(asked)) | functions_defined(files)
    slips = {name: case for name, case in failures(result).items() if may_be_a_slip(case, known)}
    return Trial(fault_before_change(result, kind), describe_failures(slips))


def fault_before_change(result: TestRun, kind: Kind) -> str:
    failing = failures(result)
    mistaken = {name: case for name, case in failing.items() if is_mistake(case)}
    mistaken |= {path: error for path, error in result.errors.items() if cannot_load(error)}
    if mistaken:
        listed = describe_failures(mistaken)
        return f"They fail from a mistake of their own, not because the behaviour is missing:\n{listed}"
    if failing and kind == Kind.REFACTOR:
        return f"For a refactor they must pass before the change, but these fail:\n{describe_failures(failing)}"
    if failing:
        return ""
    if not result.passed():
        return f"No test ran:\n{clip(result.broken or result.output, 1500)}"
    if kind in (Kind.FEATURE, Kind.FIX):
        return f"For a {kind} at least one must fail before the change, but they all pass already."
    return ""


def failures(result: TestRun) -> dict[str, TestResult]:
    """The tests that failed, and the files that could not be loaded."""
    failed = {name: result.tests[name] for name in sorted(result.failed())}
    return failed | dict(result.errors)


def badly_written(result: TestRun) -> dict[str, TestResult]:
    """Of the failures in a run on finished code, those that show no fault of it."""
    failing = failures(result)
    mistaken = {name: case for name, case in failing.items() if is_mistake(case) or does_not_compile(case)}
    return mistaken | dict(result.errors)


def describe_failures(cases: Mapping[str, TestResult]) -> str:
    lines = [f"- {name}: {clip(case.message, 800)}" for name, case in list(cases.items())[:_MOST_DESCRIBED]]
    return "\n".join(lines)


def _not_collected(result: TestRun, files: Mapping[str, str]) -> list[str]:
    """The files that define tests, and that a sound run says nothing of."""
    seen = result.files() | result.errors.keys()
    if result.broken or "" in seen or not result.errors.keys() <= files.keys():
        return []
    return [path for path in runnable(files) if path not in seen and defined_tests(path, encode(files[path]))]


def _texts(files: Mapping[str, bytes | str]) -> dict[str, str]:
    return {path: text if isinstance(text, str) else decode(text) for path, text in files.items()}
