"""What differs between two runs of a suite. Nothing here runs anything.

A test's id may hold its parameters, which can change from one commit to the next. So a case that is gone and a new
case of the same test are taken for one, renamed.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from tdr.languages.results import TestRun, family


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Tests by id, and files that cannot be collected by path."""

    lost: set[str]  # passed before, and now fail, are skipped or are gone
    newly_failing: set[str]  # fail, and were skipped or not there before
    still_failing: set[str]
    mended: set[str]  # failed before, and pass
    new_errors: set[str]
    old_errors: set[str]


def compare_runs(before: TestRun, after: TestRun) -> Comparison:
    failed_before, failing = before.failed(), after.failed()
    renamed = _matched(failing - before.tests.keys(), failed_before - after.tests.keys())
    still_failing = (failed_before & failing) | renamed
    return Comparison(
        lost=lost_tests(before, after),
        newly_failing=failing - still_failing - before.passed(),
        still_failing=still_failing,
        mended=failed_before & after.passed(),
        new_errors=after.errors.keys() - before.errors.keys(),
        old_errors=after.errors.keys() & before.errors.keys(),
    )


def lost_tests(before: TestRun, after: TestRun) -> set[str]:
    """Tests that passed before and do not after. A parameter's id may change, as long as no fewer cases pass."""
    no_longer_passing = before.passed() - after.passed()
    new_cases = [test for test in after.passed() - before.tests.keys() if family(test) != test]
    return no_longer_passing - _matched(no_longer_passing - after.tests.keys(), new_cases)


def _matched(tests: Iterable[str], partners: Iterable[str]) -> set[str]:
    """Those of the tests that can each be paired with another of the partners, of the same family."""
    free = Counter(map(family, partners))
    matched = set()
    for test in sorted(tests):
        if free[family(test)]:
            free[family(test)] -= 1
            matched.add(test)
    return matched
