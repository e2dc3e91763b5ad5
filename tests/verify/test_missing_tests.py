"""Which tests of one run are missing from another."""

from tdr.languages.results import TestResult, TestRun
from tdr.verify.layers import suite


def test_only_new_parameters_make_up_for_a_missing_test_and_brackets_in_a_path_are_none():
    def run(*tests):
        return TestRun(command="", tests=dict.fromkeys(tests, TestResult("passed")))

    before = run("app/[id]/a.test.js::one", "test_a.py::test_a[1]")
    assert suite.missing(before, run("app/[id]/a.test.js::two", "test_a.py::test_a[2]")) == {"app/[id]/a.test.js::one"}
