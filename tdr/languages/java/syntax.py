"""Java's grammar."""

import tree_sitter_java
from tree_sitter import Node

from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax, field_text, nodes, text_of
from tdr.languages.shared.shapes import Layout

_CLASSES = {f"{kind}_declaration" for kind in ("class", "interface", "enum", "record", "annotation_type")}


def annotations_of(declaration: Node) -> list[str]:
    """Their names, without packages."""
    marks = [part for part in nodes(declaration.children[0]) if part.type.endswith("annotation")]
    return [field_text(mark, "name").rpartition(".")[2] for mark in marks]


def classes_in(stem: str, source: bytes) -> list[str]:
    """The full names of a file's outermost classes, and of the one that it is named for."""
    root = GRAMMAR.parse(source)
    parts = root.named_children if root else []
    package = [text_of(part.named_children[-1]) for part in parts if part.type == "package_declaration"]
    names = [field_text(part, "name") for part in parts if part.type in _CLASSES]
    return [".".join([*package, name]) for name in {stem, *names}]


def _test_name(node: Node) -> str:
    """Of a method with an annotation such as `@Test` or `@ParameterizedTest`, or one named as JUnit 3 asks."""
    if node.type != "method_declaration":
        return ""
    name = field_text(node, "name")
    is_marked = any(mark.endswith(("Test", "TestFactory", "TestTemplate", "Property")) for mark in annotations_of(node))
    return name if is_marked or name.startswith("test") else ""


GRAMMAR = Grammar(
    load=tree_sitter_java.language,
    layout=Layout(literals=("character_literal",), optional_last_comma=True),
    named_functions=("method_declaration",),
    test_name=_test_name,
)
SYNTAX = TreeSitterSyntax({".java": GRAMMAR})
