"""Compiling the project's own crates with counters, and reading which lines ran."""

import struct
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from tdr.languages.parts.runner import read_report
from tdr.languages.results import LineCoverage
from tdr.languages.rust.conditions import test_items
from tdr.languages.rust.coverage.mapping import FunctionMapping, read_mappings
from tdr.languages.rust.coverage.profile import FunctionKey, read_profile
from tdr.languages.rust.running.not_run import lines_for_elsewhere
from tdr.languages.rust.syntax import GRAMMAR
from tdr.languages.shared.functions import line_range
from tdr.languages.shared.grammar import line_of, nodes

# Cargo gives it only the workspace's crates, so the compiled dependencies still serve, and the project's flags hold.
_WRAPPER = '#!/bin/sh\nexec "$@" -C instrument-coverage\n'
_Counters = dict[FunctionKey, Sequence[int]]


@dataclass(frozen=True)
class CoverageFolder:
    path: Path

    @property
    def variables(self) -> dict[str, str]:
        return {"RUSTC_WORKSPACE_WRAPPER": f"{self.path}/rustc", "LLVM_PROFILE_FILE": f"{self.path}/%4m.profraw"}

    def prepare(self) -> None:
        (self.path / "rustc").write_text(_WRAPPER)
        (self.path / "rustc").chmod(0o755)

    def read(self, products: Iterable[Path], root: Path, paths: Sequence[str]) -> dict[str, LineCoverage]:
        """Nothing if a file is not in a format that is known."""
        try:
            mappings = [
                each for product in products if product.is_file() for each in read_mappings(product.read_bytes())
            ]
            counted = _lines_run(mappings, self._counters(), {str(root / path) for path in paths})
        except (ValueError, LookupError, struct.error, zlib.error):
            return {}
        if not mappings:
            return {}
        return {path: _coverage(read_report(root / path), counted[str(root / path)]) for path in paths}

    def _counters(self) -> _Counters:
        """Summed over all processes. One that was killed leaves an empty file."""
        sums: _Counters = {}
        for data in filter(None, map(read_report, self.path.glob("*.profraw"))):
            for key, counters in read_profile(data):
                sums[key] = list(map(sum, zip_longest(sums.get(key, ()), counters, fillvalue=0)))
        return sums


def _lines_run(mappings: list[FunctionMapping], counters: _Counters, files: set[str]) -> dict[str, dict[int, bool]]:
    """By file and line: whether any code that starts there ran, in any copy of its function."""
    lines: dict[str, dict[int, bool]] = defaultdict(dict)
    for mapping in mappings:
        for path, line, ran in _lines_of(mapping, counters.get(mapping.key, ()), files):
            lines[path][line] = ran or lines[path].get(line, False)
    return lines


def _lines_of(mapping: FunctionMapping, counters: Sequence[int], files: set[str]) -> Iterator[tuple[str, int, bool]]:
    for region in mapping.regions:
        if region.path in files:
            ran = mapping.value(region.count, counters) > 0
            yield from ((region.path, line, ran) for line in range(region.first, region.last + 1))


def _coverage(source: bytes, counted: dict[int, bool]) -> LineCoverage:
    """Of the lines that hold more than brackets and comments, and are no part of the file's own tests."""
    root = GRAMMAR.parse(source)
    words = [node for node in nodes(root, skipping=("line_comment", "block_comment")) if not node.child_count]
    lines = {line_of(word) for word in words if word.is_named or word.type.isalpha()} & counted.keys()
    lines.difference_update(*map(line_range, test_items(root)))
    ran = frozenset(line for line in lines if counted[line])
    return LineCoverage(ran=ran, missed=frozenset(lines - ran), elsewhere=lines_for_elsewhere(source))
