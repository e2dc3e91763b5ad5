"""The old tests of a Go project."""

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.go.syntax import BLOCKS, SYNTAX, declarations, test_name
from tdr.languages.outline import CodePiece, Token, TokenKind
from tdr.languages.shared.functions import line_range
from tdr.languages.shared.grammar import Grammar, field_text, is_comment, nodes
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.outlines import OutlineReader, Parts, enclosed

_GROWTH = GrowthRules(
    blocks=BLOCKS,
    functions=("function_declaration", "method_declaration", "func_literal"),
    tables=("literal_value",),
    imports=("import_declaration",),
    arguments=("argument_list",),
    skips=(b"Skipf", b"SkipNow"),
)
_FAILURES = ("Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow")
_REPORTS = {f"{test}.{method}" for test in ("t", "tb") for method in _FAILURES}
_REMARKS = {f"{test}.{method}" for test in ("t", "tb") for method in ("Log", "Logf", "Helper")}
_WAYS_OUT = ("return_statement", "continue_statement", "break_statement")
_OPPOSITES = {"!=": "==", "==": "!=", "||": "and", "&&": "||"}


class _GoOutline(OutlineReader):
    def pieces(self) -> list[CodePiece] | None:
        """Less the benchmarks that nothing in the file uses. `go test` does not run them, so they demand nothing."""
        pieces = super().pieces()
        if pieces is None:
            return None
        used = {name for piece in pieces for name in piece.mentions if name not in piece.names}
        idle = {(name,) for name in _benchmarks_in(self._root) - used}
        return [piece for piece in pieces if piece.names not in idle]

    def respelt(self, node: Node) -> Parts | None:
        """`if got != want { t.Error("...") }` is read as an assertion that the two are equal, with no message."""
        if node.type != "if_statement" or node.child_by_field_name("alternative"):
            return None
        condition = node.child_by_field_name("condition")
        if not condition or not _only_reports(node.child_by_field_name("consequence")):
            return None
        first = node.child_by_field_name("initializer")
        return enclosed(*filter(None, [first]), Token(TokenKind.SIGN, "assert not"), *_turned_round(condition))


def _benchmarks_in(file: Node | None) -> set[str]:
    functions = [node for node in file.named_children if node.type == "function_declaration"] if file else []
    measuring = [node for node in functions if field_text(node, "parameters").endswith(" *testing.B)")]
    return {name for name in (field_text(node, "name") for node in measuring) if name.startswith("Benchmark")}


def _only_reports(block: Node | None) -> bool:
    """Whether all that it does is to fail the test. It may then leave, as the test can no longer pass."""
    statements = _statements_in(block) if block else []
    if statements and statements[-1].type in _WAYS_OUT:
        statements.pop()
    calls = {field_text(statement, "function") for statement in statements}
    return not calls.isdisjoint(_REPORTS) and calls <= _REPORTS | _REMARKS


def _statements_in(node: Node) -> list[Node]:
    if node.type not in (*BLOCKS, "expression_statement"):
        return [node]
    inner = [child for child in node.named_children if not is_comment(child)]
    return [statement for child in inner for statement in _statements_in(child)]


def _turned_round(condition: Node) -> Parts:
    """With the operators of what must hold, in place of those of what must not."""
    opposite = _OPPOSITES.get(field_text(condition, "operator"))
    if not opposite:
        return [condition]
    left, *_, right = condition.children
    if opposite in ("==", "!="):
        return enclosed(left, Token(TokenKind.SIGN, f"{opposite} turned"), right)
    return enclosed(*_turned_round(left), Token(TokenKind.SIGN, f"{opposite} turned"), *_turned_round(right))


class GoOldTests(TreeSitterOldTests):
    def __init__(self) -> None:
        super().__init__(SYNTAX, _GROWTH)

    def outline_reader(self, path: str, source: bytes, grammar: Grammar) -> OutlineReader:
        return _GoOutline(path, source, grammar, self.rules)

    def affects_other_tests(self, file: FileDiff) -> bool:
        """A package's files are one program. An `init`, a variable or a method in one of them acts on all its tests."""
        shared = [part for node in declarations(file.new or b"") for part in _shared_parts(node)]
        return file.is_too_long or any(not file.lines.isdisjoint(line_range(part)) for part in shared)


def _shared_parts(declaration: Node) -> list[Node]:
    if declaration.type == "import_declaration":
        return [spec for spec in nodes(declaration) if field_text(spec, "name") == "_"]
    if declaration.type == "package_clause" or is_comment(declaration) or test_name(declaration):
        return []
    return [declaration]
