"""Syntax trees in which older syntax stands in for newer, and the way back from them to source.

Each stand-in has the lines and columns of what it replaces, and keeps its text, so that no edit goes unseen.
"""

import ast
import copy
import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate

from tdr.encoding import decode
from tdr.languages.python.newer_syntax.scanning import Construct, SyntaxUse, syntax_uses
from tdr.languages.python.parser import parse_module

_STRING = "__newer_string__"  # a call of this, with its text and its fields, stands for a string
_HEAD = "written_head"  # a further field of a definition or an alias: its name as written, with its type parameters
_AFTER_A_FIELD = re.compile(rb"=?\s*(![rsa])?\s*$")


def parse_any_version(source: bytes) -> ast.Module:
    """Raises what `ast.parse` does."""
    try:
        return parse_module(source)
    except SyntaxError:
        source = source.removeprefix(BOM_UTF8)  # the parser counts columns after it
        found = list(_refused(source))
        if not found:
            raise
    module = parse_module(_with_stand_ins(source, found))
    _Restorer(source, found).visit(module)
    return module


def in_older_syntax(source: bytes) -> bytes:
    """For the tokenizer. Every comment keeps its place, but for one inside newer syntax."""
    try:
        return _with_stand_ins(source, list(_refused(source)))
    except (ValueError, RecursionError):
        return source


def source_of(module: ast.Module) -> str:
    """For the project's own Python to run."""
    return ast.unparse(_AsWritten().visit(copy.deepcopy(module)))


def _refused(source: bytes) -> Iterator[SyntaxUse]:
    for each in syntax_uses(source):
        text = source[each.start : each.end]
        if each.construct is Construct.HANDLER:
            text = b"try: pass\nexcept %b: pass" % text
        if each.construct in (Construct.GENERIC, Construct.ALIAS) or not _parses(text):
            yield each


def _parses(text: bytes) -> bool:
    try:
        parse_module(text)
    except SyntaxError:
        return False
    return True


def _with_stand_ins(source: bytes, found: Sequence[SyntaxUse]) -> bytes:
    pieces, done = [], 0
    for each in found:
        pieces += [source[done : each.start], _stand_in(each.construct, source[each.start : each.end])]
        done = each.end
    return b"".join([*pieces, source[done:]])


def _stand_in(construct: Construct, text: bytes) -> bytes:
    """A string of blanks, or a name and then blanks."""
    blank = b"\\\n".join(b" " * len(line) for line in text.split(b"\n"))
    if construct is Construct.STRING:
        return b'"%b"' % blank[1:-1]
    if construct is Construct.HANDLER:
        return b"_" + blank[1:]
    name = text.partition(b"[")[0].split()[-1]
    return name + blank[len(name) :]


def _expression(text: bytes, line: int) -> ast.expr:
    [statement] = parse_any_version(b"(%b\n)" % text).body
    assert isinstance(statement, ast.Expr)
    return ast.increment_lineno(statement.value, line - 1)


class _Restorer(ast.NodeTransformer):
    """Gives the nodes of the stand-ins what the source has in their place."""

    def __init__(self, source: bytes, found: Sequence[SyntaxUse]) -> None:
        self.source = source
        self.found = found
        self.line_starts = [0, 0, *accumulate(map(len, source.splitlines(keepends=True)))]  # by line number

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Constant() | ast.JoinedStr():
                return self._string(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._keep_head(node, Construct.GENERIC)
            case ast.Assign():
                self._keep_head(node, Construct.ALIAS)
            case ast.ExceptHandler():
                for each in self._in_first_line(node, Construct.HANDLER):
                    node.type = ast.copy_location(_expression(self._text(each), node.lineno), node.type or node)
        return self.generic_visit(node)

    def _string(self, node: ast.expr) -> ast.expr:
        """With the strings beside it, which Python joins to it."""
        start = self.line_starts[node.lineno] + node.col_offset
        end = self.line_starts[node.end_lineno or node.lineno] + (node.end_col_offset or 0)
        text = self.source[start:end]
        if not self._between(start, end):
            return node
        values: list[ast.expr] = [ast.Constant(decode(text))]
        for field in (field for each in syntax_uses(text) for field in each.fields):
            with suppress(SyntaxError):  # as for the name in \N{EM DASH}
                values.append(_expression(_AFTER_A_FIELD.sub(b"", field), node.lineno))
        return ast.fix_missing_locations(ast.copy_location(ast.Call(ast.Name(_STRING, ast.Load()), values, []), node))

    def _keep_head(self, node: ast.stmt, construct: Construct) -> None:
        for each in self._in_first_line(node, construct):
            vars(node).update({_HEAD: decode(self._text(each)), "_fields": (*node._fields, _HEAD)})

    def _in_first_line(self, node: ast.stmt | ast.ExceptHandler, construct: Construct) -> list[SyntaxUse]:
        found = self._between(self.line_starts[node.lineno] + node.col_offset, self.line_starts[node.lineno + 1])
        return [each for each in found[:1] if each.construct is construct]

    def _between(self, start: int, end: int) -> Sequence[SyntaxUse]:
        first, last = (bisect_left(self.found, place, key=lambda each: each.start) for place in (start, end))
        return self.found[first:last]

    def _text(self, each: SyntaxUse) -> bytes:
        return self.source[each.start : each.end]


class _AsWritten(ast.NodeTransformer):
    """`ast.unparse` writes any name as it is."""

    def visit(self, node: ast.AST) -> ast.AST:
        head = getattr(node, _HEAD, "")
        match node:
            case ast.Call(ast.Name(name), [ast.Constant(str(text)), *_]) if name == _STRING:
                return ast.Name(f"({text})")
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if head:
                node.name = head
            case ast.Assign() if head:
                node.targets = [ast.Name(head)]
        return self.generic_visit(node)
