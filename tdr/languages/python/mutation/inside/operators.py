"""The faults that can be put into one node: small ones, which an honest test of that line would notice."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from typing import Any

from .exemptions import Ancestors, is_in_function

# Each of a pair replaces the other. The strings are names of functions and methods.
_OPPOSITES: list[tuple[Any, Any]] = [
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
    (ast.LShift, ast.RShift),
    (ast.BitAnd, ast.BitOr),
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    (ast.Lt, ast.GtE),
    (ast.Gt, ast.LtE),
    (ast.And, ast.Or),
    ("min", "max"),
    ("any", "all"),
    ("lower", "upper"),
    ("startswith", "endswith"),
]
_SWAPS: dict[Any, Any] = {
    **dict(_OPPOSITES),
    **{second: first for first, second in _OPPOSITES},
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitXor: ast.BitAnd,
}
_BOUNDARIES: dict[Any, Any] = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
_COLLECTIONS = (ast.List, ast.Tuple, ast.Set, ast.Dict)


def variants(node: Any, ancestors: Ancestors) -> Iterator[ast.AST]:
    """Each faulty node that can take this one's place."""
    parent = ancestors[-1]
    yield from _small_faults(node, parent)
    if isinstance(node, ast.stmt) and is_in_function(ancestors):
        yield from _undo_statement(node)
    elif isinstance(parent, (ast.Yield, ast.Lambda)) and not isinstance(node, ast.Constant):
        yield ast.Constant(None)


def copy_with(node: Any, **fields: Any) -> Any:
    new = copy.copy(node)
    vars(new).update(fields)
    return new


def _small_faults(node: Any, parent: Any) -> Iterator[ast.AST]:
    if isinstance(node, (ast.BinOp, ast.BoolOp, ast.AugAssign)) and type(node.op) in _SWAPS:
        yield from _swap_operation(node)
    elif isinstance(node, ast.Compare):
        yield from _swap_comparison(node, parent)
    elif isinstance(node, ast.UnaryOp) and not isinstance(node.operand, ast.Constant):
        yield node.operand
    elif isinstance(node, (ast.Constant, ast.JoinedStr, *_COLLECTIONS)):
        yield from _alter_literal(node, parent)
    elif isinstance(parent, ast.Call) and node is parent.func:
        yield from _swap_callee(node)
    elif node is getattr(parent, "test", None) or node in getattr(parent, "ifs", ()):
        yield ast.UnaryOp(ast.Not(), node)


def _swap_operation(node: Any) -> Iterator[ast.AST]:
    """Not on a text or a list, where another sign would only crash."""
    if isinstance(node, ast.BoolOp) or not any(map(_is_sequence, ast.iter_child_nodes(node))):
        yield copy_with(node, op=_SWAPS[type(node.op)]())


def _swap_comparison(node: Any, parent: Any) -> Iterator[ast.AST]:
    tables = [_SWAPS] if _only_clamps(node, parent) else [_SWAPS, _BOUNDARIES]
    for table in tables:
        for at, sign in enumerate(node.ops):
            if type(sign) in table:
                signs = list(node.ops)
                signs[at] = table[type(sign)]()
                yield copy_with(node, ops=signs)


def _alter_literal(node: Any, parent: Any) -> Iterator[ast.AST]:
    """A collection is altered as a whole, since nobody tests each row of a table."""
    if isinstance(parent, _COLLECTIONS) or _is_key(node, parent) or _is_lower_bound(node, parent):
        return
    altered = _altered(node)
    if ast.dump(altered) != ast.dump(node):
        yield altered


def _swap_callee(node: Any) -> Iterator[ast.AST]:
    field = "id" if isinstance(node, ast.Name) else "attr"
    name = getattr(node, field, "")
    if name in _SWAPS:
        yield copy_with(node, **{field: _SWAPS[name]})


def _undo_statement(node: Any) -> Iterator[ast.AST]:
    value = getattr(node, "value", None)
    if value and _yields(value):  # without it, the function might not be a generator
        return
    if isinstance(node, ast.Return) and value:
        yield from _other_returns(value)
    elif isinstance(node, (ast.Expr, ast.AugAssign, ast.Raise, ast.Delete, ast.Continue)):
        yield ast.Pass()
    elif isinstance(node, (ast.Assign, ast.AnnAssign)) and value and not isinstance(value, ast.Constant):
        yield copy_with(node, value=ast.Constant(None))


def _yields(value: ast.AST) -> bool:
    return any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in ast.walk(value))


def _other_returns(value: ast.AST) -> Iterator[ast.AST]:
    if ast.unparse(value) in ("None", "False", "NotImplemented"):
        return
    yield ast.Return(ast.Constant(None))
    if isinstance(value, (ast.Call, ast.Attribute, ast.Subscript)):  # often a function's only other fault
        yield ast.Return(ast.Constant("XX"))


def _altered(node: Any) -> Any:
    if isinstance(node, ast.Dict):
        return copy_with(node, values=list(map(_altered, node.values)))
    if isinstance(node, (ast.List, ast.Tuple, ast.Set)):
        return copy_with(node, elts=list(map(_altered, node.elts)))
    if isinstance(node, ast.JoinedStr):
        return copy_with(node, values=[ast.Constant("XX"), *node.values])
    if isinstance(node, ast.Constant):
        return _other_constant(node)
    return node


def _other_constant(node: ast.Constant) -> ast.Constant:
    value = node.value
    if isinstance(value, bool):
        return ast.Constant(not value)
    if isinstance(value, (int, float)):
        return ast.Constant(value + 1)
    if isinstance(value, bytes):
        return ast.Constant(b"XX" + value)
    if isinstance(value, str) and value not in ("utf-8", "utf8"):
        return ast.Constant("XX" + value)
    return node


def _is_key(node: ast.AST, parent: ast.AST) -> bool:
    """A wrong key only crashes, which says nothing of the tests."""
    return isinstance(parent, ast.Subscript) and node is parent.slice and _is_sequence(node)


def _is_lower_bound(node: ast.AST, parent: ast.AST) -> bool:
    """`n < 1` and `n <= 0` are one fault of `n < 0`: counted twice, it would outweigh all else in a short guard."""
    if not isinstance(parent, ast.Compare) or node is not parent.comparators[-1]:
        return False
    return isinstance(parent.ops[-1], ast.Lt) and ast.unparse(node) in ("0", "1")


def _is_sequence(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, (str, bytes))
    return isinstance(node, (ast.JoinedStr, ast.List, ast.Tuple))


def _only_clamps(test: ast.Compare, parent: Any) -> bool:
    """`if a < b: a = b` and its like, where `<=` does the same."""
    if getattr(parent, "test", None) is not test or len(test.ops) > 1:
        return False
    result = getattr(parent.body[0], "value", None) if isinstance(parent.body, list) else parent.body
    sides = [ast.unparse(side) for side in (test.left, *test.comparators)]
    return result is not None and ast.unparse(result).lstrip("-") in sides
