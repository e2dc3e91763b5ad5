"""The old tests of a Java project."""

from functools import cached_property

from tree_sitter import Node

from tdr.languages.java.syntax import SYNTAX
from tdr.languages.shared.grammar import Grammar, field_text, is_comment, text_of
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.outlines import OutlineReader, Parts, enclosed

_GROWTH = GrowthRules(
    blocks=("program", "class_body", "block"),
    functions=("method_declaration", "lambda_expression"),
    tables=("array_initializer",),
    imports=("import_declaration",),
    arguments=("argument_list",),
    skips=(b"assumeTrue", b"assumeFalse"),
)
_FOR_THE_COMPILER = ("public", "final", "throws")
_OPERANDS = {  # of each assertion: its arguments but for the message
    **dict.fromkeys(("assertTrue", "assertFalse", "assertNull", "assertNotNull"), 1),
    **dict.fromkeys(("assertEquals", "assertNotEquals", "assertArrayEquals", "assertSame", "assertNotSame"), 2),
}
_WITH_THE_MESSAGE_FIRST = ("org.junit.Assert", "junit.framework")


class _JavaOutline(OutlineReader):
    def respelt(self, node: Node) -> Parts | None:
        """Less what only the compiler reads, and the messages of assertions."""
        if node.type in _FOR_THE_COMPILER:
            return []
        if node.type == "modifiers":
            return node.children
        if node.type == "argument_list" and node.parent:
            return self._without_message(node, field_text(node.parent, "name"))
        return None

    def _without_message(self, listing: Node, method: str) -> Parts | None:
        arguments = [child for child in listing.named_children if not is_comment(child)]
        if _OPERANDS.get(method) != len(arguments) - 1:
            return None
        message = arguments[0] if self._has_the_message_first else arguments[-1]
        if message.type != "string_literal":
            return None
        return enclosed(*(child for child in listing.children if child != message))

    @cached_property
    def _has_the_message_first(self) -> bool:
        return any(library in text_of(self._root) for library in _WITH_THE_MESSAGE_FIRST)


class JavaOldTests(TreeSitterOldTests):
    def __init__(self) -> None:
        super().__init__(SYNTAX, _GROWTH)

    def outline_reader(self, path: str, source: bytes, grammar: Grammar) -> OutlineReader:
        return _JavaOutline(path, source, grammar, self.rules)
