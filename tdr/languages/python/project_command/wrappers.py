"""Programs that only start another: to choose its environment, or to measure it. TDR does both itself."""

from dataclasses import replace
from posixpath import basename

from tdr.languages.python.project_command import named_scripts
from tdr.languages.python.project_command.steps import Scope

_Call = tuple[list[str], Scope]

_MANAGERS = ("uv", "poetry", "pipenv", "rye", "pdm", "hatch")
_OPTIONS_WITH_A_VALUE = {
    *("--group", "--only-group", "--no-group", "--extra", "--package", "--from", "--python", "--resolution"),
    *("--with", "--with-requirements", "--with-editable"),
    *("--source", "--source-pkgs", "--rcfile", "--omit", "--include", "--data-file", "--context", "--concurrency"),
}
_OPTIONS_THAT_MATTER = ("--directory", "--env-file", "--project")  # they alter the folder or the variables


def is_python(program: str) -> bool:
    return program.rstrip("0123456789.") in ("python", "pypy")


def unwrap(words: list[str], scope: Scope) -> _Call:
    """The call that is left once every wrapper is taken off."""
    while words:
        words = [_plain_name(words[0]), *words[1:]]
        inner = (
            _without_launcher(words, scope) or _without_manager(words, scope) or _without_python_option(words, scope)
        )
        if not inner:
            break
        words, scope = inner
    return words, scope


def _plain_name(program: str) -> str:
    """Without the folder of a virtual environment, or a version of Python."""
    if is_python(basename(program)):
        return "python"
    match program.split("/"):
        case [*_, folder, "bin", name] if folder == ".tox" or folder.removeprefix(".").startswith(("venv", "env")):
            return name
    return program


def _without_launcher(words: list[str], scope: Scope) -> _Call | None:
    match words:
        case ["env" | "cross-env", first, *rest] if "=" in first and first.partition("=")[0].isidentifier():
            name, _, value = first.partition("=")
            return ["env", *rest], scope.exporting({name: value})
        case ["exec" | "time" | "env" | "cross-env", first, *rest] if not first.startswith("-"):
            return [first, *rest], scope
        case ["coverage", "run", *rest] | ["python", "-m", "coverage", "run", *rest]:
            options, started = _split_options(rest)
            return ["python", *started], replace(scope, measured_by=("python", "-m", "coverage", "run", *options))
    return None


def _without_manager(words: list[str], scope: Scope) -> _Call | None:
    match words:
        case ["pdm" | "hatch" as tool, "run", name, *_] if name in named_scripts.scripts_of(tool, scope):
            return None
        case ["hatch", "run", name, *_] if ":" in name or name.startswith("+"):  # it chooses an environment
            return None
        case [tool, "run", *rest] if tool in _MANAGERS:
            options, started = _split_options(rest)
        case ["uvx", *rest]:
            options, started = _split_options(rest)
        case _:
            return None
    if any(option.startswith(_OPTIONS_THAT_MATTER) for option in options):
        return None
    return started, scope


def _without_python_option(words: list[str], scope: Scope) -> _Call | None:
    match words:
        case ["-m", *_]:  # as `uv run -m` leaves it
            return ["python", *words], scope
        case ["python", "-u" | "-B" | "-b" | "-s", *rest]:
            return ["python", *rest], scope
        case ["python", script, *rest] if script.startswith(".tox/bin/"):
            return [script, *rest], scope
        case ["python", "-W", action, *rest]:
            return ["python", *rest], scope.exporting({"PYTHONWARNINGS": action})
        case ["python", "-X", "dev", *rest]:
            return ["python", *rest], scope.exporting({"PYTHONDEVMODE": "1"})
        case ["python", option, *rest] if option.startswith(("-W", "-X")) and option[2:]:
            return ["python", option[:2], option[2:], *rest], scope
    return None


def _split_options(words: list[str]) -> tuple[list[str], list[str]]:
    """A wrapper's own options, and the call that it starts."""
    at = 0
    while at < len(words) and words[at].startswith("-") and words[at] != "-m":
        following = "".join(words[at + 1 : at + 2])
        chooses_python = words[at] == "-p" and any(map(str.isdigit, following))  # coverage's -p takes no value
        at += 2 if words[at] in _OPTIONS_WITH_A_VALUE or chooses_python else 1
    return words[:at], words[at:]
