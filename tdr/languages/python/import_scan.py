"""The modules that a Python file imports."""

import ast
import re
from collections.abc import Iterator

from tdr.languages.python.syntax import parse

_LOADERS = ("importorskip", "import_module", "__import__")
_IMPORT_LINE = re.compile(rb"""(?m)(?:^[ \t]*(?:import|from) +|importorskip\(\s*["'])(\w[\w.]*)""")


def required_modules(source: bytes, *, may_try: bool) -> set[str]:
    """The absolute imports, by their full names. With `may_try`, one that a `try` guards is optional and left out."""
    module = parse(source)
    if module is None:
        return skim_modules(source)
    nodes = set(ast.walk(module))
    if may_try:
        nodes -= _guarded(module)
    return {name for node in nodes for name in _imported_by(node)}


def skim_modules(source: bytes) -> set[str]:
    """A rough answer by lines, with no parse: for a whole suite of files, or one in a newer Python than TDR's."""
    return {name.decode() for name in _IMPORT_LINE.findall(source)}


def names_in_imports(source: bytes) -> set[str]:
    """Every name that its import statements hold: `a`, `b` and `c` of `from a.b import c`."""
    module = parse(source)
    if module is None:
        dotted = skim_modules(source)
    else:
        dotted = {node.name for node in ast.walk(module) if isinstance(node, ast.alias)}
        dotted |= {node.module or "" for node in ast.walk(module) if isinstance(node, ast.ImportFrom)}
    return {part for name in dotted for part in name.split(".")}


def _guarded(module: ast.Module) -> set[ast.AST]:
    guarded: set[ast.AST] = set()
    for node in ast.walk(module):
        if isinstance(node, ast.Try) and node.handlers:
            for statement in node.body:
                guarded.update(ast.walk(statement))
    return guarded


def _imported_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import(names=aliases):
            yield from (alias.name for alias in aliases)
        case ast.ImportFrom(module=str(name), level=0):
            yield name
        case ast.Call(func=ast.Name(id=loader) | ast.Attribute(attr=loader), args=[ast.Constant(value=value), *_]):
            if loader in _LOADERS:
                yield str(value)
