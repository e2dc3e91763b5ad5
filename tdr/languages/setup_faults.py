"""Test runs that show a fault of the set-up, and not of a change. Each function gives the fault with its cure."""

from collections.abc import Collection

from tdr.languages.environments.environment import Environment
from tdr.languages.results import Cause, TestRun, names
from tdr.settings import SETTINGS_FILES
from tdr.text import one_line

_MEND_THE_SETTINGS = f'Mend that, or set "setup", "carry", "python" or "test" in {SETTINGS_FILES}.'
_RAISE_THE_LIMIT = f'Raise that under "limits" in {SETTINGS_FILES}. If the tests wait for the network, allow it.'


def unusable_base(run: TestRun, excused: Collection[str] = ()) -> str:
    """Why nothing can be compared with the base's run; empty if it is sound.

    The `excused` paths need not be collectable. Nor need a file that only waits for a name to be written.
    """
    if run.broken:
        advice = _RAISE_THE_LIMIT if run.cause is Cause.LIMIT else _MEND_THE_SETTINGS
        return f"The base's tests cannot be run: {run.broken}. {advice}"
    for path, error in run.errors.items():
        waits_for_code = error.cause is Cause.MISSING_NAME and run.tests
        if not waits_for_code and not any(names(name, path) for name in excused):
            fault = f"{path} cannot be collected on the base commit: {one_line(error.message, 400)}."
            return f"{fault} {_MEND_THE_SETTINGS}"
    return ""


def uninstalled_package(run: TestRun, environment: Environment) -> str:
    """Which test fails for want of a package that the project declares; empty if none does."""
    failures = {test: run.tests[test] for test in sorted(run.failed())} | dict(run.errors)
    for test, case in failures.items():
        package = environment.explains(case.message)
        if package:
            return (
                f"{test} needs {package}, which the project declares and the tests' environment lacks: "
                f'{one_line(case.message, 300)}. Install it with "setup", or name an interpreter that has it with '
                f'"python", in {SETTINGS_FILES}.'
            )
    return ""
