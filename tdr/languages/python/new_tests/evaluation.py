"""The value of a Python condition on one platform and interpreter, found without running it."""

import ast
import operator
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tdr.languages.python.new_tests.platforms import PlatformFacts
from tdr.languages.python.syntax import imports, parse

_COMPARISONS: dict[type, Callable[[Any, Any], object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, group: item in group,
    ast.NotIn: lambda item, group: item not in group,
}
_STRING_METHODS = ("startswith", "endswith", "lower", "upper", "casefold")
IMPORT_DEPTH = 2  # a condition may use a constant of another module, and that one of a third
_MAX_DEPTH = 6  # of names that stand for other names


class _UnknownValue(Exception):
    """It depends on more than the platform and the interpreter."""


@dataclass(frozen=True)
class Namespace:
    """The names of one file."""

    path: str
    sources: Mapping[str, bytes]  # by path: this file, and those that it may take names from

    @cached_property
    def tree(self) -> ast.Module:
        return parse(self.sources.get(self.path)) or ast.Module([], [])

    @cached_property
    def imported(self) -> dict[str, str]:
        return imports(self.tree)

    @cached_property
    def constants(self) -> dict[str, ast.expr]:
        """Names that are bound once in the whole file. A function that only returns something stands for that."""
        nodes = list(ast.walk(self.tree))
        bindings = Counter(map(_bound_name, nodes))
        values = dict(filter(None, map(_named_value, nodes)))
        return {name: value for name, value in values.items() if bindings[name] == 1 and name not in self.imported}

    @cached_property
    def _others(self) -> dict[str, "Namespace"]:
        return {path: Namespace(path, self.sources) for path in self.sources}

    def of_module(self, dotted: str) -> "Namespace":
        paths = files_of_module(dotted, self.sources)
        if len(paths) != 1:
            raise _UnknownValue
        return self._others[paths[0]]


def _bound_name(node: ast.AST) -> str:
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            return name
    return ""


def _named_value(node: ast.AST) -> tuple[str, ast.expr] | None:
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            return name, value
        case ast.FunctionDef(name, body=[ast.Return(ast.expr() as value), *_]):
            return name, value
    return None


def files_of_module(dotted: str, paths: Collection[str]) -> list[str]:
    """Those of the paths that a module's name may stand for."""
    stem = "/" + dotted.strip(".").replace(".", "/")
    return [path for path in paths if f"/{path}".endswith((f"{stem}.py", f"{stem}/__init__.py"))]


def imported_files(sources: Collection[bytes], paths: Collection[str]) -> set[str]:
    """Those of the paths that these sources may import."""
    names: set[str] = set()
    for module in filter(None, map(parse, sources)):
        names.update(imports(module).values())
    modules = names | {name.rpartition(".")[0] for name in names}
    files: set[str] = set()
    for name in modules:
        if name.strip("."):
            files.update(files_of_module(name, paths))
    return files


@dataclass(frozen=True)
class Evaluator:
    names: Namespace
    facts: PlatformFacts
    depth: int = 0

    def truth(self, node: ast.expr) -> bool | None:
        """None if it cannot be told."""
        if isinstance(node, ast.BoolOp):
            decisive = isinstance(node.op, ast.Or)  # one part with this value decides the whole
            parts = [self.truth(part) for part in node.values]
            if decisive in parts:
                return decisive
            return None if None in parts else not decisive
        try:
            return bool(self._value(node))
        except (_UnknownValue, TypeError, LookupError, AttributeError, ValueError):
            return None

    def _known_truth(self, node: ast.expr) -> bool:
        truth = self.truth(node)
        if truth is None:
            raise _UnknownValue
        return truth

    def _value(self, node: ast.expr | None) -> Any:
        match node:
            case None:
                return None
            case ast.Constant(value):
                return value
            case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts):
                return tuple(map(self._value, parts))
            case ast.UnaryOp(ast.Not(), operand):
                return not self._known_truth(operand)
            case ast.BoolOp():
                return self._known_truth(node)
            case ast.Compare():
                return self._comparison(node)
            case ast.Slice(lower, upper):
                return slice(self._value(lower), self._value(upper))
            case ast.Subscript(whole, part):
                return self._value(whole)[self._value(part)]
            case ast.Call():
                return self._call(node)
            case ast.Name() | ast.Attribute():
                return self._named(ast.unparse(node))
        raise _UnknownValue

    def _comparison(self, node: ast.Compare) -> bool:
        values = [self._value(side) for side in (node.left, *node.comparators)]
        return all(_COMPARISONS[type(sign)](values[at], values[at + 1]) for at, sign in enumerate(node.ops))

    def _call(self, call: ast.Call) -> Any:
        match call:
            case ast.Call(ast.Attribute(text, method), arguments) if method in _STRING_METHODS:
                return getattr(self._value(text), method)(*map(self._value, arguments))
            case ast.Call(ast.Name("bool"), [argument]):
                return self._known_truth(argument)
            case ast.Call(function, [], []):
                return self._value(function)
        raise _UnknownValue

    def _named(self, name: str) -> Any:
        if self.depth > _MAX_DEPTH:
            raise _UnknownValue
        if name in self.names.constants:
            return Evaluator(self.names, self.facts, self.depth + 1)._value(self.names.constants[name])
        head, dot, rest = name.partition(".")
        dotted = self.names.imported.get(head, head) + dot + rest
        if dotted in self.facts:
            return self.facts[dotted]
        module, _, member = dotted.rpartition(".")
        return Evaluator(self.names.of_module(module), self.facts, self.depth + 1)._named(member)
