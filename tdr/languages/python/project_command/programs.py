"""What one command of a test script is: a test runner, a wrapper, another script, or something else."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from posixpath import basename

from tdr.languages.python.project_command import justfile, makefile, tables
from tdr.languages.python.project_command.shell import read_shell
from tdr.languages.python.project_command.steps import Scope, Step, Unreadable
from tdr.languages.python.project_command.tox import find_tox

_PYTHON = re.compile(r"(python|pypy)[\d.]*")
_IN_ENVIRONMENT = re.compile(r"(.*/)?(\.?v?env[\w.-]*|\.tox)/bin/[^/]+")
_MANAGERS = ("uv", "poetry", "pipenv", "rye", "pdm", "hatch")
_VALUED = """
    --group --extra --python -p --with --with-requirements --with-editable --only-group --no-group --package --from
    --resolution --source --source-pkgs --rcfile --omit --include --data-file --context --concurrency
"""
_INSTALL = re.compile(
    r"(pip3?|uv pip) (install|check|list|freeze|sync)|uv (sync|venv|lock|python)|venv|virtualenv|ensurepip|pip-sync|"
    r"(poetry|pdm|pipenv|rye) (install|sync|lock|check)|(npm|pnpm|yarn) (ci|install)|pre-commit|"
    r"(\./)?(scripts?|bin)/(setup|bootstrap|install)(\.sh)?"
)
_SAYS_NOTHING = re.compile(
    r"echo|printf|true|:|coverage erase|codecov|coveralls|(xdg-)?open|"
    r"diff-cover|genbadge|python (--version|-V)|pytest --version"
)
_REPORT = re.compile(r"coverage (report|html|xml|json|lcov|combine)")
_LEFTOVERS = re.compile(r"-.*|.*(\.coverage|coverage\.xml|htmlcov|_cache|__pycache__|\.pyc|\.tox|\.egg-info).*")
_LINTERS = ("ruff", "flake8", "black", "isort", "pylint", "mypy", "pyright", "pyflakes", "pycodestyle", "pydocstyle")
_UNITTEST_QUIET = re.compile(r"-[vqbfc]+|--(verbose|quiet|buffer|failfast|catch|locals)|discover")
_DJANGO_QUIET = re.compile(r"--(no-?input|keepdb|failfast|parallel|verbosity|buffer)(=\w+)?|-v\d?|\d+|auto")


def read_text(text: str, scope: Scope) -> list[Step]:
    """Shell text as steps; as one step, if it cannot be read."""
    try:
        return read_shell(text, scope, read_call)
    except (Unreadable, ValueError, RecursionError):
        return [scope.as_written("sh", "-c", text)]


def read_call(words: list[str], scope: Scope) -> list[Step]:
    """One command as steps; as one step, if what it calls cannot be read."""
    words, scope = _unwrap(words, scope)
    try:
        return _read_caller(words, scope) if words else []
    except (Unreadable, ValueError, RecursionError):
        return [scope.as_written(*words)]


def _read_all(recipes: Iterable[tuple[str, dict[str, str]]], scope: Scope, more: Sequence[str] = ()) -> list[Step]:
    """`more` are arguments for the last recipe."""
    pieces = list(recipes)
    if more and pieces:
        pieces[-1] = f"{pieces[-1][0]} {shlex.join(more)}", pieces[-1][1]
    return [step for text, variables in pieces for step in read_text(text, scope.inner(variables))]


def _unwrap(words: list[str], scope: Scope) -> tuple[list[str], Scope]:
    """Without what only chooses an environment or measures. TDR has made the environment, and measures for itself."""
    while words:
        program = basename(words[0]) if _IN_ENVIRONMENT.fullmatch(words[0]) else words[0]
        words = ["python" if _PYTHON.fullmatch(basename(program)) else program, *words[1:]]
        match words:
            case ["env" | "cross-env", first, *rest] if re.match(r"\w+=", first):
                name, _, value = first.partition("=")
                words, scope = ["env", *rest], replace(scope, exported={**scope.exported, name: value})
            case ["exec" | "time" | "env" | "cross-env", first, *rest] if not first.startswith("-"):
                words = [first, *rest]
            case ["pdm" | "hatch" as tool, "run", name, *_] if name in tables.scripts_of(tool, scope):
                break
            case [tool, "run", *rest] if tool in _MANAGERS and _is_plain(rest):
                words = _after_options(rest)
            case ["uvx", *rest] if _is_plain(rest):
                words = _after_options(rest)
            case ["coverage", "run", *rest] | ["python", "-m", "coverage", "run", *rest]:
                started = _after_options(rest)
                measure = ("python", "-m", "coverage", "run", *rest[: len(rest) - len(started)])
                words, scope = ["python", *started], replace(scope, measured_by=measure)
            case ["-m", *_]:
                words = ["python", *words]
            case ["python", "-u" | "-B", *rest]:
                words = ["python", *rest]
            case ["python", "-W", action, *rest]:
                words, scope = ["python", *rest], scope.inner({"PYTHONWARNINGS": action})
            case ["python", "-X", "dev", *rest]:
                words, scope = ["python", *rest], scope.inner({"PYTHONDEVMODE": "1"})
            case ["python", option, *rest] if option.startswith(("-W", "-X")) and option[2:]:
                words = ["python", option[:2], option[2:], *rest]
            case _:
                break
    return words, scope


def _is_plain(words: list[str]) -> bool:
    """Whether a wrapper's options leave the folder and the variables alone."""
    own = words[: len(words) - len(_after_options(words))]
    return not any(word.startswith(("--directory", "--env-file", "--project")) for word in own)


def _after_options(words: list[str]) -> list[str]:
    at = 0
    while at < len(words) and words[at].startswith("-") and words[at] != "-m":
        takes_value = words[at] in _VALUED.split() and (
            words[at] != "-p" or re.search(r"\d", "".join(words[at + 1 :][:1]))
        )
        at += 2 if takes_value else 1
    return words[at:]


def _read_caller(words: list[str], scope: Scope) -> list[Step]:
    """Follow a command that runs others which the repository defines."""
    if scope.folder != "." and scope.locate(words[0]) not in scope.files:
        return _read_program(words, scope)
    match words[2:] if words[:2] == ["python", "-m"] else words:
        case ["make", *rest]:
            return _read_make(rest, scope)
        case ["just", name]:
            text = next(filter(None, map(scope.text, justfile.NAMES)), "")
            return _read_all(justfile.recipes(text, name, set()), scope)
        case ["tox", *rest] if re.fullmatch(r"(run|r|-p|-q|--parallel|auto|-e ?py[\d.]*| )*", " ".join(rest)):
            tox = find_tox(scope)
            return _read_all(tox.recipes(scope), scope) if tox else [scope.as_written(*words)]
        case ["pdm" | "hatch" as tool, "run", name, *more] | ["poe" as tool, name, *more]:
            return _read_all(tables.recipes(tool, name, scope), scope, more)
        case ["pdm", name, *more] if name in tables.scripts_of("pdm", scope):
            return _read_all(tables.recipes("pdm", name, scope), scope, more)
        case ["hatch", "test"] if "hatch-test" not in scope.text("pyproject.toml") + scope.text("hatch.toml"):
            return _read_program(["pytest"], scope)
        case ["npm" | "pnpm" | "yarn", "run", name] | ["npm" | "pnpm" | "yarn", "test" as name]:
            return _read_all(tables.recipes("npm", name, scope), scope)
        case ["sh" | "bash", "-c", text]:
            return read_text(text, scope.inner())
        case ["sh" | "bash", script, *more] | [script, *more] if is_shell_script(scope.locate(script), scope):
            return read_shell(scope.text(scope.locate(script)), scope.inner(), read_call, [script, *more])
    return _read_program(words, scope)


def is_shell_script(path: str, scope: Scope) -> bool:
    return path in scope.files and (path.endswith(".sh") or bool(re.match(r"#!.*\b(ba|da)?sh\b", scope.text(path))))


def _read_make(words: list[str], scope: Scope) -> list[Step]:
    words = [word for word in words if not re.fullmatch(r"-s|-j\d*|--silent|--no-print-directory", word)]
    overrides = dict(word.split("=", 1) for word in words if "=" in word)
    targets = [word for word in words if "=" not in word]
    if not targets or any(word.startswith("-") for word in words):
        raise Unreadable
    rules = makefile.Makefile(next(filter(None, map(scope.text, makefile.NAMES)), ""), scope, overrides)
    if not rules.rules.keys() >= set(targets):
        raise Unreadable
    done: set[str] = set()
    return [step for target in targets for step in _read_all(rules.recipes(target, done), scope)]


def _read_program(words: list[str], scope: Scope) -> list[Step]:
    step = scope.as_written(*words)
    program, *arguments = words[2:] if words[:2] == ["python", "-m"] and words[2:] else words
    beginnings = [" ".join([program, *arguments[:count]]) for count in range(3)]
    if any(map(_SAYS_NOTHING.fullmatch, beginnings)) or (program == "rm" and all(map(_LEFTOVERS.fullmatch, arguments))):
        return []
    if any(map(_REPORT.fullmatch, beginnings)):
        return [replace(step, kind="report", words=("python", "-m", program, *arguments))]
    if any(map(_INSTALL.fullmatch, beginnings)):
        return [replace(step, kind="install")]
    if program in _LINTERS:
        return [replace(step, kind="linter", arguments=(program, *arguments))]
    match [program, *arguments]:
        case ["pytest" | "py.test", *_]:
            return [replace(step, kind="pytest", arguments=tuple(arguments))]
        case ["unittest", *_]:
            return [_read_unittest(step, arguments, scope)]
        case ["python", "manage.py" | "./manage.py", "test", *rest] | ["./manage.py", "test", *rest]:
            return [_read_django(step, rest, scope)]
        case ["python", "setup.py", "test"]:  # setuptools has dropped it; it ran unittest
            return [replace(step, kind="unittest", words=("python", "-m", "unittest"))]
    return [step]


def _read_unittest(step: Step, arguments: list[str], scope: Scope) -> Step:
    """It stays a step to run as written unless all that it is given are places to look in."""
    text = re.sub(
        r"(-t|--top-level-directory)[ =]\S+|-p test_?\*\.py|(-s|--start-directory)[ =]", "", " ".join(arguments)
    )
    names = [word for word in text.split() if not _UNITTEST_QUIET.fullmatch(word)]
    places = [_place_of(name, scope) for name in names]
    return replace(step, kind="unittest", arguments=tuple(places)) if all(places) else step


def _read_django(step: Step, arguments: list[str], scope: Scope) -> Step:
    text = " ".join(arguments)
    if settings := re.search(r"--settings[= ](\S+)", text):
        text = text.replace(settings[0], "")
        step = replace(step, variables=(*step.variables, ("DJANGO_SETTINGS_MODULE", settings[1])))
    return _read_unittest(step, [word for word in text.split() if not _DJANGO_QUIET.fullmatch(word)], scope)


def _place_of(name: str, scope: Scope) -> str:
    """The file or folder that a path or a dotted name stands for; empty if there is none."""
    guesses = (name, name.replace(".", "/"), name.replace(".", "/") + ".py")
    return next((guess for guess in guesses if scope.has(guess)), "")
