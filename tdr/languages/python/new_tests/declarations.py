"""Altering the values that a change declares outside any function, to see whether a test notices."""

import ast
from collections.abc import Iterator, Sequence
from itertools import islice

from tdr.languages.diff import FileDiff
from tdr.languages.python.newer_syntax.stand_ins import source_of
from tdr.languages.python.syntax import Function, last_name, parse_afresh

_MOST_TRIES = 8  # each costs a run of the new tests


def altered_declarations(files: Sequence[FileDiff]) -> list[tuple[str, str]]:
    """Each is a file's path, and its text with one value altered. Old files go before new ones."""
    edited_first = sorted(files, key=lambda file: file.old is None)
    variants = ((file.path, text) for file in edited_first for text in _variants(file))
    return list(islice(variants, _MOST_TRIES))


def _variants(file: FileDiff) -> Iterator[str]:
    module = parse_afresh(file.new or b"")
    if not module:
        return
    for constant in _declared_values(module):
        value = constant.value
        if constant.lineno in file.lines and isinstance(value, str | int | float):
            constant.value = _another(value)
            yield source_of(module)
            constant.value = value


def _declared_values(node: ast.AST) -> Iterator[ast.Constant]:
    """Not docstrings, nor the names in `__all__`."""
    match node:
        case ast.Constant():
            yield node
        case ast.Expr(ast.Constant()):
            pass
        case ast.Assign(targets=[target]) | ast.AugAssign(target=target) if last_name(target) == "__all__":
            pass
        case _ if not isinstance(node, Function | ast.Lambda):
            for child in ast.iter_child_nodes(node):
                yield from _declared_values(child)


def _another(value: str | float) -> str | float:
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return f"{value}1"
    return value + 1
