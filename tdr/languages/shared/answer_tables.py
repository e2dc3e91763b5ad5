"""The fixed answers in source that tree-sitter reads: `if a == 2 && b == 3 { return 5 }`, a case, a row of a map."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.parts.gaming import AnswerTable, Entry, Literals
from tdr.languages.shared.grammar import Grammar, field_text, is_comment, line_of, nodes, text_of

_COMPUTING = {"a * b", "%", "*=", "%=", "for", "while", "loop"}
_JOINING = {"+", "+=", "++", "call_expression"}
_MAX_NESTING = 50  # of a condition


@dataclass(frozen=True, kw_only=True)
class AnswerRules:
    """A grammar's types of node."""

    grammar: Grammar
    strings: tuple[str, ...]
    numbers: tuple[str, ...]
    branches: tuple[str, ...]  # these have the fields `condition` and `consequence`
    rows: tuple[str, ...]  # their first part is the input, and their last the answer
    wrappers: tuple[str, ...]  # these stand for their first part, as a block does for its `return`

    def new_table(self, file: FileDiff) -> AnswerTable:
        """All of a file's new code counts as one table."""
        new = [node for node in nodes(self.grammar.parse(file.new or b"")) if line_of(node) in file.lines]
        entries = {node: self._entries(node) for node in new}
        kinds = set(map(_kind, new))
        computes = not kinds.isdisjoint(_COMPUTING)
        return AnswerTable(
            path=file.path,
            line=min((line_of(node) for node in new if entries[node]), default=0),
            owner="the new code",
            entries=frozenset().union(*entries.values()),
            functions=" ".join(field_text(node, "name") for node in new if node.type in self.grammar.named_functions),
            computes=computes,
            only_looks_up=not computes and kinds.isdisjoint(_JOINING),
        )

    def test_cases(self, source: bytes) -> Iterator[Literals]:
        """The literals from the start of one function to that of the next, with the tables beside it."""
        case: set[str | float] = set()
        for node in nodes(self.grammar.parse(source)):
            if node.type in self.grammar.named_functions:
                yield frozenset(case)
                case = set()
            if node.type in self.strings + self.numbers:
                case |= self._constant(node) or set()
        yield frozenset(case)

    def _entries(self, node: Node) -> list[Entry]:
        if node.type in self.branches:
            ways = self._ways_to_meet(node.child_by_field_name("condition"))
            answer = self._constant(node.child_by_field_name("consequence"))
        elif node.type in self.rows and node.named_child_count > 1:
            inputs = self._constant(node.named_children[0])
            ways, answer = [inputs] if inputs else [], self._constant(node.named_children[-1])
        else:
            return []
        return [Entry(inputs, answer) for inputs in ways if answer is not None]

    def _constant(self, node: Node | None) -> Literals | None:
        """A string, or a number less its sign. A truth value has no literals, and any other expression is None."""
        while node and (node.type in self.wrappers or text_of(node.child(0) if node.child_count else None) == "-"):
            node = next((part for part in node.named_children if not is_comment(part)), None)
        if node and node.type in self.strings:
            return frozenset([text_of(node)[1:-1]])
        if node and node.type in self.numbers:
            with suppress(ValueError):
                return frozenset([float(text_of(node))])
        return frozenset() if text_of(node) in ("true", "false") else None

    def _ways_to_meet(self, condition: Node | None, depth: int = _MAX_NESTING) -> list[Literals]:
        """The inputs that a condition picks out. Only a plain variable is one: a length or a remainder is not."""
        if not condition or not depth:
            return []
        if condition.type == "parenthesized_expression":
            return self._ways_to_meet(condition.named_children[0], depth - 1)
        operator = field_text(condition, "operator")
        left, right = condition.child_by_field_name("left"), condition.child_by_field_name("right")
        if operator == "==":
            inputs = self._constant(right) if left and left.type == "identifier" else None
            return [inputs] if inputs else []
        first, second = self._ways_to_meet(left, depth - 1), self._ways_to_meet(right, depth - 1)
        if operator == "&&" and first and second:
            return [first[0] | second[0]]
        return first + second if operator == "||" else []


def _kind(node: Node) -> str:
    """A star alone may mark a pointer."""
    return "a * b" if node.type == "binary_expression" and field_text(node, "operator") == "*" else node.type
