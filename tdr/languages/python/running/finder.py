"""Whether pytest runs a repository's tests, and with which options."""

import ast
import shlex
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from tdr.errors import InputError
from tdr.languages.parts.runner import Listing, RunnerFinder
from tdr.languages.paths import is_test_code
from tdr.languages.python.project_command import Step, find_command, read_setting
from tdr.languages.python.project_command.options import sort_arguments, without_reports
from tdr.languages.python.project_command.steps import ROOT
from tdr.languages.python.running.markers import MARKERS, PYTEST_SETTINGS
from tdr.languages.python.running.runner import DJANGO_SETTINGS, PytestRunner
from tdr.languages.python.syntax import parse
from tdr.languages.results import Cause

_PYTEST_CALLS = ("pytest ", "python -m pytest ", "python3 -m pytest ")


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
        calls = list(filter(_runs_tests_at_the_root, own.steps))
        first = calls[0] if calls else Step("pytest", ())
        options = _from_root(sort_arguments(first.arguments).setup)
        return PytestRunner(options, _django_settings(listing, first), first.variables, own=own)

    def for_command(self, command: str, listing: Listing) -> PytestRunner | None:
        """None if it prepares something first, chooses its interpreter, or has a report and several programs."""
        own = read_setting(command, listing.paths, listing.markers, listing.settings.env)
        programs = [step for step in own.steps if step.kind != "linter"]
        if not programs or any(map(_chooses_the_interpreter, command.split())):
            return None
        first, others = programs[0], list(own.steps)
        others.remove(first)
        if not _runs_tests_at_the_root(first) or (others and "{report}" in command):
            _require_closed_quotes(command)
            return None
        django = _django_settings(listing, first)
        if first.kind == "unittest":
            return PytestRunner((), django, first.variables, own=own)
        options = _from_root(without_reports(first.arguments))
        return PytestRunner(options, django, first.variables, own=replace(own, steps=tuple(others)))

    def cause_of(self, message: str) -> Cause:
        if "No module named" in message:
            return Cause.MISSING_MODULE
        # The message ends with the module's file, which is relative only if it is in the tree.
        in_the_tree = "(/" not in message and "unknown loc" not in message
        if "cannot import name" in message and in_the_tree:
            return Cause.MISSING_NAME
        return Cause.OTHER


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


def _django_settings(listing: Listing, call: Step) -> str:
    """The module that the project's own script names, unless pytest is told of one."""
    in_a_file = any(DJANGO_SETTINGS.encode() in listing.markers.get(path, b"") for path in PYTEST_SETTINGS)
    if in_a_file or DJANGO_SETTINGS in {*listing.settings.env, *dict(call.variables)}:
        return ""
    for script in ("runtests.py", "manage.py"):
        module = parse(listing.markers.get(script, b""))
        named = _settings_modules_in(module) if module else []
        if named:
            return named[0]
    return ""


def _settings_modules_in(module: ast.Module) -> list[str]:
    """What a script gives the variable, by `environ.setdefault` or by assignment, in the order of its lines."""
    found = []
    for node in ast.walk(module):
        for key, value in _keys_and_values(node):
            if isinstance(key, ast.Constant) and key.value == DJANGO_SETTINGS:
                found.append((key.lineno, _first_choice(value)))
    return [name for _, name in sorted(found) if name]


def _keys_and_values(node: ast.AST) -> Iterable[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Call(args=parts) | ast.Tuple(elts=parts):
            return pairwise(parts)
        case ast.Assign(targets=targets, value=value):
            return [(target.slice, value) for target in targets if isinstance(target, ast.Subscript)]
    return []


def _first_choice(value: ast.expr) -> str:
    """The string itself, or `a` of `a if testing else b`. Empty if it is computed."""
    match value:
        case ast.Constant(str(text)):
            return text
        case ast.IfExp(body=first):
            return _first_choice(first)
    return ""
