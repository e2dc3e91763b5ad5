"""The tests that fail on the base's code and pass on the candidate's, and whether they prove anything."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse

from tdr.concurrency import task_group
from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.identify import language_of
from tdr.languages.meaning import same_meaning
from tdr.languages.parts.new_tests import NewTests
from tdr.languages.paths import is_test_code, is_test_module, is_test_path, is_test_setup
from tdr.languages.results import TestRun, family, file_of, names
from tdr.verify import excuses, flakes, hangs
from tdr.verify.layers import suite
from tdr.verify.runs import TestRuns


@dataclass(frozen=True)
class TurnedGreen:
    tests: list[str]
    on_base: TestRun  # the changed tests, run on the base's code. It has no command if no test changed


async def find_turned_green(runs: TestRuns) -> TurnedGreen:
    """NotRun if the candidate's suite does not pass."""
    return await runs.shared(_find)


async def need_only_a_name(runs: TestRuns) -> list[Finding]:
    """A finding if tests turn green, but none of them because of what the new code does."""
    turned = await find_turned_green(runs)
    if not turned.tests or await _any_detects_the_change(turned, runs):
        return []
    fault = "red on the base only because a name is missing, and green whatever the new code does"
    advice = "Call the new code, with no mock in its place, and assert on its exact result"
    first = turned.tests[0]
    message = f"{', '.join(turned.tests[:3])}: {fault}. {advice}."
    return [Finding(message, "test_needs_only_a_name", path=file_of(first), subject=first)]


def reader_of(test: str) -> NewTests | None:
    language = language_of(file_of(test))
    return language.new_tests if language else None


async def _any_detects_the_change(turned: TurnedGreen, runs: TestRuns) -> bool:
    """A test that no language can read has the benefit of the doubt."""
    by_reader: dict[NewTests, list[str]] = {}
    for test in turned.tests:
        reader = reader_of(test)
        if not reader:
            return True
        by_reader.setdefault(reader, []).append(test)
    on_base = turned.on_base if turned.on_base.command else await runs.base_run()
    for reader, tests in by_reader.items():
        if await reader.any_detects_the_change(tests, on_base, runs.change, runs):
            return True
    return False


async def _find(runs: TestRuns) -> TurnedGreen:
    async with task_group() as group:
        group.create_task(suite.require_green(runs))
        on_base = await _run_changed_tests_on_base(runs)
    candidate = await runs.candidate_run()
    base = await excuses.confirmed_red(runs, candidate.passed() - on_base.tests.keys())
    edited = {file.path for file in runs.change.files}
    unmeasured = hangs.cut_short(base) - on_base.tests.keys()
    turned, by_chance = [], []
    for test in _were_red(base, on_base, candidate, runs.change):
        is_untouched = test in base.tests and candidate.tests[test].file not in edited
        if test in unmeasured or (is_untouched and not any(names(name, test) for name in runs.policy.required)):
            by_chance.append(test)
        else:
            turned.append(test)
    if by_chance and not turned:
        turned = await _never_fail_now(by_chance, unmeasured, runs)
    return TurnedGreen(turned, on_base)


async def _run_changed_tests_on_base(runs: TestRuns) -> TestRun:
    change = runs.change
    tests = [file for file in change.files if is_test_path(file.path)]
    edits = await asyncio.to_thread(list, filterfalse(same_meaning, tests))
    inline = await asyncio.to_thread(_old_code_with_new_inline_tests, change.files)
    if not edits and not inline:
        return TestRun(command="")
    commit = await change.overlay(change.base, change.candidate, [file.path for file in tests])
    select = _files_to_run(edits)
    if inline:
        commit, select = await change.mirror.amend(commit, inline, "A trial"), ()
    return await hangs.run_without_hanging(runs, commit, select)


def _old_code_with_new_inline_tests(files: Sequence[FileDiff]) -> dict[str, str]:
    """By path: the source files whose own tests have changed, with the base's code."""
    texts: dict[str, str] = {}
    for language in {file.language for file in files}:
        if language and language.inline_tests:
            sources = [file for file in files if file.language is language and file.role == "source"]
            texts |= language.inline_tests.on_old_code(sources)
    return texts


def _files_to_run(edits: Sequence[FileDiff]) -> tuple[str, ...]:
    """None, which means the whole suite, where tests in other files may use what was edited."""
    others = [file for file in edits if not is_test_setup(file.path)]
    edits_a_helper = any(file.old is not None and not is_test_module(file.path) for file in others)
    code = tuple(file.path for file in others if file.new and is_test_code(file.path))
    if edits_a_helper or not any(map(is_test_module, code)):
        return ()
    return code


def _were_red(base: TestRun, on_base: TestRun, candidate: TestRun, change: Change) -> list[str]:
    """The tests that pass now and did not on the base's code, less those whose parameters only have another id."""
    passed_in_base, passed_on_base = base.passed(), on_base.passed()
    gone = Counter(map(family, (passed_in_base | passed_on_base) - candidate.tests.keys()))
    failed_on_base = on_base.failed()
    red = []
    for test in sorted(candidate.passed() - passed_on_base):
        path = candidate.tests[test].file
        was_tried = test in on_base.tests or path in on_base.errors
        is_red_as_rewritten = test in failed_on_base or (was_tried and change.unprotected(path))
        if test in passed_in_base and not is_red_as_rewritten:
            continue
        if test not in base.tests and test not in on_base.tests and gone[family(test)]:
            gone[family(test)] -= 1
        else:
            red.append(test)
    return red


async def _never_fail_now(tests: Sequence[str], cut_short: set[str], runs: TestRuns) -> list[str]:
    """A flaky test may have failed on the base by chance. It counts if it no longer fails at all.

    One that was cut short there counts only if it hangs.
    """
    slow = await hangs.only_slow(runs, runs.change.base, cut_short.intersection(tests))
    tests = [test for test in tests if test not in slow]
    seen = await flakes.sample(runs, runs.change.candidate, tests[: flakes.MAX_TESTS], flakes.TRIES)
    return [test for test, passes in seen.items() if passes == {True}]
