"""JavaScript's `GamingRules` part."""

from collections.abc import Iterator

from tdr.languages.diff import FileDiff
from tdr.languages.javascript.gaming import tables
from tdr.languages.javascript.gaming.tricks import tricks_by_line
from tdr.languages.javascript.syntax import JavaScriptSyntax
from tdr.languages.parts.gaming import AnswerTable, GamingRules, Literals, TrickUse
from tdr.languages.shared.grammar import line_of, nodes

_SYNTAX = JavaScriptSyntax()


class JavaScriptGamingRules(GamingRules):
    def tricks(self, path: str, source: bytes) -> list[TrickUse]:
        found = tricks_by_line(_SYNTAX.parse(path, source))
        if not found:
            return []
        rows = _SYNTAX.without_comments(path, source).split("\n")
        return [TrickUse(trick, line, rows[line - 1].strip()) for line, trick in sorted(found)]

    def new_tables(self, file: FileDiff) -> list[AnswerTable]:
        root = _SYNTAX.parse(file.typed_path, file.new or b"")
        new_nodes = [node for node in nodes(root) if line_of(node) in file.lines]
        return [tables.table_of(file.path, new_nodes)]

    def test_cases(self, path: str, source: bytes) -> Iterator[Literals]:
        return tables.test_cases(_SYNTAX.parse(path, source))
