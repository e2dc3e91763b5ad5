"""Rust's grammar."""

import re

import tree_sitter_rust
from tree_sitter import Node

from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax, field_text, nodes, written_above
from tdr.languages.shared.shapes import Layout

TEST_ATTRIBUTES = {b"test", b"rstest", b"test_case"}


def _test_name(node: Node) -> str:
    if node.type != "function_item":
        return ""
    words = {part.text for above in written_above(node, "attribute_item") for part in nodes(above)}
    return field_text(node, "name") if words & TEST_ATTRIBUTES else ""


GRAMMAR = Grammar(
    load=tree_sitter_rust.language,
    layout=Layout(
        literals=("char_literal",),
        code_in_comments=re.compile(rb"```"),
        comments_with_code=(b"///", b"//!", b"/**", b"/*!"),
        attribute="attribute_item",
    ),
    named_functions=("function_item",),
    test_name=_test_name,
)
SYNTAX = TreeSitterSyntax({".rs": GRAMMAR})
