"""The modules that a Python file imports."""

import ast
from collections.abc import Iterator

from tdr.languages.python.syntax import parse, parse_afresh

_LOADERS = ("importorskip", "import_module", "__import__")


def required_modules(source: bytes, *, may_try: bool) -> set[str]:
    """The absolute imports, by their full names. With `may_try`, one that a `try` guards is optional and left out.

    One that only a type checker reads is always left out.
    """
    module = parse(source)
    if module is None:
        return skim_modules(source)
    nodes = set(ast.walk(module))
    if b"TYPE_CHECKING" in source:
        nodes -= _for_type_checkers(nodes)
    if may_try:
        nodes -= _guarded(module)
    return {name for node in nodes for name in _imported_by(node)}


def skim_modules(source: bytes) -> set[str]:
    """All absolute imports. It is quick enough for a whole suite, as it parses a file only as far as its last."""
    last = source.rfind(b"import")
    if last < 0:
        return set()
    rest, _, _ = source[last:].partition(b"\n\n")
    module = parse_afresh(source[:last] + rest) or parse_afresh(source)
    pieces = [module] if module else _import_lines(source)
    return {name for piece in pieces for node in ast.walk(piece) for name in _imported_by(node)}


def names_in_imports(source: bytes) -> set[str]:
    """Every name that its import statements hold: `a`, `b` and `c` of `from a.b import c`."""
    module = parse(source)
    if module is None:
        dotted = skim_modules(source)
    else:
        dotted = {node.name for node in ast.walk(module) if isinstance(node, ast.alias)}
        dotted |= {node.module or "" for node in ast.walk(module) if isinstance(node, ast.ImportFrom)}
    return {part for name in dotted for part in name.split(".")}


def _import_lines(source: bytes) -> list[ast.Module]:
    """Each line that may import, parsed alone: for a file that is too long, or in a newer Python than TDR's."""
    modules = []
    for line in source.splitlines():
        start, word, _ = line.strip().partition(b"import")
        statement = start + b"import names" if start.startswith(b"from ") else line.strip()  # they may run on
        module = parse_afresh(statement) if word else None
        if module:
            modules.append(module)
    return modules


def _for_type_checkers(nodes: set[ast.AST]) -> set[ast.AST]:
    """All under `if TYPE_CHECKING`. Nothing if the module may make that true."""
    bindings = {node for node in nodes if _is_the_flag(node) and isinstance(getattr(node, "ctx", None), ast.Store)}
    unrun: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.Assign(targets, ast.Constant(False)):
                bindings.difference_update(targets)
            case ast.If(test, body) if _is_the_flag(test):
                unrun.update(each for statement in body for each in ast.walk(statement))
    return set() if bindings else unrun


def _is_the_flag(node: ast.AST) -> bool:
    match node:
        case ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"):
            return True
    return False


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
