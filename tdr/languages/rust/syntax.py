"""Rust's grammar, and the attributes of its items."""

import re
from collections.abc import Iterator

import tree_sitter_rust
from tree_sitter import Node

from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax, field_text, text_of, written_above
from tdr.languages.shared.shapes import Layout

TEST_ATTRIBUTES = {b"test", b"rstest", b"test_case"}


def attributes_of(node: Node) -> list[Node]:
    """What stands in the brackets above it, and in the `#![...]` at the start of a module."""
    items = [above for above in written_above(node, "attribute_item") if above.type == "attribute_item"]
    if node.type in ("source_file", "declaration_list"):
        items = [child for child in node.children if child.type == "inner_attribute_item"]
    return [child for item in items for child in item.named_children if child.type == "attribute"]


def attribute_name(attribute: Node) -> str:
    """Less its path: "test" for `tokio::test`."""
    return text_of(attribute.children[0]).rpartition("::")[2]


def has_attribute(node: Node, *names: str) -> bool:
    return any(attribute_name(attribute) in names for attribute in attributes_of(node))


def test_name(node: Node) -> str:
    """Empty unless it is a function that is marked as a test."""
    if node.type != "function_item":
        return ""
    names = {attribute_name(attribute).encode() for attribute in attributes_of(node)}
    return field_text(node, "name") if names & TEST_ATTRIBUTES else ""


def macro_name(node: Node) -> str:
    """Empty unless it calls a macro."""
    if node.type != "macro_invocation":
        return ""
    return field_text(node, "macro").rpartition("::")[2]


def arguments_in(tokens: Node) -> list[list[Node]]:
    """What stands between the brackets of an attribute or a macro, parted at each comma."""
    arguments: list[list[Node]] = [[]]
    for token in tokens.children[1:-1]:
        if token.type == ",":
            arguments.append([])
        elif not token.type.endswith("comment"):
            arguments[-1].append(token)
    return list(filter(None, arguments))


def module_items(module: Node | None) -> Iterator[Node]:
    """The items of a file or of a module's body, and of the modules that are written inside it."""
    for item in module.named_children if module else ():
        if not item.type.endswith(("comment", "attribute_item")):
            yield item
        if item.type == "mod_item":
            yield from module_items(item.child_by_field_name("body"))


def whole_item(item: Node) -> slice:
    """Its bytes, with its attributes and comments."""
    above = [node for node in written_above(item, "attribute_item") if not node.child_by_field_name("inner")]
    return slice(min(node.start_byte for node in (item, *above)), item.end_byte)


GRAMMAR = Grammar(
    load=tree_sitter_rust.language,
    layout=Layout(
        literals=("char_literal",),
        code_in_comments=re.compile(rb"```"),
        comments_with_code=(b"///", b"//!", b"/**", b"/*!"),
        attribute="attribute_item",
    ),
    named_functions=("function_item",),
    test_name=test_name,
)
SYNTAX = TreeSitterSyntax({".rs": GRAMMAR})
