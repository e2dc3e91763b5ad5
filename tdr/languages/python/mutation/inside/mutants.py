"""The mutants of a Python file."""

from __future__ import annotations

import ast
import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from .exemptions import FUNCTIONS, Ancestors, is_exempt, is_in_function
from .operators import copy_with, variants

_DIFF_LINES = 8  # of each side
_BINDS_TIGHTLY = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Attribute, ast.Await, ast.Starred, ast.Subscript)
_BINDS_LOOSELY = (ast.BoolOp, ast.IfExp, ast.Lambda)


@dataclass
class Mutant:
    id: str  # the same wherever in the file its function stands
    path: str
    line: int
    last_line: int
    start: int  # the bytes to replace, in the source as UTF-8
    end: int
    text: str
    statement: list[int]  # line and column
    functions: list[int]  # the lines of the `def`s around it, outermost first
    cached: bool  # one of them is memoised, so a test may use its result without running it

    @property
    def place(self) -> tuple[Any, ...]:
        """The file, line and column of its statement."""
        return (self.path, *self.statement)

    def apply(self, source: bytes) -> bytes:
        return source[: self.start] + self.text.encode() + source[self.end :]

    def diff(self, source: bytes) -> str:
        left = source[: self.start].rpartition(b"\n")[2]
        right = source[self.end :].partition(b"\n")[0]
        rows = []
        for sign, middle in (("-", source[self.start : self.end]), ("+", self.text.encode())):
            side = (left + middle + right).decode()
            rows += [sign + row for row in side.split("\n")[:_DIFF_LINES]]
        return "\n".join(rows)


def mutants(path: str, source: bytes, lines: set[int]) -> list[Mutant]:
    """Those that touch these lines."""
    line_starts = [0, 0, *accumulate(len(line) + 1 for line in source.split(b"\n"))]  # by line number
    found = []
    seen: Counter[str] = Counter()
    for node, ancestors in _walk(ast.parse(source.decode()), (), lines):
        for variant in variants(node, ancestors):
            statement = _statement_of(node, ancestors)
            functions = [each for each in ancestors if isinstance(each, FUNCTIONS) and each is not statement]
            text = _as_text(variant, ancestors[-1])
            key = repr((path, _scope_names(ancestors), _headline(statement), ast.unparse(node), text))
            seen[key] += 1
            mutant = Mutant(
                id=hashlib.sha256(f"{key}{seen[key]}".encode()).hexdigest()[:10],
                path=path,
                line=node.lineno,
                last_line=node.end_lineno,
                start=line_starts[node.lineno] + node.col_offset,
                end=line_starts[node.end_lineno] + node.end_col_offset,
                text=text,
                statement=[statement.lineno, statement.col_offset],
                functions=[function.lineno for function in functions],
                cached=any(map(_is_memoised, functions)),
            )
            if _touches(node, lines):
                found.append(mutant)
    return found


def _walk(parent: ast.AST, above: Ancestors, lines: set[int]) -> Iterator[tuple[Any, Ancestors]]:
    """Nodes worth mutating, with their ancestors. A function is walked whole or not at all, to keep ids stable."""
    ancestors = (*above, parent)
    for field, node in _children(parent):
        is_outermost_function = isinstance(node, FUNCTIONS) and not is_in_function(ancestors)
        if is_exempt(node, field, ancestors) or (is_outermost_function and not _touches(node, lines)):
            continue
        if isinstance(node, (ast.stmt, ast.expr)):
            yield node, ancestors
        if not isinstance(node, (ast.Raise, ast.JoinedStr)):  # before 3.12 an f-string's parts have no position
            yield from _walk(node, ancestors, lines)


def _children(parent: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each with the name of the field that holds it."""
    for field, value in ast.iter_fields(parent):
        for node in value if isinstance(value, list) else [value]:
            if isinstance(node, ast.AST):
                yield field, node


def _touches(node: Any, lines: set[int]) -> bool:
    return not lines.isdisjoint(range(node.lineno, node.end_lineno + 1))


def _statement_of(node: ast.AST, ancestors: Ancestors) -> ast.stmt:
    return next(each for each in (node, *reversed(ancestors)) if isinstance(each, ast.stmt))


def _scope_names(ancestors: Ancestors) -> list[str]:
    return [node.name for node in ancestors if isinstance(node, (*FUNCTIONS, ast.ClassDef))]


def _is_memoised(function: Any) -> bool:
    decorators = " ".join(map(ast.unparse, function.decorator_list))
    return "cache" in decorators or "memo" in decorators


def _as_text(variant: ast.AST, parent: ast.AST) -> str:
    """In brackets, where its parent would otherwise take it apart."""
    if isinstance(parent, _BINDS_TIGHTLY):
        needs_brackets = isinstance(variant, (*_BINDS_LOOSELY, ast.BinOp, ast.Compare))
    else:
        is_operand = isinstance(parent, (ast.BoolOp, ast.IfExp, ast.comprehension))
        needs_brackets = is_operand and isinstance(variant, _BINDS_LOOSELY)
    text = ast.unparse(variant)
    return f"({text})" if needs_brackets else text


def _headline(statement: Any) -> str:
    """A statement without its body or signature."""
    if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
        return statement.name
    return ast.unparse(copy_with(statement, body=[], orelse=[], cases=[])).split("\n")[0]
