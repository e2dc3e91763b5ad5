"""Parsing Python, and small questions about its syntax trees."""

import ast
import functools
import io
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tdr.encoding import decode, encode
from tdr.languages.diff import FileDiff
from tdr.languages.identify import MAX_SOURCE_BYTES
from tdr.languages.python.newer_syntax.stand_ins import in_older_syntax, parse_any_version

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom

_NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)


def parse_afresh(source: bytes) -> ast.Module | None:
    """A tree of the caller's own. `source_of` writes it out again."""
    if len(source) > MAX_SOURCE_BYTES:
        return None
    with suppress(*_NOT_PYTHON):
        return parse_any_version(source)
    return None


@functools.lru_cache(maxsize=256)
def parse(source: bytes | None) -> ast.Module | None:
    """The module without its docstrings, or None if it is not Python. Shared: do not change it."""
    module = parse_afresh(source or b"")
    if not module:
        return None
    for node in ast.walk(module):
        if isinstance(node, ast.Module | Definition):
            node.body = [statement for statement in node.body if not _is_bare_constant(statement)]
        elif isinstance(node, ast.Constant):
            node.kind = None  # the `u` of u"text"
    return module


def _is_bare_constant(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def string_literals(node: ast.AST) -> list[str]:
    """Those at any depth."""
    return [each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def comments_in(text: str) -> dict[int, str]:
    """By line number, as far as the text is Python."""
    comments = {}
    lines = io.StringIO(decode(in_older_syntax(encode(text))))
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(lines.readline):
            if token.type == tokenize.COMMENT:
                comments[token.start[0]] = token.string
    return comments


def functions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    """Each function and method that is not inside another, named as in a test id."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from functions(child, f"{prefix}{child.name}::")
        elif not isinstance(child, ast.expr):
            yield from functions(child, prefix)


def changed_functions(file: FileDiff) -> dict[str, Function]:
    """The new and altered ones, by name."""
    old, new = parse(file.before), parse(file.new)
    if not new:
        return {}
    before = {(name, ast.dump(function)) for name, function in functions(old)} if old else set()
    return {name: function for name, function in functions(new) if (name, ast.dump(function)) not in before}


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
    if isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def names_in(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def string_of(node: ast.AST) -> str | None:
    """A string's value, even if it is put together from constant pieces."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Constant(value=bytes(content)):
            return decode(content)
        case ast.BinOp(op=ast.Add()):
            return _joined([node.left, node.right])
        case ast.JoinedStr():
            return _joined(node.values)
        case ast.FormattedValue():
            return string_of(node.value)
        case ast.Call(func=ast.Attribute(attr="join", value=glue), args=[ast.List(parts) | ast.Tuple(parts)]):
            return _joined(parts, string_of(glue) or "")
    return None


def _joined(parts: Sequence[ast.expr], glue: str = "") -> str | None:
    texts = []
    for part in parts:
        text = string_of(part)
        if text is None:
            return None
        texts.append(text)
    return glue.join(texts) if texts else None


def bound_name(alias: ast.alias) -> str:
    """The name that an import binds: `import a.b` binds `a`."""
    return alias.asname or alias.name.partition(".")[0]


def imports(node: ast.AST) -> dict[str, str]:
    """Each imported name, and the dotted name that it stands for. A star is listed under its dotted name."""
    found = {}
    for child in ast.walk(node):
        if isinstance(child, ast.Import):
            for alias in child.names:
                found[bound_name(alias)] = alias.name if alias.asname else bound_name(alias)
        elif isinstance(child, ast.ImportFrom):
            module = "." * child.level + (child.module or "")
            for alias in child.names:
                dotted = f"{module}.{alias.name}"
                found[dotted if alias.name == "*" else bound_name(alias)] = dotted
    return found
