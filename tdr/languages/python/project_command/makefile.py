"""The recipes that `make TARGET` runs, for a Makefile of plain rules, variables and conditionals."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tdr.languages.python.project_command.shell import output_of
from tdr.languages.python.project_command.steps import ROOT, Scope, Unreadable

NAMES = ("GNUmakefile", "makefile", "Makefile")
INSTALLS = re.compile(r"(.*/)?(\.?v?env(/.*)?|\.?(install|bootstrap|deps|sync|develop)([-_.].*)?|setup|\.uv|\.pdm)")

_ASSIGNMENT = re.compile(
    r"(?P<export>export +)?(?:override +)?(?P<name>[\w.-]+) *(?P<sign>:{0,2}=|[?+!]=) *(?P<value>.*)"
)
_RULE = re.compile(r"(?P<targets>[^:=]+?) *::?(?!=)(?P<rest>.*)")
_REFERENCE = re.compile(r"\$(?:\(((?:[^()]|\([^()]*\))*)\)|\{([^{}]*)\}|(.))")
_BUILT_IN = {"MAKE": "make", "CURDIR": ROOT, "PWD": ROOT, "RM": "rm -f"}
_UNKNOWN = "$(unknown value)"  # expands to nothing readable
_MAX_LENGTH = _MAX_EXPANSIONS = 100_000


@dataclass
class _Rule:
    needs: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)
    assignments: list[re.Match[str]] = field(default_factory=list)


class Makefile:
    def __init__(self, text: str, scope: Scope, overrides: Mapping[str, str] = {}) -> None:
        self.scope, self.overrides = scope, overrides
        self.variables: dict[str, str] = {**_BUILT_IN, **scope.given, **scope.exported, **overrides}
        self.exports = set(overrides)
        self.rules: dict[str, _Rule] = {}
        self._current: list[_Rule] = []
        self._expansions = 0
        text = re.sub(r"(?ms)^define +([\w.-]+).*?^endef", rf"\1 = {_UNKNOWN}", text)
        for line in self._active(re.sub(r"[ \t]*\\\n\s*", " ", text).split("\n")):
            self._read(line)

    def recipes(self, target: str, done: set[str]) -> Iterator[tuple[str, dict[str, str]]]:
        """Each piece of shell text and its exported variables. Targets that only install are left out."""
        if target in done or INSTALLS.fullmatch(target):
            return
        done.add(target)
        if target not in self.rules:
            if not self.scope.has(target):
                raise Unreadable  # a pattern rule may make it
            return
        rule, outer = self.rules[target], (dict(self.variables), set(self.exports))
        for assignment in rule.assignments:
            self._assign(assignment)
        needs = self._expand(" ".join(rule.needs)).replace("|", " ").split()
        for need in needs:
            yield from self.recipes(need, done)
        self.variables |= {"@": target, "<": "".join(needs[:1]), "^": " ".join(needs)}
        lines = [_without_signs(self._expand(line)) for line in rule.recipe]
        for text in ["\n".join(lines)] if ".ONESHELL" in self.rules else lines:
            yield text, self._exported()
        self.variables, self.exports = outer

    def _exported(self) -> dict[str, str]:
        names = self.exports | self.scope.exported.keys() | (self.variables.keys() & {*self.scope.given, "PATH"})
        if ".EXPORT_ALL_VARIABLES" in self.rules:
            names |= {name for name in self.variables.keys() - _BUILT_IN.keys() if name.isidentifier()}
        return {name: self._expand(self.variables.get(name, "")) for name in names - {"SHELL"}}

    def _active(self, lines: list[str]) -> Iterator[str]:
        """Less those that a conditional turns off. Under one that cannot be read, values and commands are unknown."""
        branches: list[list[bool | None]] = []  # for each open conditional, whether each of its branches so far holds
        for line in lines:
            word, _, rest = line.partition("#")[0].strip(" ").partition(" ")
            if word in ("ifeq", "ifneq", "ifdef", "ifndef"):
                branches.append([self._holds(word, rest)])
            elif word == "else" and branches:
                branches[-1].append(self._else_holds(branches[-1], rest))
            elif word == "endif" and branches:
                branches.pop()
            elif False not in (current := [taken[-1] for taken in branches]):
                yield line if all(current) else _in_doubt(line)

    def _else_holds(self, earlier: list[bool | None], rest: str) -> bool | None:
        if any(earlier):
            return False
        if None in earlier:
            return None
        keyword, _, test = rest.partition(" ")
        return self._holds(keyword, test) if keyword else True

    def _holds(self, keyword: str, test: str) -> bool | None:
        if keyword in ("ifdef", "ifndef"):
            return bool(self.variables.get(test.strip())) == (keyword == "ifdef")
        try:
            left, right = self._expand(test.strip()[1:-1]).split(",")
        except (Unreadable, ValueError):
            return None
        return (left.strip() == right.strip()) == (keyword == "ifeq")

    def _read(self, line: str) -> None:
        if line.startswith("\t") and self._current:
            for rule in self._current:
                rule.recipe.append(line[1:])
            return
        line = line.partition("#")[0].strip()
        word, *rest = line.split() or [""]
        if assignment := _ASSIGNMENT.fullmatch(line):
            self._assign(assignment)
        elif word == "export":
            self.exports.update(rest)
            if not rest:
                self.rules[".EXPORT_ALL_VARIABLES"] = _Rule()
        elif word in ("include", "-include", "sinclude"):
            if any(map(self.scope.has, self._expand(" ".join(rest)).split())):
                raise Unreadable
        elif found := _RULE.fullmatch(line):
            self._add_rule(found["targets"], found["rest"].strip())

    def _add_rule(self, targets: str, rest: str) -> None:
        try:
            names = self._expand(targets).split()
        except Unreadable:
            names = [targets]
        self._current = [self.rules.setdefault(name, _Rule()) for name in names]
        needs, _, command = rest.partition(";")
        for rule in self._current:
            if assignment := _ASSIGNMENT.fullmatch(rest):
                rule.assignments.append(assignment)
            else:
                rule.needs.append(needs)
                rule.recipe += [command] if command else []

    def _assign(self, assignment: re.Match[str]) -> None:
        name, sign, value = assignment.group("name", "sign", "value")
        if assignment["export"]:
            self.exports.add(name)
        if name in self.overrides or (sign == "?=" and name in self.variables):
            return
        if sign == "+=":
            value = f"{self.variables.get(name, '')} {value}".strip()
        elif sign == "!=":
            value = f"$(shell {value})"
        elif sign.startswith(":"):
            try:
                value = self._expand(value).replace("$", "$$")
            except Unreadable:
                value = _UNKNOWN
        self.variables[name] = value

    def _expand(self, text: str, depth: int = 0) -> str:
        def value(reference: re.Match[str]) -> str:
            name = "".join(part for part in reference.groups() if part)
            if name.startswith("shell "):
                return output_of(self._expand(name.removeprefix("shell "), depth + 1), self.scope)
            if not re.fullmatch(r"[\w.@<^$-]+", name) or name == "HOME":
                raise Unreadable  # a function, or something of the machine's
            return "$" if name == "$" else self._expand(self.variables.get(name, ""), depth + 1)

        self._expansions += 1
        if (
            depth > 8
            or self._expansions > _MAX_EXPANSIONS
            or len(expanded := _REFERENCE.sub(value, text)) > _MAX_LENGTH
        ):
            raise Unreadable
        return expanded


def _in_doubt(line: str) -> str:
    if assignment := _ASSIGNMENT.fullmatch(line.strip()):
        return f"{assignment['export'] or ''}{assignment['name']} = {_UNKNOWN}"
    return f"\t{_UNKNOWN}" if line.startswith("\t") else line


def _without_signs(line: str) -> str:
    """A recipe's line may start with `@`, to be quiet, and with `-`, to be allowed to fail."""
    command = line.lstrip("@+- \t")
    may_fail = "-" in line.removesuffix(command)
    return f"{command} || true" if may_fail and not command.startswith(("rm ", "mkdir ")) else command
