"""Line coverage from V8's own records, and from Vitest's Istanbul report."""

import json
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from tree_sitter import Node

from tdr.documents import Json
from tdr.encoding import decode, encode
from tdr.languages.javascript.files import PLAIN_JAVASCRIPT
from tdr.languages.javascript.running.launches import Launch
from tdr.languages.parts.runner import read_report
from tdr.languages.results import LineCoverage
from tdr.languages.shared import grammar

# A line with only these does nothing by itself.
_PUNCTUATION = frozenset(("{", "}", ")", "]", ";", ",", "else", "finally", "try"))
_TRANSPILERS = ("tsx", "ts-node", "@swc-node", "@swc", "@babel/register", "esbuild-register")


def measure(
    root: Path, paths: Iterable[str], launches: list[Launch], tests: Mapping[str, list[str]], tracked: Collection[str]
) -> dict[str, LineCoverage]:
    """`tests` are the ids in each test file. A file that only ran in another form, built or transpiled, is left out."""
    starts = {path: code_starts(path, (root / path).read_bytes()) for path in paths if (root / path).is_file()}
    tally = _Tally(root, starts, tests)
    for scripts in _processes(launches):
        tally.add_process(scripts)
    coverage = {path: tally.coverage_of(path) for path in starts if path not in tally.transpiled}
    for launch in launches:
        coverage = _with_istanbul(root, launch.folder / "istanbul/coverage-final.json", coverage)
    if any(_is_product(root, name, tracked) for name in tally.loaded):
        return {path: lines for path, lines in coverage.items() if lines.ran}
    return coverage


class _Tally:
    """Adds up V8's records."""

    def __init__(self, root: Path, starts: dict[str, dict[int, int]], tests: Mapping[str, list[str]]) -> None:
        self._root = root
        self._starts = starts
        self._tests = tests
        self._ran_by: dict[str, dict[int, set[str]]] = {path: {} for path in starts}  # by file and line
        self.loaded: set[str] = set()
        self.transpiled: set[str] = set()

    def add_process(self, scripts: list[Json]) -> None:
        names = [self._name_of(script["url"]) for script in scripts]
        self.loaded.update(names)
        if any(_is_transpiler(script["url"]) for script in scripts):
            self.transpiled.update(name for name in names if not name.endswith(PLAIN_JAVASCRIPT))
        tests = [test for name in names for test in self._tests.get(name, ())]
        for name, script in zip(names, scripts, strict=True):
            for line in _lines_run(script, self._starts.get(name, {})):
                self._ran_by[name].setdefault(line, set()).update(tests or [""])  # with none, it is a subprocess

    def coverage_of(self, path: str) -> LineCoverage:
        ran_by = self._ran_by[path]
        tests = {line: tuple(sorted(ids)) for line, ids in ran_by.items()}
        return LineCoverage(frozenset(ran_by), frozenset(self._starts[path].keys() - ran_by), tests)

    def _name_of(self, url: str) -> str:
        """Relative to the tree, if it is in it."""
        return unquote(url.partition("?")[0]).removeprefix("file://").removeprefix(f"{self._root}/")


def _is_transpiler(url: str) -> bool:
    return any(f"/node_modules/{package}/" in url for package in _TRANSPILERS)


def _is_product(root: Path, name: str, tracked: Collection[str]) -> bool:
    """Whether a script that ran is one that the test script made."""
    is_own = not name.startswith("/") and "node_modules/" not in name and name.endswith(PLAIN_JAVASCRIPT)
    return is_own and name not in tracked and (root / name).is_file()


def _processes(launches: list[Launch]) -> Iterator[list[Json]]:
    """V8's record of the scripts of each process."""
    for record in (file for launch in launches for file in launch.folder.glob("v8/coverage-*.json")):
        try:
            scripts = json.loads(read_report(record))["result"]
        except json.JSONDecodeError:
            continue  # its process was killed
        # Vitest rewrites what it loads, so the offsets are not the file's.
        if not any("/node_modules/vitest/" in script["url"] for script in scripts):
            yield scripts


def _lines_run(script: Json, starts: dict[int, int]) -> list[int]:
    """The narrowest range around a line's start has its count."""
    if not starts:
        return []
    lines = list(starts)
    offsets = list(starts.values())
    counts = [0] * len(lines)
    ranges = [span for function in script["functions"] for span in function["ranges"]]
    for span in sorted(ranges, key=_width, reverse=True):
        first = bisect_left(offsets, span["startOffset"])
        last = bisect_left(offsets, span["endOffset"])
        counts[first:last] = [span["count"]] * (last - first)
    return [line for line, count in zip(lines, counts, strict=True) if count]


def _width(span: Json) -> int:
    return int(span["endOffset"] - span["startOffset"])


def _with_istanbul(root: Path, report: Path, others: dict[str, LineCoverage]) -> dict[str, LineCoverage]:
    """Vitest's statements, if it reported any, with the lines that subprocesses ran."""
    merged = dict(others)
    for name, data in json.loads(read_report(report) or b"{}").items():
        path = name.removeprefix(f"{root}/")
        if path in others:
            merged[path] = _with_statements(data, others[path])
    return merged


def _with_statements(data: Json, other: LineCoverage) -> LineCoverage:
    """Only the lines on which one of Istanbul's statements starts count."""
    lines = {key: place["start"]["line"] for key, place in data["statementMap"].items()}
    every = frozenset(lines.values())
    counted = {line for key, line in lines.items() if data["s"][key]}
    ran = every & (other.ran | counted)
    return LineCoverage(ran, every - ran, other.tests)


def code_starts(path: str, content: bytes) -> dict[int, int]:
    """For each line with code, where that code starts, in the UTF-16 units that V8 counts."""
    source = encode(decode(content))  # V8 counts no byte order mark
    columns = _code_columns(path, source)
    starts, offset = {}, 0
    for row, line in enumerate(source.split(b"\n")):
        if row in columns:
            starts[row + 1] = offset + _utf16_length(line[: columns[row]])
        offset += _utf16_length(line) + 1
    return starts


def _code_columns(path: str, source: bytes) -> dict[int, int]:
    """By row, the byte at which its code starts. Each line of a long string counts."""
    root = grammar.read(path, source)
    columns: dict[int, int] = {}
    for token in filter(_is_code, grammar.nodes(root) if root else ()):
        row, column = token.start_point
        for line in source[token.start_byte : token.end_byte].split(b"\n"):
            if line.strip():
                columns.setdefault(row, column + len(line) - len(line.lstrip()))
            row, column = row + 1, 0
    return columns


def _is_code(node: Node) -> bool:
    return not node.child_count and node.type not in _PUNCTUATION and not grammar.is_comment(node)


def _utf16_length(text: bytes) -> int:
    return len(text.decode().encode("utf-16-le")) // 2
