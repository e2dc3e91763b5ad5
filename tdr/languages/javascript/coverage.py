"""Which changed lines of JavaScript the tests must run."""

from collections.abc import Iterator

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.javascript.calls import lines_of
from tdr.languages.javascript.syntax import FUNCTIONS, grammar_of
from tdr.languages.parts.coverage import ChangedStatements
from tdr.languages.results import TestRun
from tdr.languages.shared.coverage_rules import TreeSitterCoverageRules
from tdr.languages.shared.grammar import nodes


class JavaScriptCoverageRules:
    def changed_statements(self, file: FileDiff, run: TestRun) -> ChangedStatements:
        grammar = grammar_of(file.path, file.new or b"")
        lines = TreeSitterCoverageRules(grammar, ("program", "statement_block")).changed_statements(file, run).lines
        in_functions = _lines_in_functions(grammar.parse(file.new or b""))
        return ChangedStatements(lines=lines, in_functions=lines.intersection(in_functions))


def _lines_in_functions(root: Node | None) -> Iterator[int]:
    """Less the line on which each body opens, which runs when the function is defined."""
    for node in nodes(root):
        if node.type == "statement_block" and node.parent and node.parent.type in FUNCTIONS:
            yield from lines_of(node)[1:]
