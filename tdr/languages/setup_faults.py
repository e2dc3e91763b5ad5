"""Test runs that show a fault of the set-up, and not of a change.

Each function gives the fault and its cure on one line. Any further lines are the end of the run's output.
"""

from collections.abc import Collection

from tdr.languages.environments.environment import Environment
from tdr.languages.results import Cause, TestRun, names
from tdr.redaction import redact
from tdr.settings import SETTINGS_FILES
from tdr.text import one_line, plain

_MEND_THE_SETTINGS = f'Mend that, or set "setup", "carry", "python" or "test" in {SETTINGS_FILES}.'
_RAISE_THE_LIMIT = f'Raise that under "limits" in {SETTINGS_FILES}. If the tests wait for the network, allow it.'
_CURES = {  # by what other programs print, in lower case. The first that fits is given
    ("connection refused", "econnrefused", "could not connect to server"): (
        f'If the tests need a server, such as a database, start it with "services" in {SETTINGS_FILES}.'
    ),
    ("name resolution", "name or service not known", "getaddrinfo", "network is unreachable"): (
        'The tests have no network. Allow it with --network, or with "network": true in the task.'
    ),
    ("environment variable", "os.environ", "<frozen os>", "process.env"): (
        f'The tests do not get your shell\'s variables. Give them those that they need with "env" in {SETTINGS_FILES}.'
    ),
    ("command not found",): f'Install that program, or have "setup" in {SETTINGS_FILES} do so.',
    ("no such file", "enoent"): (
        f'The tests get only the files that git tracks. In {SETTINGS_FILES}, "carry" gives them an ignored file, '
        'and "setup" can build one.'
    ),
}
_LINES_OF_OUTPUT = 20
_LONGEST_LINE = 300


def unusable_base(run: TestRun, excused: Collection[str] = ()) -> str:
    """Why nothing can be compared with the base's run; empty if it is sound.

    The `excused` paths need not be collectable. Nor need a file that only waits for a name to be written, or
    that is no part of the suite.
    """
    if run.broken:
        advice = _RAISE_THE_LIMIT if run.cause is Cause.LIMIT else _cure(run.broken + _end_of_output(run))
        return f"The base's tests cannot be run: {run.broken}. {advice}{_end_of_output(run)}"
    for path, error in run.errors.items():
        is_harmless = error.cause in (Cause.MISSING_NAME, Cause.STRAY) and run.tests
        if not is_harmless and not any(names(name, path) for name in excused):
            fault = f"{path} cannot be collected on the base commit: {one_line(error.message, 400)}."
            return f"{fault} {_cure(error.message)}{_end_of_output(run)}"
    return ""


def nothing_passes(run: TestRun) -> str:
    """For a run in which tests fail, and none passes."""
    test = min(run.failed())
    message = run.tests[test].message
    fault = f"No test passes here, so none can judge the change. {test} fails: {one_line(message, 300)}."
    return f"{fault} {_cure(message + _end_of_output(run))}{_end_of_output(run)}"


def uninstalled_package(run: TestRun, environment: Environment) -> str:
    """Which test fails for want of a package that the project declares; empty if none does."""
    failures = {test: run.tests[test] for test in sorted(run.failed())} | dict(run.errors)
    for test, case in failures.items():
        package = environment.explains(case.message)
        if package and case.cause is not Cause.STRAY:
            return (
                f"{test} needs {package}, which the project declares and the tests' environment lacks: "
                f'{one_line(case.message, 300)}. Install it with "setup", or name an interpreter that has it with '
                f'"python", in {SETTINGS_FILES}.'
            )
    return ""


def _cure(error: str) -> str:
    error = error.lower()
    for signs, cure in _CURES.items():
        if any(sign in error for sign in signs):
            return cure
    return _MEND_THE_SETTINGS


def _end_of_output(run: TestRun) -> str:
    """Its last lines, each after a line break."""
    lines = [line for line in redact(plain(run.output)).split("\n") if line.strip()]
    return "".join(f"\n{line[:_LONGEST_LINE]}" for line in lines[-_LINES_OF_OUTPUT:])
