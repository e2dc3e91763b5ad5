"""The mutants of JavaScript and TypeScript files, as Stryker makes them."""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import msgspec
from tree_sitter import Node

from tdr.encoding import decode
from tdr.findings import Unavailable
from tdr.languages.javascript.calls import ancestors, chain_of
from tdr.languages.parts.mutator import MutantTrial, MutationJob
from tdr.languages.shared import grammar
from tdr.text import one_line

VERSION = "9.5.1"  # runs on Node 20

_LISTER = Path(__file__).with_name("stryker.mjs")
_DIFF_LINES = 8  # of each side
_CONSOLE_DIAGNOSTICS = ("error", "warn", "debug", "info")


class _Position(msgspec.Struct):
    line: int  # from 0
    column: int  # in UTF-16 units


class _Location(msgspec.Struct):
    start: _Position
    end: _Position


class _Listed(msgspec.Struct):
    """A mutant in Stryker's words."""

    location: _Location
    replacement: str
    kind: str = msgspec.field(name="mutatorName")


@dataclass(frozen=True)
class SourceMutant:
    """The mutated source is `before + text + after`."""

    trial: MutantTrial  # "uncovered" until it is tried
    before: str
    text: str
    after: str
    is_expression: bool


async def list_mutants(lines: Mapping[str, frozenset[int]], job: MutationJob) -> list[SourceMutant]:
    """Those on the given lines of each file. A comment `Stryker disable` is not obeyed."""
    contents = await job.change.mirror.read_many(job.change.candidate, lines)
    texts = {path: decode(content).replace("\r\n", "\n").replace("\r", "\n") for path, content in contents.items()}
    environment = await job.runs.environment()
    environment = await environment.with_tools([f"npm:@stryker-mutator/instrumenter@{VERSION}"])
    argv = ["node", "--input-type=module", "--eval", await asyncio.to_thread(_LISTER.read_text)]
    files = json.dumps([{"name": path, "content": text} for path, text in texts.items()])
    async with environment.tree(job.change.candidate) as tree:
        result = await environment.run(argv, tree, stdin=files.encode(), split=True, services=False)
    if not result.ok:
        raise Unavailable(f"Stryker could not read the changed files: {one_line(result.errors, 600)}")
    return await asyncio.to_thread(read_listing, result.output, texts, lines)


def read_listing(output: str, texts: Mapping[str, str], lines: Mapping[str, frozenset[int]]) -> list[SourceMutant]:
    """`output` has Stryker's mutants for each of the texts in turn."""
    listings = msgspec.convert(json.loads(output), list[list[_Listed]])
    mutants: list[SourceMutant] = []
    for (path, text), listing in zip(texts.items(), listings, strict=True):
        mutants += _File(path, text).mutants(listing, lines[path])
    return mutants


class _File:
    def __init__(self, path: str, source: str) -> None:
        self.path = path
        self.source = source
        self.rows = source.split("\n")
        self.row_starts = [0, *accumulate(len(row) + 1 for row in self.rows)]
        self.root = grammar.read(path, source.encode())

    def mutants(self, listing: list[_Listed], lines: frozenset[int]) -> Iterator[SourceMutant]:
        seen: Counter[str] = Counter()
        for listed in listing:
            first = listed.location.start.line
            start, end = self._offset(listed.location.start), self._offset(listed.location.end)
            before, old, after = self.source[:start], self.source[start:end], self.source[end:]
            text = f"({listed.replacement})" if listed.kind == "LogicalOperator" else listed.replacement
            key = repr((self.path, self.rows[first].strip(), old, text))
            seen[key] += 1
            is_block = listed.kind == "BlockStatement"
            last = first if is_block else listed.location.end.line
            if lines.isdisjoint(range(first + 1, last + 2)) or self._is_exempt(listed.kind, before, old):
                continue
            name = hashlib.sha256(f"{key}{seen[key]}".encode()).hexdigest()[:10]
            trial = MutantTrial(name, self.path, first + 1, _diff(before, old, text, after), "uncovered")
            yield SourceMutant(trial, before, text, after, not is_block and not old.startswith(("case", "default")))

    def _offset(self, position: _Position) -> int:
        units = self.rows[position.line].encode("utf-16-le")[: 2 * position.column]
        return self.row_starts[position.line] + len(units.decode("utf-16-le"))

    def _is_exempt(self, kind: str, before: str, old: str) -> bool:
        """Tests cannot fairly be asked to pin down messages, names of encodings, or each row of a table."""
        start = len(before.encode())
        node = self.root and self.root.named_descendant_for_byte_range(start, start + len(old.encode()))
        if not node:
            return False
        if kind == "StringLiteral" and (_is_in_table(node) or "utf" in old[:5]):
            return True
        return _is_in_message(node)


def _is_in_table(node: Node) -> bool:
    """Whether it is an item of an array, a value of an object, or an argument that follows a string."""
    if node.parent and node.parent.type in ("array", "pair"):
        return True
    earlier = node.prev_named_sibling
    return bool(node.parent and node.parent.type == "arguments" and earlier and earlier.type == "string")


def _is_in_message(node: Node) -> bool:
    """Whether it is within the arguments of an error, a symbol or a call that logs."""
    for outer in ancestors(node):
        if outer.type in ("statement_block", "object"):
            return False
        if outer.type == "arguments" and outer.parent:
            callee = outer.parent.child_by_field_name("constructor") or outer.parent.child_by_field_name("function")
            if _takes_a_message(chain_of(callee)):
                return True
    return False


def _takes_a_message(names: list[str]) -> bool:
    match names:
        case [*_, "console", method]:
            return method in _CONSOLE_DIAGNOSTICS
        case [*_, "log" | "logger" | "#log" | "#logger", _]:
            return True
    return names[-1].endswith(("Error", "Symbol"))


def _diff(before: str, old: str, new: str, after: str) -> str:
    left, right = before.rpartition("\n")[2], after.partition("\n")[0]
    rows = []
    for sign, middle in (("-", old), ("+", new)):
        rows += [sign + row for row in f"{left}{middle}{right}".split("\n")[:_DIFF_LINES]]
    return "\n".join(rows)
