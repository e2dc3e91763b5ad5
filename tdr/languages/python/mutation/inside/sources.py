"""Putting probes and mutants into a file on disk, and mutants into functions that are already loaded."""

from __future__ import annotations

import ast
import gc
import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from .operators import FUNCTIONS

# The tests' own process marks `sys.tdr_probes`; one that they start marks the file.
_PREAMBLE = "__tdr__ = getattr(__import__('sys'), 'tdr_probes', 0) or __import__('mmap').mmap({}.open({!r}, 2), 0)"
_stamps = itertools.count(int(time.time()) + 2)


def inserted(source: bytes, statements: dict[tuple[int, ...], str]) -> ast.Module:
    """The module, with a statement put before each of those at the given lines and columns."""
    module = ast.parse(source.decode())
    for node in list(ast.walk(module)):
        for block in (getattr(node, name, None) for name in ("body", "orelse", "finalbody")):
            if isinstance(block, list):
                for n, old in reversed(list(enumerate(block))):
                    if (old.lineno, old.col_offset) in statements:
                        block[n:n] = ast.parse(statements[old.lineno, old.col_offset]).body
    return module


class Source:
    """One file of the private tree. Between trials it holds probes, which mark each statement that runs."""

    def __init__(self, path: str, original: bytes, probes: dict[tuple[int, ...], int], marks: Path) -> None:
        self.path, self.original = Path(path).resolve(), original
        module = inserted(original, {place: f"__tdr__[{number}] = 1" for place, number in probes.items()})
        self._spans = [
            (min(n.lineno for n in (node, *getattr(node, "decorator_list", ()))), node)
            for node in ast.parse(original.decode()).body
        ]
        first = next(n for n, node in enumerate(module.body) if not _must_lead(node))
        module.body[first:first] = ast.parse(_PREAMBLE.format("__import__('os')", str(marks))).body
        self.probed = self.write(module)
        pairs = zip(_functions(module), _functions(ast.parse(self.probed)))
        self._defs = {_identity(new): old.lineno for old, new in pairs}
        self.loaded: dict[int, list[FunctionType]] = {}  # by the line of their `def` in the original

    def write(self, module: ast.Module | str) -> str:
        shebang = self.original.split(b"\n")[0].decode() + "\n" if self.original.startswith(b"#!") else ""
        text = module if isinstance(module, str) else shebang + ast.unparse(module) + "\n"
        self.path.write_bytes(text.encode())
        os.utime(self.path, (stamp := next(_stamps), stamp))  # or two versions could share a .pyc
        return text

    def around(self, line: int) -> bytes:
        """The original with other top-level statements blanked out: quicker to compile, and nothing has moved."""
        spans = [(a, n.end_lineno or a) for a, n in self._spans if _must_lead(n) or a <= line <= (n.end_lineno or a)]
        rows = enumerate(self.original.split(b"\n"), 1)
        return b"\n".join(row if any(a <= n <= b for a, b in spans) else b" " * len(row) for n, row in rows)

    def swap(self, module: ast.Module, lines: list[int]) -> None:
        """Give the loaded functions, from the `def`s at these lines, their code in this module."""
        nodes = [node for node in _functions(module) if node.lineno in lines and node.lineno in self.loaded]
        for node in nodes:  # a function cannot take code that closes over fewer variables
            node.body += ast.parse(f"if 0: [{', '.join(self.loaded[node.lineno][0].__code__.co_freevars)}]").body
        codes = {(c.co_name, c.co_firstlineno): c for c in _codes(compile(module, self.path, "exec", 0, True))}
        for node in nodes:
            for function in self.loaded[node.lineno]:
                function.__code__ = codes[_identity(node)]


def find_loaded(sources: list[Source]) -> None:
    """Looking in the heap finds functions behind any decorator, property or closure."""
    names = {source.path.name for source in sources}
    for function in gc.get_objects():
        if type(function) is FunctionType and (code := function.__code__).co_filename.rpartition("/")[2] in names:
            for source in sources:
                line = source._defs.get((code.co_name, code.co_firstlineno))
                if line and Path(code.co_filename).resolve() == source.path:
                    source.loaded.setdefault(line, []).append(function)


def _must_lead(node: Any) -> bool:
    docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return docstring or getattr(node, "module", "") == "__future__"


def _functions(module: ast.Module) -> list[Any]:
    return [node for node in ast.walk(module) if isinstance(node, FUNCTIONS)]


def _identity(node: Any) -> tuple[str, int]:
    return node.name, min(part.lineno for part in (node, *node.decorator_list))


def _codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes(constant)
