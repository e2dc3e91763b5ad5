"""Running tests that are not yet trusted, and telling a fault of the code from a mistake in the test."""

import re
from collections.abc import Mapping, Sequence

from tdr.encoding import decode
from tdr.flow.paths_of_tests import runnable
from tdr.flow.policy import policy_for
from tdr.flow.run import JobRun
from tdr.languages.guidance import all_guidance
from tdr.languages.paths import role_of
from tdr.languages.results import TestResult, TestRun
from tdr.task import Kind
from tdr.text import clip
from tdr.verify import run_tests

_MOST_DESCRIBED = 10


async def run_files(run: JobRun, commit: str, files: Mapping[str, bytes | str], names: Sequence[str] = ()) -> TestRun:
    """Run these files, and the tests of these names, on a private tree of the commit."""
    texts = {path: text if isinstance(text, str) else decode(text) for path, text in files.items()}
    select = (*names, *runnable(files))
    return await run_tests(commit, await policy_for(run), run.workspace, files=texts, select=select)


async def fault_on_base(run: JobRun, files: Mapping[str, bytes | str], names: Sequence[str] = ()) -> str:
    """What is wrong with how these acceptance tests behave before the change, if anything."""
    if not files and not names:
        return "No test file was written. Tests go in the project's test folder."
    return fault_before_change(await run_files(run, run.work.base, files, names), run.kind)


def fault_before_change(result: TestRun, kind: Kind) -> str:
    failing = failures(result)
    mistaken = {name: case for name, case in failing.items() if is_mistake(case) or _cannot_load(name, result)}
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


def is_mistake(case: TestResult) -> bool:
    """Whether a test fails because of how it is written. The same error in the code under test is a real fault."""
    for guidance in all_guidance():
        if case.exception in guidance.mistakes and not _raised_in_source(case):
            return True
        if any(re.search(message, case.message) for message in guidance.mistake_messages):
            return True
    return False


def describe_failures(cases: Mapping[str, TestResult]) -> str:
    lines = [f"- {name}: {clip(case.message, 800)}" for name, case in list(cases.items())[:_MOST_DESCRIBED]]
    return "\n".join(lines)


def _cannot_load(file: str, result: TestRun) -> bool:
    """Whether it failed to load for another reason than that the code it tests is missing or at fault."""
    error = result.errors.get(file)
    if not error or not error.exception or _raised_in_source(error):
        return False
    return not any(error.exception in guidance.missing_code for guidance in all_guidance())


def _raised_in_source(case: TestResult) -> bool:
    return bool(case.raised_in) and role_of(case.raised_in) == "source"
