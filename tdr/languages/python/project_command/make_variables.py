"""The variables of a Makefile, and the conditionals that depend on them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self

from tdr.languages.python.project_command.shell_words import output_of
from tdr.languages.python.project_command.steps import ROOT, Scope, Unreadable

UNKNOWN = "$(unknown value)"  # expands to nothing readable

_ASSIGNMENT = re.compile(r"(export +)?(?:override +)?([\w.-]+) *(:{0,2}=|[?+!]=) *(.*)")
_REFERENCE = re.compile(r"\$(?:\(((?:[^()]|\([^()]*\))*)\)|\{([^{}]*)\}|(.))")  # $(name), ${name} or $n
_NAME = re.compile(r"[\w.@<^$-]+")
_BUILT_IN = {"MAKE": "make", "CURDIR": ROOT, "PWD": ROOT, "RM": "rm -f"}
_MAX_DEPTH = 8
_MAX_LENGTH = _MAX_EXPANSIONS = 100_000


class MakeAssignment(NamedTuple):
    export: bool
    name: str
    sign: str
    value: str

    @classmethod
    def read(cls, line: str) -> Self | None:
        found = _ASSIGNMENT.fullmatch(line)
        if not found:
            return None
        export, name, sign, value = found.groups()
        return cls(bool(export), name, sign, value)


class MakeVariables:
    def __init__(self, scope: Scope, overrides: Mapping[str, str]) -> None:
        """`overrides` come from make's command line, and no assignment changes them."""
        self.values: dict[str, str] = {**_BUILT_IN, **scope.given, **scope.exported, **overrides}
        self.exports = set(overrides)
        self._scope = scope
        self._overrides = overrides
        self._expansions = 0

    def assign(self, assignment: MakeAssignment) -> None:
        export, name, sign, value = assignment
        if export:
            self.exports.add(name)
        if name in self._overrides or (sign == "?=" and name in self.values):
            return
        if sign == "+=":
            value = f"{self.values.get(name, '')} {value}".strip()
        elif sign == "!=":
            value = f"$(shell {value})"
        elif sign.startswith(":"):
            try:
                value = self.expand(value).replace("$", "$$")
            except Unreadable:
                value = UNKNOWN
        self.values[name] = value

    def exported(self, everything: bool) -> dict[str, str]:
        """What a recipe's shell gets. A variable that make itself was given is always passed on."""
        inherited = self.values.keys() & {*self._scope.exported, *self._scope.given, "PATH"}
        names = self.exports | inherited
        if everything:
            names |= {name for name in self.values if name.isidentifier() and name not in _BUILT_IN}
        return {name: self.expand(self.values.get(name, "")) for name in names - {"SHELL"}}

    def expand(self, text: str, depth: int = 0) -> str:
        self._expansions += 1
        if depth > _MAX_DEPTH or self._expansions > _MAX_EXPANSIONS:
            raise Unreadable
        expanded = _REFERENCE.sub(lambda use: self._value_of(use[1] or use[2] or use[3] or "", depth + 1), text)
        if len(expanded) > _MAX_LENGTH:
            raise Unreadable
        return expanded

    def _value_of(self, name: str, depth: int) -> str:
        if name == "$":
            return "$"
        if name.startswith("shell "):
            return output_of(self.expand(name.removeprefix("shell "), depth), self._scope)
        if not _NAME.fullmatch(name) or name == "HOME":
            raise Unreadable  # a function, or something of the machine's
        return self.expand(self.values.get(name, ""), depth)

    def active_lines(self, lines: Iterable[str]) -> Iterator[str]:
        """Less those that a conditional turns off. Under one that cannot be read, values and commands are unknown.

        Each conditional is decided when it is reached, by the assignments that the caller has made so far.
        """
        conditionals: list[list[bool | None]] = []  # for each open one, whether each of its branches so far holds
        for line in lines:
            word, _, rest = line.partition("#")[0].strip(" ").partition(" ")
            current = {branches[-1] for branches in conditionals}
            if word in ("ifeq", "ifneq", "ifdef", "ifndef"):
                conditionals.append([self._holds(word, rest)])
            elif word == "else" and conditionals:
                conditionals[-1].append(self._else_holds(conditionals[-1], rest))
            elif word == "endif" and conditionals:
                conditionals.pop()
            elif False not in current:
                yield _in_doubt(line) if None in current else line

    def _else_holds(self, earlier: list[bool | None], rest: str) -> bool | None:
        if any(earlier):
            return False
        if None in earlier:
            return None
        keyword, _, test = rest.partition(" ")
        return not keyword or self._holds(keyword, test)

    def _holds(self, keyword: str, test: str) -> bool | None:
        if keyword in ("ifdef", "ifndef"):
            return bool(self.values.get(test.strip())) == (keyword == "ifdef")
        try:
            left, right = self.expand(test.strip()[1:-1]).split(",")
        except (Unreadable, ValueError):
            return None
        return (left.strip() == right.strip()) == (keyword == "ifeq")


def _in_doubt(line: str) -> str:
    assignment = MakeAssignment.read(line.strip())
    if assignment:
        export = "export " if assignment.export else ""
        return f"{export}{assignment.name} = {UNKNOWN}"
    if line.startswith("\t"):
        return f"\t{UNKNOWN}"
    return line
