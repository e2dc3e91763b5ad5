"""The conditions under which a Python skip takes effect, read from the lines that made it."""

import ast
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tdr.languages.parts.new_tests import SkipReason
from tdr.languages.python.new_tests import platforms
from tdr.languages.python.new_tests.assertions import asserts, catches_failures
from tdr.languages.python.new_tests.evaluation import Evaluator, Namespace
from tdr.languages.python.syntax import Function, last_name, parse_afresh, span, string_of

_UNCONDITIONAL_SKIPS = ("skip", "skipTest", "SkipTest", "Skipped", "expectedFailure")
_SKIPS = (*_UNCONDITIONAL_SKIPS, "skipif", "skipIf", "skipUnless", "xfail", "importorskip")
_STANDARD_MODULES = {*sys.stdlib_module_names, "annotationlib", "compression", "profiling"}


@dataclass(frozen=True)
class Conditions:
    """All that must hold, in one file, for a skip to take effect."""

    names: Namespace
    expressions: tuple[ast.expr, ...]

    @property
    def signature(self) -> tuple[str, ...]:
        return tuple(map(ast.dump, self.expressions))

    @property
    def use_a_name(self) -> bool:
        return any(isinstance(node, ast.Name) for expression in self.expressions for node in ast.walk(expression))


class SkipsInFile:
    def __init__(self, path: str, sources: Mapping[str, bytes]) -> None:
        self.names = Namespace(path, sources)

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.names.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def skips(self) -> list[ast.expr]:
        """Each call or bare use of something that skips."""
        skips = []
        for node, parent in self._parents.items():
            is_assigned = isinstance(getattr(node, "ctx", None), ast.Store)
            is_callee = getattr(parent, "func", None) is node  # its call stands for it
            if isinstance(node, ast.expr) and last_name(node) in _SKIPS and not is_assigned and not is_callee:
                skips.append(node)
        return skips

    def conditions_of(self, skip: ast.expr) -> Conditions:
        return Conditions(self.names, (*_own_condition(skip), *self._guards(skip)))

    def conditions_of_skips_at(self, line: int) -> list[Conditions]:
        """Where the line calls something else, which skips, that call is the condition."""
        skips = [skip for skip in self.skips if line in self._lines_of(skip)]
        node = self.first_node_at(line)
        if skips or not node:
            return list(map(self.conditions_of, skips))
        calls = [each for each in ast.walk(node) if isinstance(each, ast.Call)]
        return [Conditions(self.names, (_unknown(calls[0] if calls else node), *self._guards(node)))]

    def conditions_to_reach(self, line: int) -> Conditions:
        node = self.first_node_at(line)
        return Conditions(self.names, tuple(self._guards(node)) if node else ())

    def conditions_to_miss(self, line: int) -> Conditions:
        guards = list(self.conditions_to_reach(line).expressions)
        if not guards:
            return Conditions(self.names, ())
        return Conditions(self.names, (_negated(ast.BoolOp(ast.And(), guards)),))

    def first_node_at(self, line: int) -> ast.AST | None:
        for node in self._parents:
            if getattr(node, "lineno", 0) == line:
                return node
        return None

    def _lines_of(self, skip: ast.expr) -> list[int]:
        owner = self._parents[skip]
        if isinstance(owner, Function | ast.ClassDef):  # before Python 3.11, a decorator is applied on its `def` line
            return [*span(skip), owner.lineno]
        return list(span(skip))

    def _guards(self, node: ast.AST) -> Iterator[ast.expr]:
        """What must hold for the node to be reached, once its function or module has been entered."""
        while node in self._parents:
            parent = self._parents[node]
            yield from _guards_of_branch(parent, node)
            yield from _guards_of_earlier_exits(parent, node)
            if isinstance(parent, Function) and node in parent.body:
                return
            node = parent


def skip_reason(conditions: Sequence[Conditions], version: platforms.Version) -> SkipReason | None:
    """Of a skip that needs all these conditions. None if it cannot take effect here."""

    def holds(facts: platforms.PlatformFacts) -> bool | None:
        values: list[bool | None] = []
        for each in conditions:
            values += map(Evaluator(each.names, facts).truth, each.expressions)
        if False in values:
            return False
        return None if None in values else True

    here = holds(platforms.this_platform(version))
    if here is False:
        return None
    if here is None:
        return SkipReason.CONDITIONAL
    if not all(map(holds, platforms.other_platforms_and_newer_versions(version))):
        return SkipReason.OTHER_PLATFORM
    if all(map(holds, platforms.older_versions(version))):
        return SkipReason.ALWAYS
    return SkipReason.CONDITIONAL


def _own_condition(skip: ast.expr) -> list[ast.expr]:
    """What the skip's arguments say. Empty if it has none."""
    name = last_name(skip)
    if not isinstance(skip, ast.Call) or name in _UNCONDITIONAL_SKIPS:
        return []
    if name == "importorskip":
        return [_module_is_missing(skip.args[0] if skip.args else skip)]
    given = _given_conditions(skip)
    if not given:
        return []
    if name == "skipUnless":
        return [_negated(given[0])]
    return [ast.BoolOp(ast.Or(), list(map(_as_code, given)))]


def _given_conditions(skip: ast.Call) -> list[ast.expr]:
    """pytest's marks take any number of them, and unittest's decorators one."""
    name = last_name(skip)
    if name == "xfail" and "mark" not in ast.unparse(skip.func):
        return []  # the function, whose argument is a reason
    by_keyword = [keyword.value for keyword in skip.keywords if keyword.arg == "condition"]
    if by_keyword:
        return by_keyword
    return skip.args if name in ("skipif", "xfail") else skip.args[:1]


def _as_code(condition: ast.expr) -> ast.expr:
    """pytest takes a string for an expression."""
    text = string_of(condition) or ""
    match parse_afresh(text.strip().encode()):
        case ast.Module([ast.Expr(expression), *_]):
            return expression
    return condition


def _module_is_missing(module: ast.expr) -> ast.expr:
    """A standard module that is missing here belongs to another platform or a newer interpreter."""
    if (string_of(module) or "").partition(".")[0] in _STANDARD_MODULES:
        return ast.Compare(ast.Name("sys.platform"), [ast.Eq()], [ast.Constant(sys.platform)])
    return _unknown(module)


def _unknown(node: ast.AST) -> ast.expr:
    """A condition of unknown value, which is the same wherever this text is."""
    return ast.Call(ast.Name("unknown"), [ast.Constant(ast.unparse(node))], [])


def _negated(condition: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), condition)


def _guards_of_branch(parent: ast.AST, child: ast.AST) -> Iterator[ast.expr]:
    match parent:
        case ast.If(test, body) | ast.While(test, body) if child is not test:
            yield test if child in body else _negated(test)
        case ast.IfExp(test, if_true) if child is not test:
            yield test if child is if_true else _negated(test)
        case ast.Try() if isinstance(child, ast.ExceptHandler):
            yield from _guards_of_handler(parent, child)
        case ast.match_case(pattern):
            yield _unknown(pattern)
        case ast.BoolOp(_, [first, *_]) if child is not first:
            yield _unknown(parent)


def _guards_of_handler(attempt: ast.Try, handler: ast.ExceptHandler) -> Iterator[ast.expr]:
    """To skip when an assertion fails is to expect the failure: that is no condition."""
    if catches_failures(handler.type) and any(map(asserts, attempt.body)):
        return
    match attempt.body:
        case [ast.Import([ast.alias(name)]) | ast.ImportFrom(str(name))]:
            yield _module_is_missing(ast.Constant(name))
        case _:
            yield _unknown(ast.Module(attempt.body, []))


def _guards_of_earlier_exits(parent: ast.AST, child: ast.AST) -> Iterator[ast.expr]:
    for statement in _statements_before(parent, child):
        match statement:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                pass
            case ast.If(test, [*_, ast.Return() | ast.Continue()]):
                yield _negated(test)
            case _ if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
                yield _unknown(statement)


def _statements_before(parent: ast.AST, child: ast.AST) -> list[ast.stmt]:
    for name in ("body", "orelse"):
        block = getattr(parent, name, None)
        if isinstance(block, list) and child in block:
            return block[: block.index(child)]
    return []
