"""The steps of a project's test command that the main run of pytest leaves."""

import pytest

from tdr.findings import NotApplicable, Unavailable
from tests.support.changes import PROJECT
from tests.support.changes.python_commands import CHECK, NEW_RATE, RATE, SAME_RATE, SCRIPT, TEST_RATE, make
from tests.support.layers import changed, check, messages


def own_command(tmp_path, base, change, **policy):
    return check("own_command", changed(tmp_path, PROJECT | {"rate.py": RATE} | base, change), tier=1, **policy)


def test_calls_that_the_main_run_covers_are_not_run_again(tmp_path):
    base = make(
        "uv sync", "uv run pytest -q --cov shop -n auto -m 'not slow' tests/", "python -m unittest", "coverage xml"
    )
    with pytest.raises(NotApplicable, match="run all that `make test` does"):
        own_command(tmp_path, base, SAME_RATE)


def test_a_call_in_another_folder_is_compared_by_test(tmp_path):
    tests = f"{TEST_RATE}\n\ndef test_old():\n    assert rate() == 4\n"
    report = own_command(tmp_path, {"api/rates.py": tests} | make("cd api && pytest rates.py"), NEW_RATE)
    assert ["where api/rates.py::test_rate fails" in message for message in messages(report)] == [True]
    assert "api/rates.py::test_old fails under `cd api && pytest rates.py` on the base too" in report.notes[0]


def test_a_script_that_is_rewritten_to_pass_needs_approval(tmp_path):
    report = own_command(tmp_path, SCRIPT, NEW_RATE | {"checks/rates.py": CHECK.replace("5", "6")})
    assert [finding.protected for finding in report.findings] == [("checks/rates.py",)]


def test_a_step_that_fails_on_the_base_too_is_no_pass(tmp_path):
    with pytest.raises(Unavailable, match=r"`no-such-program`, from `make test` in Makefile.*own_command"):
        own_command(tmp_path, make("pytest", "no-such-program"), SAME_RATE)


@pytest.mark.slow
def test_a_step_that_leaves_nothing_behind_does_not_have_the_suite_run_again(tmp_path):
    report = own_command(tmp_path, {"look.py": "import rate\n"} | make("python look.py", "pytest"), SAME_RATE)
    assert report.command == "python look.py"


@pytest.mark.slow
def test_a_step_before_pytest_counts_for_it(tmp_path):
    build = "import rate\n\nopen('tests/label.txt', 'w').write('[tea]' * (rate.rate() == 5))\n"
    report = own_command(tmp_path, {"build.py": build} | make("python build.py", "pytest"), NEW_RATE)
    assert ["test_label fails" in message for message in messages(report)] == [True]


@pytest.mark.slow
def test_an_approved_edit_of_the_command_is_what_runs(tmp_path):
    change = make("pytest", "python checks/moved.py") | {"checks/rates.py": None, "checks/moved.py": CHECK}
    report = own_command(tmp_path, SCRIPT, change, unprotect=("Makefile",))
    assert (report.command, report.findings) == ("python checks/moved.py", [])


UNTESTED = {"rate.py": f"{RATE}\n\ndef spare():\n    return 1\n"}
MEASURED = {"tests/test_rate.py": TEST_RATE, ".coveragerc": "[run]\ninclude = rate.py\n"}
FLOOR = MEASURED | make("coverage run -m pytest -q", "coverage report --fail-under=100")
PLUGIN = {"requirements.txt": "pytest-cov\n", "pytest.ini": "[pytest]\naddopts = --cov=rate --cov-fail-under 100\n"}
BY_VARIABLE = make("PYTEST_ADDOPTS=--cov=rate pytest") | {
    "requirements.txt": "pytest-cov\n",
    ".coveragerc": "[report]\nfail_under = 100\n",
}


@pytest.mark.parametrize(
    "base", [FLOOR, *(pytest.param(MEASURED | each, marks=pytest.mark.slow) for each in (PLUGIN, BY_VARIABLE))]
)
def test_a_change_that_sinks_the_projects_coverage_below_its_floor_is_a_fault(tmp_path, base):
    report = own_command(tmp_path, base, UNTESTED)
    assert ["100" in message and "rate.py" in message for message in messages(report)] == [True]


@pytest.mark.slow
@pytest.mark.parametrize("base", [FLOOR, FLOOR | UNTESTED])
def test_a_floor_that_holds_or_that_the_base_misses_too_is_no_fault(tmp_path, base):
    report = own_command(tmp_path, base, {"notes.md": "Notes.\n"})
    assert (report.findings, bool(report.notes)) == ([], "rate.py" in base)
