"""The tests that a JavaScript file defines, with what is written about each."""

from tree_sitter import Node

from tdr.languages.javascript.calls import calls_in, is_test, title_of
from tdr.languages.parts.new_tests import DefinedTest
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import is_comment, nodes, text_of


def defined_tests(path: str, source: bytes) -> list[DefinedTest]:
    tests = []
    for call in filter(is_test, calls_in(grammar.read(path, source))):
        comments = [*_comments_above(call), *filter(is_comment, nodes(call))]
        tests.append(DefinedTest(title_of(call), text_of(call), " ".join(map(text_of, comments))))
    return tests


def _comments_above(call: Node) -> list[Node]:
    comments: list[Node] = []
    node = (call.parent or call).prev_named_sibling
    while node and is_comment(node):
        comments.insert(0, node)
        node = node.prev_named_sibling
    return comments
