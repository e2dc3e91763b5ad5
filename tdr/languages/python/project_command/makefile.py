"""The recipes that `make TARGET` runs, for a Makefile of plain rules, variables and conditionals.

There is no parser of Makefiles to call, so this reads one line at a time. What it does not know is `Unreadable`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tdr.languages.python.project_command.make_variables import UNKNOWN, MakeAssignment, MakeVariables
from tdr.languages.python.project_command.steps import Recipe, Scope, Unreadable

NAMES = ("GNUmakefile", "makefile", "Makefile")

_RULE = re.compile(r"(?P<targets>[^:=]+?) *::?(?!:?=)(?P<rest>.*)")
_DEFINITION = re.compile(r"(?ms)^define +([\w.-]+).*?^endef")
_CONTINUATION = re.compile(r"[ \t]*\\\n\s*")
_EXPORT_ALL = ".EXPORT_ALL_VARIABLES"
_ENVIRONMENTS = {"env", "venv", ".env", ".venv"}
_INSTALLING_WORDS = ("install", "bootstrap", "deps", "sync", "develop")


def has_target(text: str, target: str) -> bool:
    for line in text.split("\n"):
        rule = _RULE.fullmatch(line.partition("#")[0])
        if not rule or line.startswith((" ", "\t")):
            continue
        is_in_a_call = rule["targets"].count("(") > rule["targets"].count(")")  # as in $(info no test here: a)
        if target in rule["targets"].split() and not is_in_a_call:
            return True
    return False


def only_installs(target: str) -> bool:
    """By its name. TDR has installed what the tests need, so such a target is left out."""
    parts = target.split("/")
    if _ENVIRONMENTS.intersection(parts) or parts[-1] in ("setup", ".uv", ".pdm"):
        return True
    first_word = re.split(r"[-_.]", parts[-1].removeprefix("."))[0]
    return first_word in _INSTALLING_WORDS


def recipes(text: str, targets: Sequence[str], overrides: Mapping[str, str], scope: Scope) -> Iterator[Recipe]:
    makefile = _Makefile(text, MakeVariables(scope, overrides), scope)
    if not targets or not all(target in makefile.rules for target in targets):
        raise Unreadable
    for target in targets:
        yield from makefile.recipes(target)


@dataclass
class _Rule:
    needs: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    assignments: list[MakeAssignment] = field(default_factory=list)


class _Makefile:
    def __init__(self, text: str, variables: MakeVariables, scope: Scope) -> None:
        self.variables = variables
        self.scope = scope
        self.rules: dict[str, _Rule] = {}
        self._open_rules: list[_Rule] = []  # those that an indented line belongs to
        self._done: set[str] = set()
        text = _CONTINUATION.sub(" ", _DEFINITION.sub(rf"\1 = {UNKNOWN}", text))
        for line in variables.active_lines(text.split("\n")):
            if line.startswith("\t") and self._open_rules:
                for rule in self._open_rules:
                    rule.commands.append(line[1:])
            else:
                self._read(line.partition("#")[0].strip())

    def recipes(self, target: str) -> Iterator[Recipe]:
        if target in self._done or only_installs(target):
            return
        self._done.add(target)
        if target in self.rules:
            outer = dict(self.variables.values), set(self.variables.exports)
            yield from self._recipes_of_rule(target, self.rules[target])
            self.variables.values, self.variables.exports = outer
        elif not self.scope.has(target):
            raise Unreadable  # a pattern rule may make it

    def _recipes_of_rule(self, target: str, rule: _Rule) -> Iterator[Recipe]:
        for assignment in rule.assignments:
            self.variables.assign(assignment)
        needs = self.variables.expand(" ".join(rule.needs)).replace("|", " ").split()
        for need in needs:
            yield from self.recipes(need)
        self.variables.values |= {"@": target, "<": "".join(needs[:1]), "^": " ".join(needs)}
        commands = [_without_signs(self.variables.expand(command)) for command in rule.commands]
        if ".ONESHELL" in self.rules:
            commands = ["\n".join(commands)]
        for command in commands:
            yield Recipe(command, self.variables.exported(everything=_EXPORT_ALL in self.rules))

    def _read(self, line: str) -> None:
        assignment, rule = MakeAssignment.read(line), _RULE.fullmatch(line)
        match line.split():
            case _ if assignment:
                self.variables.assign(assignment)
            case ["export"]:
                self.rules[_EXPORT_ALL] = _Rule()
            case ["export", *names]:
                self.variables.exports.update(names)
            case ["include" | "-include" | "sinclude", *paths]:
                if any(map(self.scope.has, self.variables.expand(" ".join(paths)).split())):
                    raise Unreadable
            case _ if rule:
                self._open_rule(rule["targets"], rule["rest"].strip())

    def _open_rule(self, targets: str, rest: str) -> None:
        try:
            names = self.variables.expand(targets).split()
        except Unreadable:
            names = [targets]
        self._open_rules = [self.rules.setdefault(name, _Rule()) for name in names]
        assignment = MakeAssignment.read(rest)
        needs, _, command = rest.partition(";")
        for rule in self._open_rules:
            if assignment:
                rule.assignments.append(assignment)
                continue
            rule.needs.append(needs)
            if command:
                rule.commands.append(command)


def _without_signs(line: str) -> str:
    """A recipe's line may start with `@`, to be quiet, and with `-`, to be allowed to fail."""
    command = line.lstrip("@+- \t")
    may_fail = "-" in line.removesuffix(command)
    if may_fail and not command.startswith(("rm ", "mkdir ")):
        return f"{command} || true"
    return command
