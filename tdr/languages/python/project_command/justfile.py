"""The lines that `just RECIPE` runs, for a justfile of plain recipes and strings."""

import re
import textwrap
from collections.abc import Iterator

from tdr.languages.python.project_command.makefile import INSTALLS
from tdr.languages.python.project_command.steps import Unreadable

NAMES = ("justfile", "Justfile", ".justfile")

_STRING = r"""(?:"[^"\\]*"|'[^']*')"""
_VARIABLE = re.compile(r"^(export +)?([\w-]+) *:= *(.*?) *$", re.MULTILINE)
_PARAMETER = re.compile(rf"([*+$]*)([\w-]+)(?:=({_STRING}|\S+))?")
_RECIPE = rf"(?m)^@?%s((?: +(?:{_STRING}|[^\s:])+)*) *:(?!=)(.*)\n((?:(?:[ \t].*)?\n)*)"
_CHANGES_EVERYTHING = re.compile(r"^(set +(dotenv|export|working-directory)|import|\[working-directory)", re.MULTILINE)


def has_recipe(text: str, name: str) -> bool:
    return bool(re.search(_RECIPE % re.escape(name), text + "\n"))


def recipes(text: str, name: str, done: set[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each piece of shell text and its exported variables. Recipes that only install are left out."""
    if name in done or INSTALLS.fullmatch(name):
        return
    done.add(name)
    found = re.search(_RECIPE % re.escape(name), text + "\n")
    if not found or _CHANGES_EVERYTHING.search(text) or "(" in found[2]:
        raise Unreadable
    values = {variable: value for _, variable, value in _VARIABLE.findall(text)}
    exports = [variable for export, variable, _ in _VARIABLE.findall(text) if export]
    for signs, parameter, default in _PARAMETER.findall(found[1]):
        values[parameter] = default or '""'
        exports += [parameter] if "$" in signs else []
    before, _, after = found[2].partition("#")[0].partition("&&")
    for need in before.split():
        yield from recipes(text, need, done)
    body = re.sub(r"\{\{ *(.*?) *\}\}", lambda use: _string(values.get(use[1], "")), textwrap.dedent(found[3]))
    for line in _commands(body):
        yield line, {variable: _string(values[variable]) for variable in exports}
    for need in after.split():
        yield from recipes(text, need, done)


def _commands(body: str) -> list[str]:
    if not body.startswith("#!"):
        return [line.removeprefix("@") for line in body.replace("\\\n", " ").splitlines() if line.strip()]
    if not re.match(r"#!.*\b(ba)?sh\b", body):
        raise Unreadable
    return [body]


def _string(value: str) -> str:
    if not re.fullmatch(_STRING, value):
        raise Unreadable
    return value[1:-1]
