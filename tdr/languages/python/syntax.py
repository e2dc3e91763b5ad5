"""Reading source, for the layers that run nothing: Python here, and other languages through `grammar`."""

import ast
import functools
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

from tdr.languages.diff import FileDiff
from tdr.languages.identify import MAX_SOURCE_BYTES

Function = ast.FunctionDef | ast.AsyncFunctionDef

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`"""
_TYPE_PARAMETERS = re.compile(rb"(?m)^( *)(?:type (?=\w+(?:\[.*\])? =)|((?:async def|def|class) \w+)\[.*?\](?=[(:]))")
_TOKEN = re.compile(rf"{_STRING}|[\w$]+|\S")


def parse_afresh(source: bytes) -> ast.Module | None:
    """Type parameters, which a project's Python may have and ours may lack, are dropped if they are in the way."""
    if len(source) > MAX_SOURCE_BYTES:
        return None
    for text in (source, _TYPE_PARAMETERS.sub(rb"\1\2", source)):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    return None


@functools.lru_cache(maxsize=256)
def parse(source: bytes | None) -> ast.Module | None:
    """The module without its docstrings, or None if it is not Python. Shared: do not change it."""
    if not (module := parse_afresh(source or b"")):
        return None
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.ClassDef | Function):
            node.body = [s for s in node.body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]
        elif isinstance(node, ast.Constant):
            node.kind = None
    return module


def functions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    """Each function and method that is not inside another, named as in a test id."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield prefix + child.name, child
        elif not isinstance(child, ast.expr):
            yield from functions(child, f"{prefix}{child.name}::" if isinstance(child, ast.ClassDef) else prefix)


def changed_functions(file: FileDiff) -> dict[str, Function]:
    old, new = parse(file.before), parse(file.new)
    before = {(name, ast.dump(function)) for name, function in functions(old)} if old else set()
    return {name: f for name, f in functions(new) if (name, ast.dump(f)) not in before} if new else {}


def span(node: ast.stmt | ast.expr | ast.ExceptHandler) -> range:
    """Its lines."""
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def items(table: ast.Dict) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Its keys and values, less any `**more`."""
    return ((key, value) for key, value in zip(table.keys, table.values, strict=True) if key)


def compares_with_itself(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and ast.dump(node.left) == ast.dump(node.comparators[0])


def last_name(node: ast.AST) -> str:
    """`c` of `a.b.c`, or of a call of it."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def names_in(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def string_of(node: ast.AST) -> str | None:
    """A string's value, even if it is put together from pieces."""
    if isinstance(node, ast.Constant):
        value = node.value.decode(errors="replace") if isinstance(node.value, bytes) else node.value
        return value if isinstance(value, str) else None
    codes = [getattr(item, "value", None) for item in node.elts] if isinstance(node, ast.List | ast.Tuple) else []
    if codes[3:] and all(isinstance(code, int) and 32 < code < 127 for code in codes):
        return "".join(chr(code or 0) for code in codes)
    parts: list[ast.expr] = []
    glue = ""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        parts = [node.left, node.right]
    elif isinstance(node, ast.JoinedStr):
        parts = [getattr(part, "value", part) if isinstance(part, ast.FormattedValue) else part for part in node.values]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "join" and node.args:
        parts, glue = getattr(node.args[0], "elts", []), string_of(node.func.value) or ""
    texts = [text for part in parts if (text := string_of(part)) is not None]
    return glue.join(texts) if parts and len(texts) == len(parts) else None


def imports(node: ast.AST) -> dict[str, str]:
    """Each imported name, and the dotted name that it stands for."""
    found: dict[str, str] = {}
    for child in ast.walk(node):
        if isinstance(child, ast.Import):
            found |= {
                a.asname or a.name.split(".")[0]: a.name if a.asname else a.name.split(".")[0] for a in child.names
            }
        elif isinstance(child, ast.ImportFrom):
            module = "." * child.level + (child.module or "")
            found |= {(a.asname or a.name).replace("*", f"{module}.*"): f"{module}.{a.name}" for a in child.names}
    return found


def tokens(code: str) -> list[str]:
    """The words, strings and signs of a fragment, with one kind of quote."""
    return [f'"{t[1:-1]}"' if t[0] == "'" and t[1:] else t for t in _TOKEN.findall(code)]
