"""The lines that `just RECIPE` runs, for a justfile of plain recipes and strings.

There is no parser of justfiles to call, so this reads one line at a time. What it does not know is `Unreadable`.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from tdr.languages.python.project_command.makefile import only_installs
from tdr.languages.python.project_command.shell import interpreter_of
from tdr.languages.python.project_command.steps import Recipe, Unreadable

NAMES = ("justfile", "Justfile", ".justfile")

_STRING = r"""(?:"[^"\\]*"|'[^']*')"""
_ASSIGNMENT = re.compile(r"(?P<export>export +)?(?P<name>[\w-]+) *:= *(?P<value>.*?) *")
_HEAD = re.compile(rf"@?(?P<name>[\w-]+)(?P<parameters>(?: +(?:{_STRING}|[^\s:])+)*) *:(?!=)(?P<needs>.*)")
_PARAMETER = re.compile(rf"(?P<signs>[*+$]*)(?P<name>[\w-]+)(?:=(?P<default>{_STRING}|\S+))?")
_INTERPOLATION = re.compile(r"\{\{ *(.*?) *\}\}")
_CHANGES_EVERYTHING = ("set dotenv", "set export", "set working-directory", "import", "[working-directory")


def has_recipe(text: str, name: str) -> bool:
    return name in _Justfile(text).rules


def recipes(text: str, name: str) -> Iterator[Recipe]:
    """Those that only install are left out."""
    return _Justfile(text).recipes(name)


@dataclass
class _Rule:
    parameters: str
    needs: str
    body: list[str] = field(default_factory=list)


class _Justfile:
    def __init__(self, text: str) -> None:
        self.values: dict[str, str] = {}  # as written, with their quotes
        self.exports: list[str] = []
        self.rules: dict[str, _Rule] = {}
        self.is_plain = True
        self.done: set[str] = set()
        body: list[str] = []
        for line in text.split("\n"):
            if not line or line.startswith((" ", "\t")):
                body.append(line)
            else:
                body = self._read_outer_line(line)

    def _read_outer_line(self, line: str) -> list[str]:
        """Gives the list that the indented lines after it belong to."""
        assignment, head = _ASSIGNMENT.fullmatch(line), _HEAD.fullmatch(line)
        if " ".join(line.split()).startswith(_CHANGES_EVERYTHING):
            self.is_plain = False
        elif assignment:
            self.values[assignment["name"]] = assignment["value"]
            if assignment["export"]:
                self.exports.append(assignment["name"])
        elif head and head["name"] not in self.rules:
            self.rules[head["name"]] = _Rule(head["parameters"], head["needs"])
            return self.rules[head["name"]].body
        return []

    def recipes(self, name: str) -> Iterator[Recipe]:
        if name in self.done or only_installs(name):
            return
        self.done.add(name)
        rule = self.rules.get(name)
        if not rule or not self.is_plain or "(" in rule.needs:
            raise Unreadable
        before, _, after = rule.needs.partition("#")[0].partition("&&")
        for need in before.split():
            yield from self.recipes(need)
        yield from self._own_recipes(rule)
        for need in after.split():
            yield from self.recipes(need)

    def _own_recipes(self, rule: _Rule) -> Iterator[Recipe]:
        values, exports = dict(self.values), list(self.exports)
        for parameter in _PARAMETER.finditer(rule.parameters):
            values[parameter["name"]] = parameter["default"] or '""'
            if "$" in parameter["signs"]:
                exports.append(parameter["name"])
        body = textwrap.dedent("\n".join(rule.body).rstrip("\n") + "\n")
        for command in _commands(_INTERPOLATION.sub(lambda use: _unquoted(values.get(use[1], "")), body)):
            yield Recipe(command, {name: _unquoted(values[name]) for name in exports})


def _commands(body: str) -> list[str]:
    """Each line is one, unless the body is a script."""
    if not body.startswith("#!"):
        lines = body.replace("\\\n", " ").splitlines()
        return [line.removeprefix("@") for line in lines if line.strip()]
    if interpreter_of(body) not in ("sh", "bash"):
        raise Unreadable
    return [body]


def _unquoted(value: str) -> str:
    if not re.fullmatch(_STRING, value):
        raise Unreadable
    return value[1:-1]
