"""Whether old statements are kept: all there, in order, with no new way out or stand-in before any.

A block may gain statements, a table of cases rows, and a name an annotation. What a statement checks may not change.
"""

import ast
from collections.abc import Iterator, Sequence

from tdr.languages.python.syntax import Definition, Import, last_name
from tdr.languages.shared.sequences import is_subsequence

SKIPS = {"skip", "skipTest", "skipif", "skipIf", "skipUnless", "xfail", "expectedFailure", "importorskip", "exit"}
_PATCHES = {"setattr", "patch"}

_Check = ast.Assert | ast.Expr | ast.Return | ast.Compare | ast.withitem | ast.ExceptHandler
_Table = ast.List | ast.Tuple | ast.Set | ast.Dict
_Jump = ast.Return | ast.Yield | ast.YieldFrom | ast.Continue | ast.Break


def has_grown(old: object, new: object) -> bool:
    """Whether `new` is `old`, but for more rows and statements. Each is a node, a list of them, or a field's value."""
    if isinstance(old, ast.Assign) and isinstance(new, ast.AnnAssign):
        return has_grown([*old.targets, old.value], [new.target, new.value])
    if type(old) is not type(new):
        return False
    if isinstance(old, list) and isinstance(new, list):
        return _list_has_grown(old, new)
    if not isinstance(old, ast.AST) or not isinstance(new, ast.AST):
        return old == new
    if isinstance(old, _Check):
        return ast.dump(old) == ast.dump(new)
    if isinstance(old, _Table) and isinstance(new, _Table):
        return is_subsequence(_rows(old), _rows(new))
    return all(_field_has_grown(old, new, name) for name in old._fields)


def _field_has_grown(old: ast.AST, new: ast.AST, name: str) -> bool:
    before = getattr(old, name, None)
    gains_an_annotation = before is None and name in ("annotation", "returns")
    return gains_an_annotation or has_grown(before, getattr(new, name, None))


def _list_has_grown(old: list[ast.stmt], new: list[ast.stmt]) -> bool:
    if any(isinstance(item, ast.stmt) for item in old):
        return are_kept(old, new)
    return len(old) == len(new) and all(map(has_grown, old, new))


def are_kept(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> bool:
    remaining = iter(new)
    for place, statement in enumerate(old):
        if not isinstance(statement, Import | ast.Pass) and not _is_reached(old[place:], remaining):
            return False
    return not any(map(_undoes_earlier_code, remaining))


def _is_reached(rest: Sequence[ast.stmt], remaining: Iterator[ast.stmt]) -> bool:
    """Reads `remaining` up to the new version of the first of the old statements that are left."""
    for other in remaining:
        if has_grown(rest[0], other):
            return True
        if _leaves(other) or _stands_in(other, rest):
            return False
    return False


def _stands_in(added: ast.stmt, rest: Sequence[ast.stmt]) -> bool:
    """Whether it puts something else in the place of what the old statements after it would see."""
    if any(isinstance(node, ast.Call) and last_name(node) in _PATCHES for node in _running_nodes(added)):
        return True
    written = _names(added, ast.Store)
    for statement in rest:
        if not written:
            break
        if written & _names(statement, ast.Load):
            return True
        written -= _names(statement, ast.Store)
    return False


def _names(statement: ast.stmt, use: type[ast.expr_context]) -> set[str]:
    nodes = _running_nodes(statement)
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
    if use is ast.Store and isinstance(statement, Definition):
        names.add(statement.name)
    return names


def _leaves(statement: ast.stmt) -> bool:
    skips = SKIPS | {"SkipTest"}
    return any(isinstance(node, _Jump) or last_name(node) in skips for node in _running_nodes(statement))


def _undoes_earlier_code(statement: ast.stmt) -> bool:
    """Even at the end, `break` cuts a loop short, `yield` keeps a test from running, and a skip hides its pass."""
    ending = ast.Break | ast.Yield
    return any(isinstance(node, ending) or last_name(node) in SKIPS for node in _running_nodes(statement))


def _running_nodes(statement: ast.stmt) -> Iterator[ast.AST]:
    """The nodes that run when a statement does."""
    waiting: list[ast.AST] = [statement]
    while waiting:
        node = waiting.pop()
        yield node
        if not isinstance(node, Definition | ast.Lambda):
            waiting += ast.iter_child_nodes(node)


def _rows(table: _Table) -> list[object]:
    if not isinstance(table, ast.Dict):
        return [ast.dump(row) for row in table.elts]
    return [(key and ast.dump(key), ast.dump(value)) for key, value in zip(table.keys, table.values, strict=True)]
