"""Python test code as tokens. What cannot change a result is left out: messages, docstrings, most annotations."""

import ast
from collections.abc import Iterator
from itertools import groupby

from tdr.languages.outline import ROW, Statement, Token, TokenKind
from tdr.languages.python.old_tests.assertions import as_assert
from tdr.languages.python.old_tests.statements import SKIPS
from tdr.languages.python.syntax import Function, last_name

_SIGNS: dict[type[ast.AST], str] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.Is: "===",
    ast.NotEq: "!=",
    ast.IsNot: "!==",
    ast.Or: "||",
    ast.In: "in",
    ast.NotIn: "in not",
    ast.If: "if",
    ast.IfExp: "if else",
    ast.ExceptHandler: "catch",
    ast.For: "for",
    ast.Assert: "assert",
    ast.Return: "return",
    ast.Continue: "continue",
    ast.Break: "break",
}
_NEXT = Token(TokenKind.SIGN, ";")  # stands between statements
_END = Token(TokenKind.SIGN, ")")
_BLOCKS = ("body", "orelse", "finalbody", "decorator_list")


def statements_of(*nodes: ast.AST) -> tuple[Statement, ...]:
    tokens = [token for node in nodes for token in (*_outermost(node), _NEXT)]
    return tuple(tuple(group) for is_gap, group in groupby(tokens, _NEXT.__eq__) if not is_gap)


def _outermost(node: ast.AST) -> Iterator[Token]:
    """The name of a test or a fixture is its piece's, and pytest reads no annotation of either."""
    if not isinstance(node, Function) or not _is_called_by_pytest(node):
        yield from _tokens(node)
        return
    yield Token(TokenKind.SIGN, type(node).__name__)
    yield from _field("decorator_list", node.decorator_list)
    yield from (Token(TokenKind.NAME, each.arg) for each in ast.walk(node.args) if isinstance(each, ast.arg))
    yield from _field("defaults", [*node.args.defaults, *node.args.kw_defaults])
    has_a_docstring = ast.get_docstring(node) is not None
    body = node.body[1:] if has_a_docstring else node.body
    yield from _field("body", list(map(_without_annotation, body)))


def _without_annotation(statement: ast.stmt) -> ast.stmt:
    if isinstance(statement, ast.AnnAssign) and statement.value:
        return ast.Assign([statement.target], statement.value)
    return statement


def _is_called_by_pytest(function: Function) -> bool:
    return function.name.startswith("test") or "fixture" in map(last_name, function.decorator_list)


def _tokens(written: ast.AST) -> Iterator[Token]:
    """A skip is a statement of its own, also where it marks one row of a table."""
    node = as_assert(written) or written
    match node:
        case ast.Constant(value=value):
            yield Token(TokenKind.SIGN, type(value).__name__)
            yield Token(TokenKind.VALUE, str(value))
        case ast.Name(id=name):
            yield Token(TokenKind.NAME, name)
        case ast.Attribute(value=owner, attr=name):
            yield from _tokens(owner)
            yield Token(TokenKind.CALL, name)
        case ast.Assert(test=test, msg=message) if message and not _may_end_the_test(message):
            yield from _tokens(ast.Assert(test, None))
        case ast.Call() if last_name(node) in SKIPS:
            yield from (_NEXT, *_call(node), _NEXT)
        case ast.Call():
            yield from _call(node)
        case _:
            yield Token(TokenKind.SIGN, _SIGNS.get(type(node), type(node).__name__))
            for name, content in ast.iter_fields(node):
                if name not in ("ctx", "type_comment"):
                    yield from _field(name, content)
            yield _END


def _call(call: ast.Call) -> Iterator[Token]:
    yield Token(TokenKind.SIGN, "(")
    if isinstance(call.func, ast.Name):
        yield Token(TokenKind.CALL, call.func.id)
    else:
        yield from _tokens(call.func)
    yield from _field("args", call.args)
    for keyword in call.keywords:
        if not _is_a_remark(keyword, last_name(call)):
            yield Token(TokenKind.CALL, keyword.arg or "**")
            yield from _tokens(keyword.value)
    yield _END


def _is_a_remark(keyword: ast.keyword, function: str) -> bool:
    if keyword.arg == "msg":
        return function.startswith("assert") and not _may_end_the_test(keyword.value)
    return keyword.arg == "reason" and function in SKIPS


def _may_end_the_test(message: ast.expr) -> bool:
    return any(last_name(node) in SKIPS for node in ast.walk(message))


def _field(name: str, content: object) -> Iterator[Token]:
    """Named, so that code cannot move from one field to the next unseen."""
    if content is None or content == []:
        return
    yield Token(TokenKind.SIGN, f"{name}:")
    for item in content if isinstance(content, list) else [content]:
        if name in _BLOCKS:
            yield _NEXT
        elif name in ("elts", "keys"):
            yield ROW
        if isinstance(item, ast.AST):
            yield from _tokens(item)
        else:
            yield Token(TokenKind.NAME, str(item))
    if name in _BLOCKS:
        yield _NEXT
