"""The base's version of the tests, run on the candidate's code, where the candidate's version could hide a break."""

import asyncio
from dataclasses import dataclass

from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.edited_tests import affects_other_tests, defines_tests, only_appends
from tdr.languages.meaning import same_meaning
from tdr.languages.paths import is_test_module
from tdr.languages.results import RunRequest, TestResult, TestRun
from tdr.verify.runs import TestRuns


@dataclass(frozen=True)
class BaseVersion:
    run: TestRun
    whole: bool = False  # every test was run
    files: tuple[str, ...] = ()  # or else these were
    commit: str = ""  # of the candidate's code and the base's tests

    def includes(self, case: TestResult) -> bool:
        """Whether a test of the base was due in that run. A runner that names no files runs them all."""
        return self.whole or (bool(self.files) and case.file in ("", *self.files))


def protected_test_edits(change: Change) -> list[FileDiff]:
    """The changed tests and their configuration, less what a person has unprotected."""
    return [file for file in change.files if file.role in ("test", "config") and not change.unprotected(file.path)]


async def run_base_version(runs: TestRuns) -> BaseVersion:
    change = runs.change
    edits, whole, files = await asyncio.to_thread(_what_to_run, change, runs.runner.suffixes)
    if not whole and not files:
        return BaseVersion(TestRun(command=""))
    commit = await change.overlay(change.candidate, change.base, edits)
    run = await runs.run(commit, RunRequest(select=() if whole else files, only_tests=True))
    return BaseVersion(run, whole, files, commit)


def _what_to_run(change: Change, suffixes: tuple[str, ...]) -> tuple[list[str], bool, tuple[str, ...]]:
    """The paths to put back, whether every test must then run, and the test files that must."""
    edits = [file for file in protected_test_edits(change) if not same_meaning(file)]
    whole = any(_reaches_other_tests(file, suffixes) for file in edits)
    old_modules = [file for file in edits if file.old is not None and is_test_module(file.path)]
    rewritten = tuple(file.path for file in old_modules if not only_appends(file))
    return [file.path for file in edits], whole, rewritten


def _reaches_other_tests(file: FileDiff, suffixes: tuple[str, ...]) -> bool:
    """A helper may be named as a file of tests is, so one in which no test is seen counts as a helper."""
    if file.role == "config":
        return True
    if file.old is not None and not (is_test_module(file.path) and defines_tests(file.path, file.old)):
        return True
    return file.path.endswith(suffixes) and affects_other_tests(file)
