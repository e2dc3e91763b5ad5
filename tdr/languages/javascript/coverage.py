"""Which changed lines of JavaScript the tests must run."""

from collections.abc import Iterator

from tdr.languages.diff import FileDiff
from tdr.languages.javascript.calls import lines_of
from tdr.languages.javascript.syntax import FUNCTIONS
from tdr.languages.parts.coverage import ChangedStatements
from tdr.languages.results import TestRun
from tdr.languages.shared import grammar


class JavaScriptCoverageRules:
    def changed_statements(self, file: FileDiff, run: TestRun) -> ChangedStatements:
        lines = file.lines & run.coverage[file.path].statements
        return ChangedStatements(lines=lines, in_functions=lines.intersection(_lines_in_functions(file)))


def _lines_in_functions(file: FileDiff) -> Iterator[int]:
    """Less the line on which each body opens, which runs when the function is defined."""
    root = grammar.read(file.typed_path, file.new or b"")
    for node in grammar.nodes(root):
        if node.type == "statement_block" and node.parent and node.parent.type in FUNCTIONS:
            yield from lines_of(node)[1:]
