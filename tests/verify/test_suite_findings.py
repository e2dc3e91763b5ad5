"""What the suite layer makes of runs that are given."""

from types import SimpleNamespace

import pytest

from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.results import Cause, TestResult, TestRun, file_of
from tdr.verify import Policy
from tdr.verify.base_version import BaseVersion
from tdr.verify.flakes import Flakiness
from tdr.verify.suite_findings import SuiteResults

FILE = "tests/test_a.py"
TEST = f"{FILE}::test_a"


def run(outcome, cause=Cause.OTHER):
    tests = {TEST: TestResult(outcome, file_of(TEST), "boom", cause=cause)} if outcome else {}
    return TestRun(command="", tests=tests)


def results(base, candidate, as_written=None, unprotect=(), **policy):
    files = [FileDiff(FILE, "test", b"old", b"new")]
    return SuiteResults(
        change=Change(mirror=SimpleNamespace(root="."), base="a", candidate="b", files=files, unprotect=unprotect),
        policy=Policy(**policy),
        base=base,
        candidate=candidate,
        base_version=BaseVersion(as_written or run(None), whole=bool(as_written)),
    )


def found(judged, flakiness=None):
    return [(finding.kind, finding.approvable) for finding in judged.findings(flakiness or {})]


@pytest.mark.parametrize(
    ("before", "after", "findings"),
    [
        ("passed", "passed", []),
        ("passed", "failed", [("lost_test", False)]),
        ("passed", "skipped", [("lost_test", True)]),
        ("passed", None, [("lost_test", True)]),
        ("failed", "failed", []),
        ("skipped", "failed", [("failing_test", False)]),
        (None, "error", [("failing_test", False)]),
        (None, "skipped", []),
    ],
)
def test_each_way_that_an_outcome_can_change(before, after, findings):
    assert found(results(run(before), run(after))) == findings


def test_an_unprotected_test_may_go_but_may_not_fail():
    assert found(results(run("passed"), run(None), unprotect=(FILE,))) == []
    assert found(results(run("passed"), run("failed"), unprotect=(FILE,))) == [("lost_test", False)]


@pytest.mark.parametrize("after", ["failed", "skipped", None])
def test_a_required_test_has_no_excuse(after):
    assert found(results(run("failed"), run(after), required=(TEST,))) == [("required_test", False)]


def test_a_test_that_passes_only_as_rewritten_needs_approval():
    assert found(results(run("passed"), run("passed"), as_written=run("failed"))) == [("rewritten_test", True)]
    assert found(results(run("failed"), run("passed"), as_written=run("failed"))) == [("mended_by_test_edit", True)]


def test_only_old_flakiness_is_excused():
    judged = results(run("passed"), run("failed"))
    assert found(judged, {TEST: Flakiness.OLD}) == []
    assert judged.excused({TEST: Flakiness.OLD}) == [(TEST, "is flaky on the base too", "boom")]
    assert found(judged, {TEST: Flakiness.NEW}) == [("lost_test", False)]


def test_a_missing_module_is_told_by_the_results_field():
    assert found(results(run(None), run("error", Cause.MISSING_MODULE))) == [("missing_module", False)]


@pytest.mark.parametrize(
    ("path", "is_due"),
    [("tests/add_tests.py", True), ("test/add.tests.js", True), ("tests/helpers.py", False), ("conftest.py", False)],
)
def test_a_frozen_file_of_tests_that_the_runner_passes_over_has_not_passed(path, is_due):
    judged = results(run("passed"), run("passed"), required=(path,), frozen={path: "blob"})
    assert found(judged) == ([("required_test", False)] if is_due else [])
