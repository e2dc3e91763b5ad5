"""The commands of tox's default environment, from tox.ini, setup.cfg, tox.toml or pyproject.toml."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from tdr.languages.environments.tables import strings
from tdr.languages.python.project_command import settings
from tdr.languages.python.project_command.steps import ROOT, Recipe, Scope, Unreadable

# What tox adds to the text of a value.
_SUBSTITUTION = re.compile(r"(?<!\\)\{([^{}]*)\}")
_OTHER_SECTION = re.compile(r"\{\[(?P<section>[^\]]+)\](?P<key>\w+)\}")
_INSTALLED_PATH = re.compile(r"\{env_?site_?packages_?dir\}/([\w./-]+)")
_CONDITIONAL_LINE = re.compile(r"(?P<factors>[\w!{}.,-]+(?:, *[\w!{}.-]+)*): +(?P<rest>.*)")
_COMMENT = re.compile(r"(?m)(^|\s)#.*")

# By name, without underscores.
_KNOWN_VALUES = {
    **dict.fromkeys(("envpython", "basepython"), "python"),
    **dict.fromkeys(("toxinidir", "toxroot"), ROOT),
    **dict.fromkeys(("envtmpdir", "tempdir", "envlogdir", "envdir", "toxworkdir", "workdir"), ".tox"),
    "envbindir": ".tox/bin",
    "envname": "py",
    ":": ":",
}
_NEUTRAL_ARGUMENTS = ("run", "r", "-p", "-q", "--parallel", "auto")
_INDEX_OPTIONS = ("-i", "--index", "--extra-index")
_MAX_NESTING = 4  # of substitutions


@dataclass(frozen=True, kw_only=True)
class ToxEnvironment:
    source: str  # the file that defines it
    commands: list[str]
    variables: list[str]  # as "NAME = value"
    folder: str
    packages: list[str]
    extras: list[str]
    conditional_packages: list[str] = field(default_factory=list)  # only for environments with some further factor

    def recipes(self, scope: Scope) -> list[Recipe]:
        """Each command as shell text. tox itself uses no shell."""
        variables: dict[str, str] = {}
        for line in self.variables:
            name, equals, value = line.partition("=")
            if not equals:
                raise Unreadable
            variables[name.strip()] = _substitute(value.strip(), variables, scope)
        folder = _substitute(self.folder, variables, scope)
        recipes = []
        for command in self.commands:
            text = shlex.join(shlex.split(_substitute(command.replace(" []", ""), variables, scope)))
            if folder and scope.has(folder):  # a folder of tox's own only keeps the source off the path
                text = f"cd {shlex.quote(folder)} && {text}"
            recipes.append(Recipe(text, variables))
        return recipes

    def plain_packages(self) -> tuple[str, ...]:
        """Those that are a name and versions. None at all if they come from an index of tox's own."""
        words = " ".join([*self.packages, *self.variables]).split()
        if any("INDEX" in word or word.startswith(_INDEX_OPTIONS) for word in words):
            return ()
        return tuple(filter(_is_plain_requirement, self.packages))


def runs_default_commands(arguments: Sequence[str]) -> bool:
    """Whether tox's arguments at most choose an interpreter."""
    words = " ".join(arguments).replace("-e ", "-e").split()
    return all(word in _NEUTRAL_ARGUMENTS or word.rstrip("0123456789.") == "-epy" for word in words)


def find_tox(scope: Scope, *, needs_commands: bool = True) -> ToxEnvironment | None:
    legacy = scope.table("pyproject.toml", "tool", "tox").get("legacy_tox_ini", "")
    environments = (
        _from_ini("tox.ini", scope.table("tox.ini")),
        _from_ini("setup.cfg", scope.table("setup.cfg")),
        _from_ini("pyproject.toml", settings.read_settings_table("tox.ini", str(legacy))),
        _from_toml("pyproject.toml", scope.table("pyproject.toml", "tool", "tox", "env_run_base")),
        _from_toml("tox.toml", scope.table("tox.toml", "env_run_base")),
    )
    for environment in environments:
        if environment and (environment.commands or (not needs_commands and environment.packages + environment.extras)):
            return environment
    return None


def _is_plain_requirement(text: str) -> bool:
    with suppress(InvalidRequirement):
        requirement = Requirement(text)
        return not requirement.url and not requirement.marker
    return False


def _from_ini(source: str, sections: Mapping[str, Mapping[str, str]]) -> ToxEnvironment:
    def borrowed(use: re.Match[str]) -> str:
        return sections.get(use["section"], {}).get(use["key"].lower(), use[0])

    def all_lines(*keys: str) -> list[str]:
        text = "\n".join(sections.get("testenv", {}).get(key, "") for key in keys)
        return _COMMENT.sub("", _OTHER_SECTION.sub(borrowed, text)).replace("\\\n", " ").splitlines()

    def lines(*keys: str) -> list[str]:
        return [line for line in map(_for_default_environment, all_lines(*keys)) if line]

    conditional = filter(None, (_CONDITIONAL_LINE.fullmatch(line.strip()) for line in all_lines("deps")))
    return ToxEnvironment(
        source=source,
        commands=[line for line in lines("commands_pre", "commands") if not line.startswith("-")],  # those may fail
        variables=lines("setenv", "set_env"),
        folder="".join(lines("changedir", "change_dir")),
        packages=lines("deps"),
        extras=lines("extras"),
        conditional_packages=[line["rest"] for line in conditional],
    )


def _for_default_environment(line: str) -> str:
    """The line as an environment has it whose only factor is its interpreter; else empty."""
    conditional = _CONDITIONAL_LINE.fullmatch(line.strip())
    if not conditional:
        return line.strip()
    for choice in _SUBSTITUTION.sub("", conditional["factors"]).split(","):
        factors = choice.strip().split("-")
        if all(factor in ("py", "test", "tests") or factor.startswith("!") for factor in factors):
            return conditional["rest"]
    return ""


def _from_toml(source: str, table: dict[str, Any]) -> ToxEnvironment | None:
    commands, variables = table.get("commands", []), table.get("set_env", {})
    if not isinstance(commands, list) or not isinstance(variables, dict):
        return None
    return ToxEnvironment(
        source=source,
        commands=[" ".join(map(_toml_word, words)) for words in commands if isinstance(words, list)],
        variables=[f"{name} = {_toml_value(value)}" for name, value in variables.items()],
        folder=str(table.get("change_dir", "")),
        packages=strings(table.get("deps")),
        extras=strings(table.get("extras")),
    )


def _toml_word(word: Any) -> str:
    if isinstance(word, dict) and word.get("replace") == "posargs":
        return shlex.join(map(str, word.get("default", [])))
    text = _toml_value(word)
    return text if text.startswith("{posargs") else shlex.quote(text)


def _toml_value(value: object) -> str:
    if not isinstance(value, dict):
        return str(value)
    if value.get("replace") == "env":
        return str(value.get("default", ""))
    return "{unknown}"


def _substitute(text: str, variables: Mapping[str, str], scope: Scope) -> str:
    def in_repository(use: re.Match[str]) -> str:
        if scope.has(f"src/{use[1]}"):
            return f"{ROOT}/src/{use[1]}"
        return f"{ROOT}/{use[1]}"

    known = {**scope.given, **variables}
    text = _INSTALLED_PATH.sub(in_repository, text.replace("{/}", "/"))
    for _ in range(_MAX_NESTING):
        text = _SUBSTITUTION.sub(lambda use: _value_of(use[1], known), text)
    return text


def _value_of(substitution: str, variables: Mapping[str, str]) -> str:
    kind, _, rest = substitution.partition(":")
    name, _, default = rest.partition(":")
    match kind:
        case "posargs":
            return rest
        case "env":
            return variables.get(name, default)
        case "tty":
            return default
    if substitution.replace("_", "") not in _KNOWN_VALUES:
        raise Unreadable
    return _KNOWN_VALUES[substitution.replace("_", "")]
