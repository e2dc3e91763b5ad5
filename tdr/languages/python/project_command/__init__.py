"""A Python project's own test command, read into steps without running anything."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from tdr.languages.python.project_command import justfile, makefile, tables
from tdr.languages.python.project_command.programs import is_shell_script, read_text
from tdr.languages.python.project_command.steps import ROOT, Command, Scope, Step
from tdr.languages.python.project_command.tox import find_tox

__all__ = ["FILES", "Command", "Step", "find_command", "read_setting"]

_SCRIPTS = (
    *(f"{folder}/{name}" for folder in ("scripts", "script", "bin") for name in ("test", "test.sh", "tests.sh")),
    *(f"{folder}run{gap}tests{end}" for folder in ("", "scripts/") for gap in ("_", "-", "") for end in (".sh", ".py")),
    "test.sh",
)
FILES = (*makefile.NAMES, *justfile.NAMES, *_SCRIPTS, "tox.toml", "hatch.toml")  # besides the manifests

# They tell installers and coverage what to do, and TDR does both jobs itself.
_NOT_FOR_TESTS = re.compile(r"VIRTUAL_ENV|(PIP|UV|POETRY|PDM|COVERAGE|COV_CORE)_\w+")
_PLAIN_REQUIREMENT = re.compile(r"[A-Za-z][\w.-]*(\[[\w,-]+\])? *([<>=!~]=?[\w.*,<>=!~ ]+)?")


def find_command(paths: Collection[str], files: Mapping[str, bytes], given: Mapping[str, str] = {}) -> Command:
    """The first that the project has; one with no steps if it has none. `given` is the `env` setting."""
    scope = Scope(paths, files, given)
    return next((_read(source, text, scope) for source, text in _commands(scope)), Command())


def read_setting(text: str, paths: Collection[str], files: Mapping[str, bytes], given: Mapping[str, str]) -> Command:
    return _read("", text, Scope(paths, files, given))


def _read(source: str, text: str, scope: Scope) -> Command:
    steps = [_with_test_variables(step, scope) for step in read_text(text, scope)]
    tox = find_tox(scope) if text == "tox" else None
    has_own_index = tox and re.search(r"INDEX|(^|\s)(-i|--(extra-)?index)", "\n".join([*tox.packages, *tox.variables]))
    packages = filter(_PLAIN_REQUIREMENT.fullmatch, tox.packages if tox and not has_own_index else [])
    whole = tuple(_without_repeats(steps))
    return Command(source, text, tuple(step for step in whole if step.kind != "report"), tuple(packages), whole)


def _with_test_variables(step: Step, scope: Scope) -> Step:
    """Of PATH, only the repository's own folders are kept."""
    variables = {name: value for name, value in step.variables if not _NOT_FOR_TESTS.fullmatch(name)}
    folders = [folder for folder in variables.pop("PATH", "").split(":") if folder and scope.has(folder)]
    if folders:
        variables["PATH"] = ":".join(f"{ROOT}/{scope.locate(folder)}" for folder in folders)
    own = {name: value for name, value in variables.items() if scope.given.get(name) != value}
    return replace(step, variables=tuple(sorted(own.items())))


def _without_repeats(steps: list[Step]) -> Iterator[Step]:
    """A call that is made once for each interpreter is made once here."""
    return (step for before, step in zip([None, *steps], steps, strict=False) if step != before)


def _commands(scope: Scope) -> Iterator[tuple[str, str]]:
    """Each file that defines a test command, and how it is started."""
    for target in ("test", "tests"):
        for name in makefile.NAMES:
            if re.search(rf"(?m)^([\w.-]+ +)*{target}( +[\w.-]+)* *:(?!:?=)", scope.text(name)):
                yield name, f"make {target}"
        for name in justfile.NAMES:
            if justfile.has_recipe(scope.text(name), target):
                yield name, f"just {target}"
    for path in filter(scope.files.__contains__, _SCRIPTS):
        if is_shell_script(path, scope):
            yield path, f"{'sh' if re.match(r'#!.*[/ ]sh', scope.text(path)) else 'bash'} {path}"
        elif path.endswith(".py") or re.match("#!.*python", scope.text(path)):
            yield path, f"python {path}"
    for tool, start in (("pdm", "pdm run"), ("poe", "poe"), ("hatch", "hatch run")):
        if "test" in tables.scripts_of(tool, scope):
            yield "hatch.toml" if tool == "hatch" and "hatch.toml" in scope.files else "pyproject.toml", f"{start} test"
    scripts = tables.scripts_of("npm", scope)
    if "test" in scripts and any(map(_runs_python, read_text("npm test", scope))):
        yield "package.json", "npm test"
    if tox := find_tox(scope):
        yield tox.source, "tox"


def _runs_python(step: Step) -> bool:
    return bool(re.search(r"\b(python3?|pytest|manage\.py)\b", " ".join(step.words)))
