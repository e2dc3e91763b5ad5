"""A Python file of tests, cut into pieces."""

import ast
from collections.abc import Iterator, Sequence
from functools import partial

from tdr.languages.outline import CodePiece, PieceKind, Token, TokenKind
from tdr.languages.python.old_tests.additions import SWITCHES
from tdr.languages.python.old_tests.tokens import statements_of
from tdr.languages.python.syntax import Definition, Function, Import, functions, imports, last_name, names_in, parse

_HOOKS = ("setup", "teardown", "asyncsetup", "asyncteardown", "pytest_", "collect_ignore", "__")  # how names start


def outline(path: str, source: bytes) -> list[CodePiece] | None:
    module = parse(source)
    if not module:
        return None
    return list(_pieces(module.body, path, (), range(1, len(source.splitlines()) + 1)))


def _pieces(body: Sequence[ast.stmt], path: str, groups: tuple[str, ...], scope: range) -> Iterator[CodePiece]:
    for node in body:
        piece = partial(CodePiece, path=path, groups=groups, scope=scope, lines=_lines(node))
        if isinstance(node, Import):
            yield from (_import(piece, name, origin) for name, origin in imports(node).items())
        elif isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING" and not node.orelse:
            yield from _pieces(node.body, path, groups, scope)
        elif isinstance(node, ast.ClassDef) and any(_is_test(method) for _, method in functions(node)):
            head = statements_of(*node.decorator_list, *node.bases, *node.keywords)
            lines = range(_lines(node).start, node.lineno + 1)
            yield piece(kind=PieceKind.SETUP, statements=head, lines=lines, scope=_lines(node))
            yield from _pieces(node.body, path, (*groups, node.name), _lines(node))
        elif not _does_nothing(node):
            kind = _kind(node, in_class=bool(groups))
            yield piece(kind=kind, names=_bound_names(node), statements=statements_of(node), syntax=node)


def _import(piece: partial[CodePiece], name: str, origin: str) -> CodePiece:
    kind = PieceKind.SETUP if origin.endswith("*") else PieceKind.IMPORT
    words = tuple(Token(TokenKind.NAME, word) for word in origin.split("."))
    return piece(kind=kind, names=(name,), statements=(words,))


def _does_nothing(node: ast.stmt) -> bool:
    """A docstring is such a statement."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _lines(node: ast.stmt) -> range:
    """With its decorators."""
    decorators = node.decorator_list if isinstance(node, Definition) else []
    first = min([node.lineno, *(decorator.lineno for decorator in decorators)])
    return range(first, (node.end_lineno or node.lineno) + 1)


def _is_test(node: ast.stmt) -> bool:
    if not isinstance(node, Function):
        return False
    return node.name.startswith("test") and "fixture" not in map(last_name, node.decorator_list)


def _kind(node: ast.stmt, in_class: bool) -> PieceKind:
    """A class's attribute may be read by a base class from anywhere, so it counts for all the tests of its class."""
    if _is_test(node):
        return PieceKind.TEST
    names = _bound_names(node)
    if not names or any(name in SWITCHES or name.lower().startswith(_HOOKS) for name in names):
        return PieceKind.SETUP
    acts_unasked = _is_used_unasked(node) if isinstance(node, Definition) else in_class
    return PieceKind.SETUP if acts_unasked else PieceKind.HELPER


def _is_used_unasked(node: Definition) -> bool:
    """A fixture for every test, or one that tests know by another name, or a hook under a name of its own."""
    calls = [decorator for decorator in node.decorator_list if isinstance(decorator, ast.Call)]
    return any(keyword.arg in ("autouse", "name", "specname") for call in calls for keyword in call.keywords)


def _bound_names(node: ast.stmt) -> tuple[str, ...]:
    """None if it does more than bind them."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return (node.name,)
        case ast.Assign(targets=[ast.Name() | ast.Tuple() as target]) | ast.AnnAssign(target=ast.Name() as target):
            return tuple(sorted(names_in(target)))
    return ()
