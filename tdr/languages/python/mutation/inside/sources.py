"""Putting probes and mutants into a file on disk, and mutants into functions that are already loaded.

A probe is a statement that sets one byte, its mark, and so shows that the statement after it has run.
"""

from __future__ import annotations

import ast
import gc
import itertools
import mmap
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from .exemptions import FUNCTIONS
from .mutants import Mutant

# The tests' own process marks `sys.tdr_probes`; one that they start marks the file.
_PREAMBLE = (
    "__tdr__ = getattr(__import__('sys'), 'tdr_probes', 0) "
    "or __import__('mmap').mmap(__import__('os').open({!r}, 2), 0)"
)
_timestamps = itertools.count(int(time.time()) + 2)


class Probes:
    """One for each statement that has a mutant."""

    def __init__(self, mutants: list[Mutant], file: Path) -> None:
        places = dict.fromkeys(mutant.place for mutant in mutants)
        self.numbers = {place: number for number, place in enumerate(places)}
        self.file = file
        with open(file, "a+b") as stream:
            stream.truncate(len(places))
            self.in_subprocesses = mmap.mmap(stream.fileno(), 0)
        self.in_process = mmap.mmap(-1, len(places))
        vars(sys).update(tdr_probes=self.in_process)

    def statements_for(self, path: str) -> dict[tuple[int, ...], str]:
        """By line and column."""
        return {place[1:]: f"__tdr__[{number}] = 1" for place, number in self.numbers.items() if place[0] == path}


def marked(marks: mmap.mmap) -> set[int]:
    return {number for number, mark in enumerate(marks[:]) if mark}


def take_marks(marks: mmap.mmap) -> set[int]:
    """The probes that have fired since the last call."""
    found = marked(marks)
    marks[:] = bytes(len(marks))
    return found


def inserted(source: bytes, statements: dict[tuple[int, ...], str]) -> ast.Module:
    """The module, with a statement put before each of those at the given lines and columns."""
    module = ast.parse(source.decode())
    for block in list(_blocks(module)):
        for at, old in reversed(list(enumerate(block))):
            new = statements.get((old.lineno, old.col_offset))
            if new:
                block[at:at] = ast.parse(new).body
    return module


class ProbedFile:
    """One file of the private tree. Between trials it holds its probes."""

    def __init__(self, path: str, original: bytes, probes: Probes) -> None:
        self.path = Path(path).resolve()
        self.original = original
        self.loaded: dict[int, list[FunctionType]] = {}  # by the line of their `def` in the original
        self._statements = ast.parse(original.decode()).body
        module = inserted(original, probes.statements_for(path))
        first = next(at for at, node in enumerate(module.body) if not _must_come_first(node))
        module.body[first:first] = ast.parse(_PREAMBLE.format(str(probes.file))).body
        self._probed = self._as_text(module)
        self.restore()
        pairs = zip(_functions(module), _functions(ast.parse(self._probed)))
        self._original_lines = {_identity(written): function.lineno for function, written in pairs}

    def write(self, module: ast.Module) -> None:
        self._write(self._as_text(module))

    def restore(self) -> None:
        self._write(self._probed)

    def _as_text(self, module: ast.Module) -> str:
        text = ast.unparse(module) + "\n"
        if self.original.startswith(b"#!"):
            return self.original.partition(b"\n")[0].decode() + "\n" + text
        return text

    def _write(self, text: str) -> None:
        self.path.write_bytes(text.encode())
        timestamp = next(_timestamps)
        os.utime(self.path, (timestamp, timestamp))  # or two versions could share a .pyc

    def around(self, line: int) -> bytes:
        """The original with other top-level statements blanked out: quicker to compile, and nothing has moved."""
        kept: set[int] = set()
        for node in self._statements:
            lines = range(_first_line(node), (node.end_lineno or node.lineno) + 1)
            if line in lines or _must_come_first(node):
                kept.update(lines)
        rows = enumerate(self.original.split(b"\n"), 1)
        return b"\n".join(row if number in kept else b" " * len(row) for number, row in rows)

    def swap(self, module: ast.Module, lines: list[int]) -> None:
        """Give the loaded functions, from the `def`s at these lines, their code in this module."""
        nodes = [node for node in _functions(module) if node.lineno in lines and node.lineno in self.loaded]
        for node in nodes:  # a function cannot take code that closes over fewer variables
            variables = self.loaded[node.lineno][0].__code__.co_freevars
            node.body += ast.parse(f"if 0: [{', '.join(variables)}]").body
        compiled = compile(module, self.path, "exec", dont_inherit=True)
        codes = {(code.co_name, code.co_firstlineno): code for code in _inner_codes(compiled)}
        for node in nodes:
            for function in self.loaded[node.lineno]:
                function.__code__ = codes[_identity(node)]

    def note_if_own(self, function: FunctionType) -> None:
        code = function.__code__
        line = self._original_lines.get((code.co_name, code.co_firstlineno))
        if line and Path(code.co_filename).resolve() == self.path:
            self.loaded.setdefault(line, []).append(function)


def find_loaded(files: list[ProbedFile]) -> None:
    """Looking in the heap finds functions behind any decorator, property or closure."""
    names = {file.path.name for file in files}
    for function in gc.get_objects():
        if type(function) is FunctionType and function.__code__.co_filename.rpartition("/")[2] in names:
            for file in files:
                file.note_if_own(function)


def _blocks(module: ast.Module) -> Iterator[list[ast.stmt]]:
    for node in ast.walk(module):
        for name in ("body", "orelse", "finalbody"):
            block = getattr(node, name, None)
            if isinstance(block, list):
                yield block


def _must_come_first(node: Any) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or getattr(node, "module", "") == "__future__"


def _functions(module: ast.Module) -> list[Any]:
    return [node for node in ast.walk(module) if isinstance(node, FUNCTIONS)]


def _first_line(node: Any) -> int:
    return int(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))))


def _identity(function: Any) -> tuple[str, int]:
    """As its code object has it."""
    return function.name, _first_line(function)


def _inner_codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _inner_codes(constant)
