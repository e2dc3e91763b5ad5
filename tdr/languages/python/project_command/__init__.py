"""A Python project's own test command, read into steps without running anything."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, product

from tdr.languages.identify import language_name
from tdr.languages.python.project_command import justfile, makefile, named_scripts
from tdr.languages.python.project_command.calls import read_steps
from tdr.languages.python.project_command.shell import interpreter_of, is_shell_script
from tdr.languages.python.project_command.steps import ROOT, Command, Scope, Step
from tdr.languages.python.project_command.tox import find_tox
from tdr.languages.python.project_command.wrappers import is_python

__all__ = ["FILES", "Command", "Step", "find_command", "find_commands", "read_setting"]

_SCRIPTS = (
    *("scripts/test", "scripts/test.sh", "scripts/tests.sh"),
    *("script/test", "script/test.sh", "script/tests.sh"),
    *("bin/test", "bin/test.sh", "bin/tests.sh"),
    *("run_tests.sh", "run_tests.py", "run-tests.sh", "run-tests.py", "runtests.sh", "runtests.py"),
    *("scripts/run_tests.sh", "scripts/run_tests.py", "scripts/run-tests.sh", "scripts/run-tests.py"),
    *("scripts/runtests.sh", "scripts/runtests.py", "test.sh"),
    *("tests/runtests.py", "tests/run_tests.py", "test/runtests.py", "test/run_tests.py"),
)
_CALLED_SCRIPTS = [  # that such a script often starts
    "".join(parts) for parts in product(("scripts/", "script/", "bin/"), ("check", "lint", "coverage"), ("", ".sh"))
]
FILES = (*makefile.NAMES, *justfile.NAMES, *_SCRIPTS, *_CALLED_SCRIPTS, "tox.toml", "hatch.toml")  # and the manifests

_PYTHON_PROGRAM = re.compile(r"\b((python|pypy)\d*|pytest|manage\.py)\b")
_SCRIPT_RUNNERS = {"pdm": "pdm run", "poe": "poe", "hatch": "hatch run"}
# These variables tell installers and coverage what to do, and TDR does both jobs itself.
_NOT_FOR_TESTS = ("PIP_", "UV_", "POETRY_", "PDM_", "COVERAGE_", "COV_CORE_")


def find_command(paths: Collection[str], files: Mapping[str, bytes], given: Mapping[str, str] = {}) -> Command:
    """The first that the project has; one with no steps if it has none. `given` is the `env` setting."""
    return next(find_commands(paths, files, given), Command())


def find_commands(paths: Collection[str], files: Mapping[str, bytes], given: Mapping[str, str]) -> Iterator[Command]:
    """All that the project has. Those in which no step is left come last."""
    scope = Scope(paths, files, given)
    idle = []
    for finder in (_targets, _scripts, _named_scripts, _tox):
        for source, text in finder(scope):
            command = _read(source, text, scope)
            if command.steps:
                yield command
            else:
                idle.append(command)
    yield from idle


def read_setting(text: str, paths: Collection[str], files: Mapping[str, bytes], given: Mapping[str, str]) -> Command:
    return _read("", text, Scope(paths, files, given))


def _read(source: str, text: str, scope: Scope) -> Command:
    steps = [_with_test_variables(step, scope) for step in read_steps(text, scope)]
    steps = [step for step, _ in groupby(steps)]  # a call that is made once for each interpreter is made once here
    tox = find_tox(scope) if text == "tox" else None
    return Command(
        source=source,
        text=text,
        steps=tuple(step for step in steps if step.kind != "report"),
        packages=tox.plain_packages() if tox else (),
        all_steps=tuple(steps),
    )


def _with_test_variables(step: Step, scope: Scope) -> Step:
    """Of PATH, only the repository's own folders are kept."""
    variables = dict(step.variables)
    variables.pop("VIRTUAL_ENV", None)
    folders = [folder for folder in variables.pop("PATH", "").split(":") if folder and scope.has(folder)]
    if folders:
        variables["PATH"] = ":".join(f"{ROOT}/{scope.locate(folder)}" for folder in folders)
    kept = []
    for name, value in sorted(variables.items()):
        if not name.startswith(_NOT_FOR_TESTS) and scope.given.get(name) != value:
            kept.append((name, value))
    return replace(step, variables=tuple(kept))


# Each finder yields the files that define a test command, and how that is started.


def _targets(scope: Scope) -> Iterator[tuple[str, str]]:
    for target in ("test", "tests"):
        for path in makefile.NAMES:
            if makefile.has_target(scope.text(path), target):
                yield path, f"make {target}"
        for path in justfile.NAMES:
            if justfile.has_recipe(scope.text(path), target):
                yield path, f"just {target}"


def _scripts(scope: Scope) -> Iterator[tuple[str, str]]:
    for path in _SCRIPTS:
        if path not in scope.files:
            continue
        interpreter = interpreter_of(scope.text(path))
        if is_shell_script(path, scope):
            shell = "sh" if interpreter == "sh" else "bash"
            yield path, f"{shell} {path}"
        elif is_python(interpreter) or language_name(path, scope.files[path]) == "python":
            yield path, f"python {path}"


def _named_scripts(scope: Scope) -> Iterator[tuple[str, str]]:
    for tool, start in _SCRIPT_RUNNERS.items():
        if "test" in named_scripts.scripts_of(tool, scope):
            has_own_file = tool == "hatch" and "hatch.toml" in scope.files
            yield "hatch.toml" if has_own_file else "pyproject.toml", f"{start} test"
    if "test" in named_scripts.scripts_of("npm", scope) and any(map(_runs_python, read_steps("npm test", scope))):
        yield "package.json", "npm test"


def _tox(scope: Scope) -> Iterator[tuple[str, str]]:
    tox = find_tox(scope)
    if tox:
        yield tox.source, "tox"


def _runs_python(step: Step) -> bool:
    """A step that could not be read has its whole text as one word, so it is searched as flat text."""
    return bool(_PYTHON_PROGRAM.search(" ".join(step.words)))
