"""The rules for tests that a model has written."""

import asyncio

import pytest

from tdr.flow.paths_of_tests import runnable, unused
from tdr.flow.trials import failures, fault_before_change, judge_trial
from tdr.languages import results
from tdr.languages.shared.mutation.trials import NOT_COMPILED
from tdr.task import Kind
from tdr.verify import Policy, run_tests
from tests.support.repos import commit


def ran(outcome="failed", *, loading=False, **failure):
    cases = {"tests/test_a.py": results.TestResult(outcome, **failure)}
    return results.TestRun(command="", errors=cases) if loading else results.TestRun(command="", tests=cases)


@pytest.mark.parametrize(
    ("result", "kind", "fault"),
    [
        (ran(exception="AssertionError"), Kind.FEATURE, ""),
        (ran(exception="ImportError", loading=True), Kind.FEATURE, ""),
        (ran(exception="NameError", raised_in="calc.py"), Kind.FIX, ""),
        (ran("passed"), Kind.REFACTOR, ""),
        (ran(exception="NameError", raised_in="tests/test_a.py"), Kind.FIX, "They fail from a mistake"),
        (ran(exception="NameError", message="x (calc.py:3)"), Kind.FIX, "They fail from a mistake"),
        (ran(message="fixture 'db' not found"), Kind.FIX, "They fail from a mistake"),
        (ran(exception="KeyError", loading=True), Kind.FEATURE, "They fail from a mistake"),
        (ran("skipped"), Kind.FEATURE, "No test ran"),
        (ran("passed"), Kind.FEATURE, "For a feature at least one must fail"),
        (ran(), Kind.REFACTOR, "For a refactor they must pass"),
    ],
)
def test_acceptance_tests_must_fail_for_the_right_reason(result, kind, fault):
    found = fault_before_change(result, kind)
    assert found.startswith(fault) and bool(found) == bool(fault)


def failing(file, exception, message):
    error = results.TestResult("error", file, message, exception)
    return results.TestRun(command="", errors={file: error})


@pytest.mark.parametrize(
    ("file", "exception", "message", "verdict"),
    [
        ("a_test.go", NOT_COMPILED, "a_test.go:5: undefined: calc.Half", "red"),
        ("a_test.go", NOT_COMPILED, "a_test.go:5: undefined: Half\na_test.go:9: undefined: Hlaf", "slip"),
        ("a_test.go", NOT_COMPILED, "a_test.go:5: too many arguments in call to Add", "slip"),
        ("a_test.go", NOT_COMPILED, "a_test.go:5: undefined: helper", "red"),
        ("a_test.go", NOT_COMPILED, 'a_test.go:3: "fmt" imported and not used', "mistake"),
        ("tests/a.rs", NOT_COMPILED, "it does not compile: unresolved import `calc::half` [E0432]", "red"),
        ("tests/a.rs", NOT_COMPILED, "it does not compile: cannot find macro `asert_eq` in this scope", "slip"),
        ("tests/a.rs", NOT_COMPILED, "it does not compile: no method named `half` found for struct `A`", "red"),
        ("ATest.java", NOT_COMPILED, "it does not compile: cannot find symbol half, at line 5", "red"),
        ("ATest.java", NOT_COMPILED, "it does not compile: cannot find symbol assertEquals, at line 5", "slip"),
        ("ATest.java", NOT_COMPILED, "it does not compile: ';' expected, at line 5", "mistake"),
        ("a.test.js", "SyntaxError", "SyntaxError: The module './a.js' does not provide an export named 'half'", "red"),
        ("a.test.js", "SyntaxError", "SyntaxError: Unexpected token ')'", "mistake"),
        ("a.test.js", "Error", "Error: Cannot find module './half'", "red"),
        ("a.test.js", "ReferenceError", "ReferenceError: descrbe is not defined", "mistake"),
        ("a.test.ts", NOT_COMPILED, "error TS2305: Module './a' has no exported member 'half'.", "red"),
        ("a.test.ts", NOT_COMPILED, "error TS2304: Cannot find name 'expcet'.", "slip"),
        ("a.test.ts", NOT_COMPILED, "error TS1005: ',' expected.", "mistake"),
    ],
)
def test_only_a_name_that_was_asked_for_may_be_missing(file, exception, message, verdict):
    files = {file: "package a\nfunc helper() {}\n" if file.endswith(".go") else ""}
    trial = judge_trial(failing(file, exception, message), Kind.FEATURE, files, "Add Half(n), or half(n).")
    assert verdict == ("mistake" if trial.fault else "slip" if trial.slips else "red")


def test_a_file_that_the_test_command_passes_over_is_a_fault():
    tests = "test('halves', () => {});\n"
    files = {"test/a.js": tests, "test/deep/b.js": tests, "test/helper.js": "exports.one = 1;\n"}
    result = results.TestRun(command="", tests={"test/a.js::halves": results.TestResult("failed", "test/a.js")})
    assert "does not run test/deep/b.js. " in judge_trial(result, Kind.FEATURE, files, "").fault


def test_a_numbered_file_is_still_named_as_a_test():
    assert unused("a/sum_test.go", {"a/sum_test.go", "a/sum_2_test.go"}) == "a/sum_3_test.go"
    assert unused("a.test.js", {"a.test.js"}) == "a_2.test.js"
    assert unused("ATest.java", {"ATest.java"}) == "A_2Test.java"


def test_helpers_and_data_are_not_run():
    assert runnable(["tests/conftest.py", "tests/util.py", "tests/test_a.py", "tests/a.json"]) == ["tests/test_a.py"]
    assert runnable(["tests/conftest.py", "tests/check.py"]) == ["tests/check.py"]


def test_the_runner_says_in_which_file_an_error_was_raised(rig):
    tests = "import calc\n\ndef test_code():\n    calc.bad()\n\ndef test_own():\n    typo\n"
    files = {"calc.py": "def bad():\n    typo\n", "tests/test_a.py": tests}
    files |= {"broken.py": "def (\n", "tests/test_b.py": "import broken\n", "tests/test_c.py": "import helper\n"}
    head = commit(rig.repo, files | {"tests/helper.py": "def (\n"})

    async def run():
        workspace = await rig.project().workspace()
        await workspace.mirror.fetch(rig.repo, head)
        return await run_tests(head, Policy(), workspace, files={}, select=())

    found = failures(asyncio.run(run()))
    assert {name: case.raised_in for name, case in found.items() if "test_calc" not in name} == {
        "tests/test_a.py::test_code": "calc.py",
        "tests/test_a.py::test_own": "tests/test_a.py",
        "tests/test_b.py": "broken.py",
        "tests/test_c.py": "tests/helper.py",
    }
