"""What differs between two runs."""

from hypothesis import given, seed
from hypothesis import strategies as st

from tdr.languages.results import TestResult, TestRun
from tdr.verify.comparison import Comparison, compare_runs, lost_tests


def run(outcomes, errors=()):
    tests = {test: TestResult(outcome) for test, outcome in outcomes.items()}
    return TestRun(command="", tests=tests, errors=dict.fromkeys(errors, TestResult("error")))


def passing(*tests):
    return run(dict.fromkeys(tests, "passed"))


def test_only_new_parameters_make_up_for_a_missing_test_and_brackets_in_a_path_are_none():
    before = passing("app/[id]/a.test.js::one", "test_a.py::test_a[1]")
    after = passing("app/[id]/a.test.js::two", "test_a.py::test_a[2]")
    assert lost_tests(before, after) == {"app/[id]/a.test.js::one"}


def test_a_new_case_makes_up_for_one_that_is_gone_but_not_for_two_or_for_one_that_fails():
    assert lost_tests(passing("f::a[1]", "f::a[2]"), passing("f::a[3]")) == {"f::a[2]"}
    assert lost_tests(passing("f::a[1]"), run({"f::a[1]": "failed", "f::a[2]": "passed"})) == {"f::a[1]"}


def test_each_kind_of_difference():
    before = {"broken": "passed", "gone": "passed", "off": "passed", "on": "skipped", "red": "failed", "fixed": "error"}
    after = {"broken": "failed", "off": "skipped", "on": "failed", "red": "error", "fixed": "passed", "new": "failed"}
    assert compare_runs(run(before, ["a", "b"]), run(after, ["b", "c"])) == Comparison(
        lost={"broken", "gone", "off"},
        newly_failing={"on", "new"},
        still_failing={"red"},
        mended={"fixed"},
        new_errors={"c"},
        old_errors={"b"},
    )


def test_a_renamed_failure_excuses_only_one_new_case():
    found = compare_runs(run({"f::a[1]": "failed"}), run({"f::a[2]": "failed", "f::a[3]": "failed"}))
    assert (found.still_failing, found.newly_failing) == ({"f::a[2]"}, {"f::a[3]"})


IDS = st.sampled_from(["f::a", "f::b", "f::c[1]", "f::c[2]", "f::c[3]", "g::c[1]"])
RUNS = st.dictionaries(IDS, st.sampled_from(["passed", "failed", "error", "skipped"])).map(run)


@seed(1)
@given(RUNS, RUNS)
def test_every_failure_is_accounted_for_once_and_no_pass_vanishes(before, after):
    found = compare_runs(before, after)
    groups = [found.lost & after.failed(), found.newly_failing, found.still_failing]
    assert sorted(test for group in groups for test in group) == sorted(after.failed())
    assert len(found.still_failing) <= len(before.failed())
    assert len(after.passed()) + len(found.lost) >= len(before.passed())


@seed(1)
@given(RUNS)
def test_a_run_does_not_differ_from_itself(same):
    found = compare_runs(same, same)
    assert not (found.lost or found.newly_failing or found.mended)
