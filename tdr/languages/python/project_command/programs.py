"""What a program that a test command starts is for: testing, linting, installing, or something else."""

from dataclasses import replace
from itertools import product

from tdr.languages.python.project_command.steps import Scope, Step

# Each of these three holds the first words of calls.
_PROVES_NOTHING = {
    *("echo", "printf", "true", ":", "open", "xdg-open"),
    *("coverage erase", "codecov", "coveralls", "diff-cover", "genbadge"),
    *("python --version", "python -V", "pytest --version"),
}
_REPORTS_COVERAGE = {f"coverage {action}" for action in ("report", "html", "xml", "json", "lcov", "combine")}
_INSTALLS = {
    *("venv", "virtualenv", "ensurepip", "pip-sync", "pre-commit", "uv sync", "uv venv", "uv lock", "uv python"),
    *map(" ".join, product(("pip", "pip3", "uv pip"), ("install", "check", "list", "freeze", "sync"))),
    *map(" ".join, product(("poetry", "pdm", "pipenv", "rye"), ("install", "sync", "lock", "check"))),
    *(f"python setup.py {action}" for action in ("build_ext", "build", "develop", "install")),
    *map(" ".join, product(("npm", "pnpm", "yarn"), ("ci", "install"))),
    *map("".join, product(("", "./"), ("script/", "scripts/", "bin/"), ("setup", "bootstrap", "install"), ("", ".sh"))),
}
_LINTERS = ("ruff", "flake8", "black", "isort", "pylint", "mypy", "pyright", "pyflakes", "pycodestyle", "pydocstyle")
_LEFTOVERS = (".coverage", "coverage.xml", "htmlcov", "_cache", "__pycache__", ".pyc", ".tox", ".egg-info")

# Arguments that do not change which tests run, or how they end.
_UNITTEST_NEUTRAL = {
    *("discover", "-s", "--start-directory"),  # the folder that follows is a place like any other
    *("--verbose", "--quiet", "--buffer", "--failfast", "--catch", "--locals"),
}
_UNITTEST_NEUTRAL_LETTERS = set("vqbfc")
_UNITTEST_PATTERNS = ("test*.py", "test_*.py")
_NOSE_NEUTRAL = ("-v", "-s", "--verbos", "--with-coverage", "--cover-")  # how such options start
_DJANGO_NEUTRAL = ("--noinput", "--no-input", "--keepdb", "--failfast", "--parallel", "--verbosity", "--buffer", "auto")


def without_python(words: list[str]) -> list[str]:
    """`python -m pytest` as `pytest`."""
    match words:
        case ["python", "-m", module, *arguments]:
            return [module, *arguments]
    return words


def builds_environments(step: Step) -> bool:
    """Whether it starts a tool that installs packages of its own before it tests, and so needs the network."""
    return step.kind == "other" and without_python(list(step.words))[0] in ("tox", "nox", "hatch")


def read_program(words: list[str], scope: Scope) -> list[Step]:
    """No step for a program that proves nothing."""
    step, call = scope.as_written(*words), without_python(words)
    beginnings = {" ".join(call[:count]) for count in (1, 2, 3)}
    if beginnings & _PROVES_NOTHING or _only_removes_leftovers(call):
        return []
    if beginnings & _REPORTS_COVERAGE:
        return [replace(step, kind="report", words=("python", "-m", *call))]
    if beginnings & _INSTALLS:
        return [replace(step, kind="install")]
    if call[0] in _LINTERS:
        return [replace(step, kind="linter", arguments=tuple(call))]
    return [_as_test_runner(step, call, scope)]


def _only_removes_leftovers(call: list[str]) -> bool:
    paths = [word for word in call[1:] if not word.startswith("-")]
    return call[0] == "rm" and all(map(_is_leftover, paths))


def _is_leftover(path: str) -> bool:
    return any(part in path for part in _LEFTOVERS)


def _as_test_runner(step: Step, call: list[str], scope: Scope) -> Step:
    """The step as it is, if it is none."""
    match call:
        case ["pytest" | "py.test", *arguments]:
            return replace(step, kind="pytest", arguments=tuple(arguments))
        case ["unittest", *arguments]:
            return _as_unittest(step, arguments, scope)
        case ["python", "manage.py" | "./manage.py", "test", *arguments] | ["./manage.py", "test", *arguments]:
            return _as_django(step, arguments, scope)
        case ["django-admin" | "django", "test", *arguments]:
            return _as_django(step, arguments, scope)
        case ["python", "setup.py", "test"] | ["python", "setup.py", "-q", "test"]:  # setuptools has dropped it
            return replace(step, kind="unittest", words=("python", "-m", "unittest"))
        case ["nosetests" | "nose", *arguments]:
            return _as_nose(step, arguments, scope)
    return step


def _as_nose(step: Step, arguments: list[str], scope: Scope) -> Step:
    """nose does not start on Python 3.10 or later. pytest takes its place, if all that it is given are places."""
    words = [word for word in arguments if not word.startswith(_NOSE_NEUTRAL)]
    places = [_place_of(word, scope) for word in words]
    if not all(places):
        return step
    return replace(step, kind="pytest", words=("python", "-m", "pytest", *places), arguments=tuple(places))


def _as_unittest(step: Step, arguments: list[str], scope: Scope) -> Step:
    """It stays a step to run as written unless all that it is given are places to look in."""
    places = []
    words = iter(_with_values_apart(arguments))
    for word in words:
        if word in ("-t", "--top-level-directory"):
            next(words, "")
        elif word == "-p":
            if next(words, "") not in _UNITTEST_PATTERNS:
                return step
        elif not _is_neutral_for_unittest(word):
            places.append(_place_of(word, scope))
    if not all(places):
        return step
    return replace(step, kind="unittest", arguments=tuple(places))


def _is_neutral_for_unittest(word: str) -> bool:
    return word in _UNITTEST_NEUTRAL or (word.startswith("-") and _UNITTEST_NEUTRAL_LETTERS.issuperset(word[1:]))


def _as_django(step: Step, arguments: list[str], scope: Scope) -> Step:
    words = _with_values_apart(arguments)
    if "--settings" in words[:-1]:
        at = words.index("--settings")
        step = replace(step, variables=(*step.variables, ("DJANGO_SETTINGS_MODULE", words[at + 1])))
        del words[at : at + 2]
    others = [word for word in words if word not in _DJANGO_NEUTRAL and not word.removeprefix("-v").isdigit()]
    return _as_unittest(step, others, scope)


def _with_values_apart(arguments: list[str]) -> list[str]:
    """`--name=value` as two words."""
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("-") else [argument]
    return words


def _place_of(name: str, scope: Scope) -> str:
    """The file or folder that a path or a dotted name stands for; empty if there is none."""
    as_path = name.replace(".", "/")
    for guess in (name, as_path, f"{as_path}.py"):
        if scope.has(guess):
            return guess
    return ""
