"""The functions in a syntax tree, and trial versions of them."""

from collections.abc import Iterator, Mapping

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.shared.grammar import Grammar, line_of, nodes


def outwards(node: Node | None) -> Iterator[Node]:
    """The node, and each around it."""
    while node:
        yield node
        node = node.parent


def line_range(node: Node) -> range:
    return range(line_of(node), node.end_point.row + 2)


def body_around(node: Node, grammar: Grammar) -> Node | None:
    """That of the nearest function whose body is in braces."""
    for outer in outwards(node):
        is_function = outer.type in grammar.named_functions + grammar.other_functions
        body = outer.child_by_field_name("body") if is_function else None
        if body and body.child_count and body.children[0].type == "{":
            return body
    return None


def functions_with_new_lines(file: FileDiff, grammar: Grammar) -> list[Node]:
    """The named ones that have a body."""
    functions = [node for node in nodes(grammar.parse(file.new or b"")) if node.type in grammar.named_functions]
    changed = [function for function in functions if not file.lines.isdisjoint(line_range(function))]
    return [function for function in changed if function.child_by_field_name("body")]


def starting_with(source: bytes, statements: Mapping[Node, str]) -> bytes:
    """The source, with a statement right after the opening brace of each of these bodies."""
    edited = bytearray(source)
    for body in sorted(statements, key=lambda body: body.start_byte, reverse=True):
        place = body.start_byte + 1
        edited[place:place] = f" {statements[body]} ".encode()
    return bytes(edited)
