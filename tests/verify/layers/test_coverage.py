"""The rule of coverage, on runs that are made up."""

import pytest

from tdr.findings import Mender
from tdr.languages.results import LineCoverage
from tdr.languages.results import TestResult as Result
from tdr.languages.results import TestRun as Run
from tdr.verify.layers.coverage import judge_coverage
from tdr.verify.policy import Policy
from tests.support.new_files import new_file


def report_of(path, text, ran, missed=(), outcome="passed", tier=2):
    file = new_file(path, text)
    coverage = LineCoverage(frozenset(ran), frozenset(missed), dict.fromkeys(ran, ("a test",)))
    run = Run(command="", tests={"a test": Result(outcome)}, coverage={path: coverage})
    return judge_coverage({path: file.language.coverage.changed_statements(file, run)}, run, Policy(tier=tier), [])


@pytest.mark.parametrize(("tier", "kinds"), [(2, []), (3, ["low_coverage"])])
def test_one_line_may_be_missed_below_tier_3(tier, kinds):
    report = report_of("a.py", "def f(a):\n    if a:\n        return 1\n", ran=[1, 2], missed=[3], tier=tier)
    assert [finding.kind for finding in report.findings] == kinds
    assert report.details.uncovered == {"a.py": [3]}


@pytest.mark.parametrize(
    ("path", "text"), [("a.py", "def f():\n    return 1\n"), ("a.js", "function f() {\n  return 1;\n}\n")]
)
def test_defining_a_function_is_not_running_it(path, text):
    [finding] = report_of(path, text, ran=[1], missed=[2]).findings
    assert (finding.kind, finding.mender) == ("changed_code_never_called", Mender.REVIEWER)


def test_a_line_that_only_a_skipped_test_reaches_is_not_covered():
    assert report_of("a.py", "a = 1\n", ran=[1], outcome="skipped").details.uncovered == {"a.py": [1]}


def test_code_that_is_not_meant_to_run_is_left_out_and_a_new_pragma_is_not_obeyed():
    text = """
        if TYPE_CHECKING:
            import a
        def f():
            raise NotImplementedError
        def g():  # pragma: no cover
            return 1
    """
    assert report_of("a.py", text, ran=[1, 3, 5], missed=[2, 4, 6]).details.uncovered == {"a.py": [6]}
    own_error = "def f():\n    raise errors.NotImplementedError()\n"
    assert report_of("a.py", own_error, ran=[1], missed=[2]).details.uncovered == {"a.py": [2]}


@pytest.mark.parametrize(("joint", "uncovered"), [("and", {}), ("or", {"a.py": [2]})])
def test_a_main_guard_may_have_a_further_condition(joint, uncovered):
    text = f"if __name__ == '__main__' {joint} a:\n    main()\nb = 1\n"
    assert report_of("a.py", text, ran=[1, 3], missed=[2]).details.uncovered == uncovered


def test_an_ellipsis_needs_no_test():
    assert not report_of("a.py", "if a:\n    ...\n", ran=[1], missed=[2]).details.uncovered
