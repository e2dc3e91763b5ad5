"""What decides a Python skip, read from the lines that made it."""

import ast
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tdr.languages.parts.new_tests import SkipReason as Why
from tdr.languages.python.new_tests import platforms as worlds
from tdr.languages.python.new_tests.platforms import Module
from tdr.languages.python.syntax import Function, last_name, parse_afresh, span, string_of

_ALWAYS = ("skip", "skipTest", "SkipTest", "Skipped", "expectedFailure")
_SKIPS = (*_ALWAYS, "skipif", "skipIf", "skipUnless", "xfail", "importorskip")
_CATCHES_FAILURES = {"", "AssertionError", "Exception", "BaseException"}
_STANDARD_MODULES = {*sys.stdlib_module_names, "annotationlib", "compression", "profiling"}


@dataclass(frozen=True)
class Site:
    """A skip, and all that must hold for it to take effect."""

    module: Module
    conditions: tuple[ast.expr, ...]

    @property
    def signature(self) -> tuple[str, ...]:
        return tuple(map(ast.dump, self.conditions))


class Source:
    """The skips of one file."""

    def __init__(self, path: str, sources: Mapping[str, bytes]) -> None:
        self.module = Module(path, sources)

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.module.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def skips(self) -> list[ast.expr]:
        """Each call or bare use of something that skips."""
        named = [node for node in self._parents if isinstance(node, ast.expr) and last_name(node) in _SKIPS]
        loaded = [node for node in named if not isinstance(getattr(node, "ctx", None), ast.Store)]
        return [node for node in loaded if getattr(self._parents[node], "func", None) is not node]

    def site(self, skip: ast.expr) -> Site:
        return Site(self.module, (*_own_condition(skip), *self.guards(skip)))

    def sites_at(self, line: int) -> list[Site]:
        """Where the line calls something else, which skips, that call is the condition."""
        if skips := [skip for skip in self.skips if line in self._lines_of(skip)]:
            return [self.site(skip) for skip in skips]
        node = self.node_at(line)
        calls = [each for each in ast.walk(node) if isinstance(each, ast.Call)] if node else []
        return [Site(self.module, (_opaque(calls[0] if calls else node), *self.guards(node)))] if node else []

    def _lines_of(self, skip: ast.expr) -> list[int]:
        """Before Python 3.11, a decorator is applied on the line of its `def`."""
        owner = self._parents[skip]
        is_decorator = isinstance(owner, Function | ast.ClassDef)
        return [*span(skip), *([getattr(owner, "lineno", 0)] if is_decorator else [])]

    def node_at(self, line: int) -> ast.AST | None:
        """The first node that starts on a line."""
        return next((node for node in self._parents if getattr(node, "lineno", 0) == line), None)

    def guards(self, node: ast.AST) -> Iterator[ast.expr]:
        """What must hold for the node to be reached, once its function or module has been entered."""
        while parent := self._parents.get(node):
            yield from _guards_in(parent, node)
            if isinstance(parent, Function) and node in parent.body:
                return
            node = parent

    def guard_site(self, node: ast.AST) -> Site:
        """For a definition: the site that leaves it out."""
        guards = list(self.guards(node))
        return Site(self.module, (_negated(ast.BoolOp(ast.And(), guards)),) if guards else ())


def _own_condition(skip: ast.expr) -> list[ast.expr]:
    name = last_name(skip)
    if not isinstance(skip, ast.Call) or name in _ALWAYS:
        return []
    if name == "importorskip":
        return [_lacks(skip.args[0] if skip.args else skip)]
    if name == "xfail" and "mark" not in ast.unparse(skip.func):
        return []  # the function, whose argument is a reason
    given = [keyword.value for keyword in skip.keywords if keyword.arg == "condition"]
    given = given or (skip.args if name in ("skipif", "xfail") else skip.args[:1])
    if not given:
        return []
    if name == "skipUnless":
        return [_negated(given[0])]
    return [ast.BoolOp(ast.Or(), [_as_code(each) for each in given])]


def _as_code(condition: ast.expr) -> ast.expr:
    """pytest takes a string for an expression."""
    text = string_of(condition)
    module = parse_afresh(text.strip().encode()) if text else None
    first = module.body[0] if module and module.body else None
    return first.value if isinstance(first, ast.Expr) else condition


def _lacks(module: ast.expr) -> ast.expr:
    """A standard module that is missing here belongs to another platform or a newer interpreter."""
    if (string_of(module) or "").partition(".")[0] in _STANDARD_MODULES:
        return ast.Compare(ast.Name("sys.platform"), [ast.Eq()], [ast.Constant(sys.platform)])
    return _opaque(module)


def _opaque(node: ast.AST) -> ast.expr:
    """A condition of unknown value, which is the same wherever this text is."""
    return ast.Call(ast.Name("unknown"), [ast.Constant(ast.unparse(node))], [])


def _negated(condition: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), condition)


def _guards_in(parent: ast.AST, child: ast.AST) -> Iterator[ast.expr]:
    if isinstance(parent, ast.If | ast.IfExp | ast.While) and child is not parent.test:
        body = parent.body if isinstance(parent.body, list) else [parent.body]
        yield parent.test if child in body else _negated(parent.test)
    elif isinstance(parent, ast.Try) and isinstance(child, ast.ExceptHandler):
        yield from _guards_of_handler(parent, child)
    elif isinstance(parent, ast.match_case):
        yield _opaque(parent.pattern)
    elif isinstance(parent, ast.BoolOp) and child is not parent.values[0]:
        yield _opaque(parent)
    for block in (getattr(parent, name, None) for name in ("body", "orelse")):
        if isinstance(block, list) and child in block:
            yield from _earlier_exits(block[: block.index(child)])


def _guards_of_handler(attempt: ast.Try, handler: ast.ExceptHandler) -> Iterator[ast.expr]:
    """To skip when an assertion fails is to expect the failure: that is no condition."""
    if catches_failures(handler) and any(map(asserts, attempt.body)):
        return
    match attempt.body:
        case [ast.Import([ast.alias(name)]) | ast.ImportFrom(str(name))]:
            yield _lacks(ast.Constant(name))
        case _:
            yield _opaque(ast.Module(attempt.body, []))


def _earlier_exits(statements: Sequence[ast.stmt]) -> Iterator[ast.expr]:
    for statement in statements:
        if isinstance(statement, Function | ast.ClassDef):
            continue
        if (
            isinstance(statement, ast.If)
            and statement.body
            and isinstance(statement.body[-1], ast.Return | ast.Continue)
        ):
            yield _negated(statement.test)
        elif any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            yield _opaque(statement)


def catches_failures(handler: ast.ExceptHandler) -> bool:
    kinds = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    return any((last_name(kind) if kind else "") in _CATCHES_FAILURES for kind in kinds)


def asserts(node: ast.AST) -> bool:
    """Whether there is a check in it."""
    names = (last_name(each) for each in ast.walk(node) if isinstance(each, ast.Call))
    has_statement = any(isinstance(each, ast.Assert) for each in ast.walk(node))
    return has_statement or any(name.startswith("assert") or name in ("raises", "warns", "fail") for name in names)


def decide(sites: Sequence[Site], version: tuple[int, ...]) -> Why | None:
    """Of a skip that needs the conditions of all these sites. None if it cannot take effect here."""

    def holds(where: worlds.World) -> bool | None:
        values = [worlds.truth(each, site.module, where) for site in sites for each in site.conditions]
        if False in values:
            return False
        return None if None in values else True

    here = holds(worlds.world(version))
    if here is False:
        return None
    if here is None:
        return Why.CONDITIONAL
    if not all(map(holds, worlds.other_platforms_and_newer(version))):
        return Why.OTHER_PLATFORM
    return Why.ALWAYS if all(map(holds, worlds.older(version))) else Why.CONDITIONAL
