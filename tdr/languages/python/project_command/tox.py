"""The commands of tox's default environment, from tox.ini, setup.cfg, tox.toml or pyproject.toml."""

import configparser
import re
import shlex
from dataclasses import dataclass
from typing import Any

from tdr.languages.python.project_command.steps import ROOT, Scope, Unreadable
from tdr.languages.python.project_command.tables import table

_SUBSTITUTION = re.compile(r"(?<!\\)\{([^{}]*)\}")
_FACTORS = re.compile(r"([\w!{}.,-]+(?:, *[\w!{}.-]+)*): +(.*)")
_PACKAGES = re.compile(r"\{env_?site_?packages_?dir\}/([\w./-]+)")
_KNOWN = {"envpython": "python", "basepython": "python", "envname": "py", "/": "/", ":": ":"}
_KNOWN |= dict.fromkeys(("toxinidir", "toxroot"), ROOT)
_KNOWN |= dict.fromkeys(("envtmpdir", "tempdir", "envlogdir", "envdir", "toxworkdir", "workdir"), ".tox")
_KNOWN |= {"envbindir": ".tox/bin"}


@dataclass(frozen=True)
class Tox:
    source: str
    commands: list[str]
    variables: list[str]  # as "NAME = value"
    folder: str
    packages: list[str]

    def recipes(self, scope: Scope) -> list[tuple[str, dict[str, str]]]:
        """Each command as shell text, and its variables. tox itself uses no shell."""
        variables: dict[str, str] = {}
        for line in self.variables:
            name, equals, value = line.partition("=")
            if not equals:
                raise Unreadable
            variables[name.strip()] = _substitute(value.strip(), variables, scope)
        folder = _substitute(self.folder, variables, scope)
        moves = folder and scope.has(folder)  # to a folder of tox's own, it only keeps the source off the path
        move = f"cd {shlex.quote(folder)} && " if moves else ""
        return [(move + _quoted(command, variables, scope), variables) for command in self.commands]


def find_tox(scope: Scope) -> Tox | None:
    found = (
        _from_ini("tox.ini", scope.text("tox.ini")),
        _from_ini("setup.cfg", scope.text("setup.cfg")),
        _from_ini("pyproject.toml", str(table(scope, "pyproject.toml", "tool", "tox").get("legacy_tox_ini", ""))),
        _from_toml("pyproject.toml", table(scope, "pyproject.toml", "tool", "tox", "env_run_base")),
        _from_toml("tox.toml", table(scope, "tox.toml", "env_run_base")),
    )
    return next((tox for tox in found if tox and tox.commands), None)


def _from_ini(source: str, text: str) -> Tox | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return None

    def lines(*keys: str) -> list[str]:
        text = "\n".join(parser.get("testenv", key, fallback="") for key in keys)
        text = re.sub(r"\{\[([^\]]+)\](\w+)\}", lambda use: parser.get(use[1], use[2], fallback=use[0]), text)
        text = re.sub(r"(?m)(^|\s)#.*", "", text).replace("\\\n", " ")
        return [line for line in map(_unconditional, text.splitlines()) if line]

    commands = [line for line in lines("commands_pre", "commands") if not line.startswith("-")]  # those may fail
    return Tox(source, commands, lines("setenv", "set_env"), "".join(lines("changedir", "change_dir")), lines("deps"))


def _unconditional(line: str) -> str:
    """The line as an environment has it whose only factor is its interpreter; else empty."""
    found = _FACTORS.fullmatch(line.strip())
    if not found:
        return line.strip()
    choices = re.sub(r"\{[^}]*\}", "", found[1]).split(",")
    holds = any(all(re.fullmatch(r"!.*|py|tests?", f) for f in choice.strip().split("-")) for choice in choices)
    return found[2] if holds else ""


def _from_toml(source: str, settings: dict[str, Any]) -> Tox | None:
    commands, variables = settings.get("commands"), settings.get("set_env", {})
    if not isinstance(commands, list) or not isinstance(variables, dict):
        return None
    texts = [" ".join(map(_toml_word, words)) for words in commands if isinstance(words, list)]
    lines = [f"{name} = {_toml_value(value)}" for name, value in variables.items()]
    packages = list(map(str, settings["deps"])) if isinstance(settings.get("deps"), list) else []
    return Tox(source, texts, lines, str(settings.get("change_dir", "")), packages)


def _toml_word(word: object) -> str:
    if isinstance(word, dict) and word.get("replace") == "posargs":
        return shlex.join(map(str, word.get("default", [])))
    text = _toml_value(word)
    return text if text.startswith("{posargs") else shlex.quote(text)


def _toml_value(value: object) -> str:
    if isinstance(value, dict):
        return str(value.get("default", "")) if value.get("replace") == "env" else "{unknown}"
    return str(value)


def _quoted(command: str, variables: dict[str, str], scope: Scope) -> str:
    try:
        return shlex.join(shlex.split(_substitute(command.replace(" []", ""), variables, scope)))
    except ValueError:
        raise Unreadable from None


def _substitute(text: str, variables: dict[str, str], scope: Scope) -> str:
    def value(use: re.Match[str]) -> str:
        kind, _, rest = use[1].partition(":")
        if kind == "posargs":
            return rest
        if kind == "env":
            name, _, default = rest.partition(":")
            return {**scope.given, **variables}.get(name, default)
        if kind == "tty":
            return rest.partition(":")[2]
        if use[1].replace("_", "") not in _KNOWN:
            raise Unreadable
        return _KNOWN[use[1].replace("_", "")]

    text = _PACKAGES.sub(lambda use: f"{ROOT}/src/{use[1]}" if scope.has(f"src/{use[1]}") else f"{ROOT}/{use[1]}", text)
    for _ in range(4):  # they nest
        text = _SUBSTITUTION.sub(value, text)
    return text
