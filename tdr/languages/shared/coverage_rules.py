"""The `CoverageRules` part of a compiled language, in which every statement that coverage knows is in a function."""

from dataclasses import dataclass

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.parts.coverage import ChangedStatements
from tdr.languages.results import TestRun
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import Grammar, is_comment, line_of, nodes


@dataclass(frozen=True)
class TreeSitterCoverageRules:
    grammar: Grammar
    blocks: tuple[str, ...]  # the types of node that hold statements

    def changed_statements(self, file: FileDiff, run: TestRun) -> ChangedStatements:
        """An edit of a statement's second line counts for its first. One of comments alone counts for none."""
        statements = run.coverage[file.path].statements
        tokens = [node for node in nodes(self.grammar.parse(file.new or b"")) if not node.child_count]
        changed = [token for token in tokens if line_of(token) in file.lines and not is_comment(token)]
        lines = statements.intersection(self._first_line(token, statements) for token in changed)
        return ChangedStatements(lines=lines, in_functions=lines)

    def _first_line(self, token: Node, statements: frozenset[int]) -> int:
        """Of the statement that holds it; 0 if none does."""
        for node in outwards(token):
            if node.type in self.blocks:
                break
            if line_of(node) in statements:
                return line_of(node)
        return 0
