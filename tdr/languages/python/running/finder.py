"""Whether pytest runs a repository's tests, and with which options."""

import shlex
from collections.abc import Iterable
from dataclasses import replace

from tdr.errors import InputError
from tdr.languages.parts.runner import Listing, RunnerFinder
from tdr.languages.paths import is_test_code
from tdr.languages.python.project_command import Command, Step, find_command, find_commands, read_setting
from tdr.languages.python.project_command.options import sort_arguments, without_reports
from tdr.languages.python.project_command.programs import builds_environments
from tdr.languages.python.project_command.steps import ROOT, Scope
from tdr.languages.python.running import django
from tdr.languages.python.running.launchers import launcher_of
from tdr.languages.python.running.markers import MARKERS
from tdr.languages.python.running.options import for_a_workspace, in_place_of_the_probe
from tdr.languages.python.running.runner import PytestRunner
from tdr.languages.results import Cause

_PYTEST_CALLS = ("pytest ", "python -m pytest ", "python3 -m pytest ")
_MANAGE_PY = Step("unittest", ("python", "manage.py", "test", "--noinput"))


class PythonRunnerFinder(RunnerFinder):
    @property
    def markers(self) -> tuple[str, ...]:
        return MARKERS

    def find(self, listing: Listing) -> PytestRunner | None:
        """For a repository with Python tests, or with no tests at all."""
        tests = [path for path in listing.paths if is_test_code(path)]
        if tests and not any(path.endswith(".py") for path in tests):
            return None
        own = find_command(listing.paths, listing.markers, listing.settings.env)
        call = _main_call(own, listing)
        options = _from_root(sort_arguments(call.arguments).setup)
        if call not in own.steps and not options:
            options = for_a_workspace(listing)
        return replace(_runner(call, options, own, listing), places=_places_of_tests(own, listing))

    def for_command(self, command: str, listing: Listing) -> PytestRunner | None:
        """None if it prepares something first, chooses its interpreter, or has a report and several programs."""
        own = read_setting(command, listing.paths, listing.markers, listing.settings.env)
        programs = [step for step in own.steps if step.kind != "linter"]
        if not programs or any(map(_chooses_the_interpreter, command.split())):
            return None
        first, others = programs[0], list(own.steps)
        others.remove(first)
        is_launched = bool(launcher_of(first, listing.markers))
        has_own_report = "{report}" in command and (others or is_launched)
        if has_own_report or not (is_launched or _runs_tests_at_the_root(first)):
            _require_closed_quotes(command)
            return None
        if first.kind != "pytest":
            return _runner(first, (), own, listing)
        return _runner(first, _from_root(without_reports(first.arguments)), replace(own, steps=tuple(others)), listing)

    def cause_of(self, message: str) -> Cause:
        if "No module named" in message:
            return Cause.MISSING_MODULE
        # The message ends with the module's file, which is relative only if it is in the tree.
        in_the_tree = "(/" not in message and "unknown loc" not in message
        if "cannot import name" in message and in_the_tree:
            return Cause.MISSING_NAME
        return Cause.OTHER


def _main_call(own: Command, listing: Listing) -> Step:
    """The step whose place the main run takes."""
    steps = list(own.steps)
    if any(map(builds_environments, steps)):  # the project's other commands may show what such a tool runs
        commands = find_commands(listing.paths, listing.markers, listing.settings.env)
        steps += [step for command in commands for step in command.steps]
    for step in steps:
        if _runs_tests_at_the_root(step) or launcher_of(step, listing.markers):
            return step
    if "manage.py" in listing.markers:
        return _MANAGE_PY
    return django.usual_call(listing) or Step("pytest", ())


def _runner(call: Step, options: tuple[str, ...], own: Command, listing: Listing) -> PytestRunner:
    launcher = launcher_of(call, listing.markers)
    settings = django.settings_module(listing, call)
    names_settings = settings or django.pytest_is_told(listing) or django.DJANGO_SETTINGS in dict(call.variables)
    has_plugin = django.has_pytest_plugin(listing)
    if has_plugin and (names_settings or call is _MANAGE_PY):
        launcher = ()
    return PytestRunner(
        options, settings, call.variables, launcher=launcher, own=own, to_find=in_place_of_the_probe(listing)
    )


def _places_of_tests(own: Command, listing: Listing) -> tuple[str, ...]:
    """None unless all that the command tests with is pytest, and each call names its files and folders."""
    scope = Scope(listing.paths, listing.markers)
    places: list[str] = []
    for step in own.steps:
        if step.kind in ("install", "linter"):
            continue
        paths = sort_arguments(step.arguments).paths
        if step.kind != "pytest" or step.folder != "." or not paths or not all(map(scope.has, paths)):
            return ()
        places += map(scope.locate, paths)
    return tuple(places)


def _runs_tests_at_the_root(step: Step) -> bool:
    return step.kind in ("pytest", "unittest") and step.folder == "."


def _chooses_the_interpreter(word: str) -> bool:
    if word.startswith("/"):
        return "/python" in word
    return word.startswith(("python3.", "pypy")) or word.partition("=")[0] in ("--python", "--with")


def _from_root(arguments: Iterable[str]) -> tuple[str, ...]:
    return tuple(word.replace(ROOT, ".") for word in arguments)


def _require_closed_quotes(command: str) -> None:
    if not command.startswith(_PYTEST_CALLS):
        return
    try:
        shlex.split(command)
    except ValueError:
        fault = f'The "test" setting has a quote that is never closed: {command}. Mend it in tdr.json.'
        raise InputError(fault) from None
