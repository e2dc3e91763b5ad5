"""Line coverage, by probes in the source files themselves. So it is the same under any runner, loader or build."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tree_sitter import Node

from tdr.encoding import decode
from tdr.languages.javascript.platforms import lines_for_elsewhere
from tdr.languages.javascript.running.probes import probes_in, with_probes
from tdr.languages.parts.runner import read_report
from tdr.languages.results import LineCoverage, TestRun
from tdr.languages.shared import grammar
from tdr.workspace.tree import Tree


@dataclass(frozen=True)
class _Source:
    path: str
    content: bytes
    root: Node


@dataclass(frozen=True)
class ProbedSources:
    tree: Tree
    sources: list[_Source]
    folder: Path  # of the run, in which `inside/probe.cjs` writes

    @classmethod
    def read(cls, tree: Tree, paths: Iterable[str], folder: Path) -> Self:
        sources = []
        for path in paths:
            content = read_report(tree.path / path)
            root = grammar.read(path, content)
            if root:
                sources.append(_Source(path, content, root))
        return cls(tree, sources, folder)

    def insert(self) -> None:
        for number, source in self._with_content():
            self.tree.write(source.path, with_probes(source.content, source.root, number, self.folder / "probe.cjs"))

    def remove(self) -> None:
        for _, source in self._with_content():
            self.tree.write(source.path, source.content)

    def coverage(self, run: TestRun) -> dict[str, LineCoverage]:
        """A line is put down to all the tests of each file that ran it."""
        tests_in = defaultdict(list)
        for test, result in run.tests.items():
            tests_in[f"{self.tree.path}/{result.file}"].append(test)
        ran_by: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))  # by source and line
        for number, line, file in self._records():
            ran_by[number][line].update(tests_in.get(file) or [""])
        return {source.path: _coverage_of(source, ran_by[str(number)]) for number, source in enumerate(self.sources)}

    def _with_content(self) -> list[tuple[int, _Source]]:
        """Less links, and files that the commit lacks."""
        return [(number, source) for number, source in enumerate(self.sources) if source.content]

    def _records(self) -> Iterator[list[str]]:
        rows = {row for file in self.folder.glob("lines-*") for row in decode(read_report(file)).split("\n")}
        return (row.split(" ", 2) for row in rows if row.count(" ") >= 2)


def _coverage_of(source: _Source, ran_by: dict[str, set[str]]) -> LineCoverage:
    lines = frozenset(probe.line for probe in probes_in(source.root))
    tests = {line: tuple(sorted(ran_by[str(line)])) for line in lines if str(line) in ran_by}
    ran = frozenset(tests)
    elsewhere = lines_for_elsewhere(source.root, ran)
    return LineCoverage(ran, lines - ran - elsewhere, tests, elsewhere)
