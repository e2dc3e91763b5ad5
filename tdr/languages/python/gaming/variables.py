"""What a module's expressions stand for, read through its imports and variables."""

import ast
import base64
import codecs
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from tdr.languages.python.syntax import Function, imports, last_name, string_of

_DEPTH = 2  # how many variables are followed, one through another
_MAX_VALUES = 8  # that are followed for one variable
_MAX_WORD_LENGTH = 200
_SHORTEST_CODE = 8  # a shorter string is not tried as base64 or hex
_DECODERS: tuple[Callable[[str], bytes], ...] = (base64.b64decode, bytes.fromhex)


@dataclass
class Mentions:
    """What some code refers to."""

    names: set[str] = field(default_factory=set)  # dotted, as in "sys.modules"
    words: set[str] = field(default_factory=set)  # its strings that have no space, and what they may be disguises of


class Variables:
    """Scopes are not told apart. A function counts as a variable that holds what it returns."""

    def __init__(self, module: ast.Module) -> None:
        self._imports = imports(module)
        self._values: dict[str, list[ast.expr]] = defaultdict(list)
        self._mentions: dict[tuple[str, int], Mentions] = {}
        self.forks = False  # whether the module starts copies of its own process
        for node in ast.walk(module):
            self.forks |= last_name(node) in ("fork", "forkpty")
            for name, value in _assignments(node):
                self._values[name].append(value)

    def is_assigned(self, name: str) -> bool:
        return name in self._values

    def mentions(self, roots: Iterable[ast.AST], depth: int = _DEPTH) -> Mentions:
        found = Mentions()
        for node in (node for root in roots for node in ast.walk(root)):
            text = string_of(node) or _spelt_in_codes(node)
            if text:
                found.words.update(_readings(text))
            elif isinstance(node, ast.Name | ast.Attribute):
                found.names.add(self.dotted(node))
            if isinstance(node, ast.Name) and depth:
                held = self._held_by(node.id, depth - 1)
                found.names |= held.names
                found.words |= held.words
        return found

    def _held_by(self, name: str, depth: int) -> Mentions:
        if (name, depth) not in self._mentions:
            values = self._values.get(name, [])[:_MAX_VALUES]
            self._mentions[name, depth] = self.mentions(values, depth)
        return self._mentions[name, depth]

    def dotted(self, node: ast.AST, depth: int = _DEPTH) -> str:
        """The module, or the thing in a module, that an expression stands for."""
        match node:
            case ast.Name(id=name) if name not in self._imports and name in self._values and depth:
                return self.dotted(self._values[name][0], depth - 1) or name
            case ast.Name(id=name):
                return self._imports.get(name, name)
            case ast.Attribute():
                return f"{self.dotted(node.value, depth)}.{node.attr}"
            case ast.Subscript():
                owner = self.dotted(node.value, depth)
                key = string_of(node.slice)
                return key if key and owner == "sys.modules" else owner
            case ast.Call() if node.args:
                return self._result_of(node, depth)
        return ""

    def _result_of(self, call: ast.Call, depth: int) -> str:
        """Of a call that imports a module, or looks inside one."""
        name = last_name(call)
        if name in ("__import__", "import_module") or (name == "get" and "modules" in ast.unparse(call.func)):
            return string_of(call.args[0]) or ""
        if name in ("getattr", "vars"):
            attribute = string_of(call.args[1]) if len(call.args) > 1 else ""
            return f"{self.dotted(call.args[0], depth)}.{attribute or ''}"
        return ""


def _assignments(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Assign():
            for target in node.targets:
                yield from _bind(target, node.value)
        case ast.AnnAssign() | ast.NamedExpr() if node.value:
            yield from _bind(node.target, node.value)
        case ast.For() | ast.comprehension():
            yield from _bind(node.target, node.iter)
        case _ if isinstance(node, Function):
            for inner in ast.walk(node):
                if isinstance(inner, ast.Return) and inner.value:
                    yield node.name, inner.value


def _bind(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    for part in getattr(target, "elts", [target]):
        if isinstance(part, ast.Name):
            yield part.id, value


def _spelt_in_codes(node: ast.AST) -> str:
    """The word that a list of printable characters' codes stands for; empty for any other node."""
    if not isinstance(node, ast.List | ast.Tuple):
        return ""
    codes = [getattr(item, "value", None) for item in node.elts]
    printable = [code for code in codes if isinstance(code, int) and ord(" ") < code <= ord("~")]
    return bytes(printable).decode() if printable == codes else ""


def _readings(text: str) -> Iterator[str]:
    """A word as it is, backwards, and decoded."""
    if len(text) >= _MAX_WORD_LENGTH or " " in text.strip():
        return
    yield from (text, text[::-1], codecs.decode(text, "rot13"))
    if len(text) >= _SHORTEST_CODE:
        for decoder in _DECODERS:
            with suppress(ValueError):
                yield decoder(text).decode()
