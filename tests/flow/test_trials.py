"""The rules for tests that a model has written."""

import asyncio

import pytest

from tdr.flow.paths_of_tests import new_test_path, runnable, unused
from tdr.flow.trials import failures, fault_before_change
from tdr.languages import results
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


@pytest.mark.parametrize(
    ("existing", "path"),
    [
        ([], "tests/test_add_a_flag.py"),
        (["tests/test_add_a_flag.py"], "tests/test_add_a_flag_2.py"),
        (["package.json"], "test/add_a_flag.test.js"),
        (["a.js"], "test/add_a_flag.test.js"),
        (["package.json", "tool.py", "a.test.js"], "test/add_a_flag.test.js"),
        (["install.sh", "docs/extra.js", "notes.xyz"], "tests/test_add_a_flag.py"),
        (["app.py", "tests/run.sh", "tests/fixtures/a.go"], "tests/test_add_a_flag.py"),
        (["go.mod", "tool.py", "calc/a.go", "calc/a_test.go"], "calc/add_a_flag_test.go"),
        (["Cargo.toml", "src/lib.rs"], "tests/add_a_flag.rs"),
        (["pom.xml", "src/test/java/ATest.java"], "src/test/java/add_a_flagTest.java"),
        (["a.zig", "tests/a.zig"], "tests/add_a_flag_test.zig"),
        (["package.json", "app.py"], "tests/test_add_a_flag.py"),
    ],
)
def test_a_new_file_is_named_in_the_projects_language(existing, path):
    assert new_test_path("Add a --flag", existing) == path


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
