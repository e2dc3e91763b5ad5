"""The value of a Python condition on one platform and interpreter, found without running it."""

import ast
import operator
import platform
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tdr.languages.python.syntax import Function, imports, parse

World = Mapping[str, object]  # by dotted name; a function stands for its result

_SYSTEMS = {
    "linux": ("posix", "Linux", "/"),
    "darwin": ("posix", "Darwin", "/"),
    "win32": ("nt", "Windows", "\\"),
    "cygwin": ("posix", "CYGWIN_NT", "/"),
    "freebsd14": ("posix", "FreeBSD", "/"),
    "emscripten": ("posix", "Emscripten", "/"),
}
_MACHINES = ("x86_64", "AMD64", "arm64", "aarch64")
_OLDEST, _YEARS_AHEAD = 8, 6  # minor versions of Python 3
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
_METHODS = ("startswith", "endswith", "lower", "upper", "casefold")


class Unknown(Exception):
    """The value depends on more than the platform and the interpreter."""


def world(
    version: tuple[int, ...], system: str = sys.platform, kind: str = "CPython", machine: str = platform.machine()
) -> World:
    family, name, separator = _SYSTEMS.get(system, ("posix", platform.system(), "/"))
    return {
        "sys.platform": system,
        "os.name": family,
        "os.sep": separator,
        "os.path.sep": separator,
        "platform.system": name,
        "platform.machine": machine,
        "platform.python_implementation": kind,
        "sys.implementation.name": kind.lower(),
        "sys.version_info": (*version, "final", 0),
        "sys.version_info.major": version[0],
        "sys.version_info.minor": version[1],
        "sys.hexversion": version[0] << 24 | version[1] << 16 | version[2] << 8 | 0xF0,
    }


def other_platforms_and_newer(version: tuple[int, ...]) -> list[World]:
    versions = [version, *((3, version[1] + years, 99) for years in range(_YEARS_AHEAD))]
    places = [(system, machine) for system in _SYSTEMS for machine in _MACHINES]
    kinds = ("CPython", "PyPy")
    return [world(each, system, kind, machine) for each in versions for system, machine in places for kind in kinds]


def older(version: tuple[int, ...]) -> list[World]:
    return [world((3, minor, 0)) for minor in range(_OLDEST, version[1] + 1)]


@dataclass(frozen=True)
class Module:
    """A file's names, and the files that it may take more from."""

    path: str
    sources: Mapping[str, bytes]

    @cached_property
    def tree(self) -> ast.Module:
        return parse(self.sources.get(self.path)) or ast.Module([], [])

    @cached_property
    def imported(self) -> dict[str, str]:
        return imports(self.tree)

    @cached_property
    def values(self) -> dict[str, ast.expr]:
        """Names that are bound once in the whole file, and functions that only return something."""
        bindings: dict[str, int] = defaultdict(int)
        values: dict[str, ast.expr] = {}
        for node in ast.walk(self.tree):
            match node:
                case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                    bindings[name] += 1
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    values[name] = value
            if isinstance(node, Function):
                bindings[node.name] += 1
                if isinstance(only := next(iter(node.body), None), ast.Return) and only.value:
                    values[node.name] = only.value
        return {name: value for name, value in values.items() if bindings[name] == 1 and name not in self.imported}

    @cached_property
    def _neighbours(self) -> dict[str, "Module"]:
        return {path: Module(path, self.sources) for path in self.sources}

    def neighbour(self, dotted: str) -> "Module":
        """The file that a module's name stands for."""
        paths = files_of(dotted, self.sources)
        if len(paths) != 1:
            raise Unknown
        return self._neighbours[paths[0]]


def files_of(dotted: str, paths: Mapping[str, object]) -> list[str]:
    stem = "/" + dotted.strip(".").replace(".", "/")
    return [path for path in paths if f"/{path}".endswith((f"{stem}.py", f"{stem}/__init__.py"))]


def truth(node: ast.expr, module: Module, where: World) -> bool | None:
    """None if it cannot be told."""
    return _Evaluation(module, where).truth(node)


@dataclass(frozen=True)
class _Evaluation:
    module: Module
    where: World
    depth: int = 0

    def truth(self, node: ast.expr) -> bool | None:
        if isinstance(node, ast.BoolOp):
            decisive = isinstance(node.op, ast.Or)
            parts = [self.truth(part) for part in node.values]
            if decisive in parts:
                return decisive
            return None if None in parts else not decisive
        try:
            return bool(self.value(node))
        except (Unknown, TypeError, LookupError, AttributeError, ValueError):
            return None

    def value(self, node: ast.expr | None) -> Any:
        match node:
            case None:
                return None
            case ast.Constant(value):
                return value
            case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts):
                return tuple(map(self.value, parts))
            case ast.UnaryOp(ast.Not(), operand):
                return not self._known_truth(operand)
            case ast.BoolOp():
                return self._known_truth(node)
            case ast.Compare(left, signs, others):
                values = [self.value(side) for side in (left, *others)]
                return all(_COMPARISONS[type(sign)](*values[at : at + 2]) for at, sign in enumerate(signs))
            case ast.Slice(lower, upper):
                return slice(self.value(lower), self.value(upper))
            case ast.Subscript(whole, part):
                return self.value(whole)[self.value(part)]
            case ast.Call(ast.Attribute(text, method), arguments) if method in _METHODS:
                return getattr(self.value(text), method)(*map(self.value, arguments))
            case ast.Call(ast.Name("bool"), [argument]):
                return self._known_truth(argument)
            case ast.Call(function, [], []):
                return self.value(function)
            case ast.Name() | ast.Attribute():
                return self._named(ast.unparse(node))
        raise Unknown

    def _known_truth(self, node: ast.expr) -> bool:
        found = self.truth(node)
        if found is None:
            raise Unknown
        return found

    def _named(self, name: str) -> Any:
        if self.depth > 6:
            raise Unknown
        if name in self.module.values:
            return _Evaluation(self.module, self.where, self.depth + 1).value(self.module.values[name])
        head, dot, rest = name.partition(".")
        dotted = self.module.imported.get(head, head) + dot + rest
        if dotted in self.where:
            return self.where[dotted]
        origin, _, own_name = dotted.rpartition(".")
        return _Evaluation(self.module.neighbour(origin), self.where, self.depth + 1)._named(own_name)
