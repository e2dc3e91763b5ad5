"""Go's grammar, and the questions that several parts ask of a syntax tree."""

import re

import tree_sitter_go
from tree_sitter import Node

from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax, field_text, nodes, text_of
from tdr.languages.shared.shapes import Layout

SUFFIXES = (".go",)
TEST_ENDING = "_test.go"
STRINGS = ("interpreted_string_literal", "raw_string_literal")
BLOCKS = ("source_file", "block", "statement_list")
_OUTPUT_MARKS = ("output:", "unordered output:")
_TEST_PREFIXES = ("Test", "Example", "Fuzz")


def test_name(node: Node) -> str:
    """A method counts, since suites such as testify's run those."""
    name = field_text(node, "name") if node.type in ("function_declaration", "method_declaration") else ""
    for prefix in _TEST_PREFIXES:
        if name.startswith(prefix) and name != "TestMain" and not name.removeprefix(prefix)[:1].islower():
            return name
    return ""


GRAMMAR = Grammar(
    load=tree_sitter_go.language,
    layout=Layout(
        literals=("rune_literal",),
        directive=re.compile(rb"^//(go:|export | \+build)"),
        # cgo compiles the comment above its import, and an example's output is checked.
        code_in_comments=re.compile(rb'import "C"|// *(Unordered o|O)utput:'),
        optional_last_comma=True,
    ),
    named_functions=("function_declaration", "method_declaration"),
    other_functions=("func_literal",),
    branches=("if_statement", "for_statement", "expression_case", "type_case", "communication_case", "&&", "||"),
    test_name=test_name,
)
SYNTAX = TreeSitterSyntax({".go": GRAMMAR})


def declarations(source: bytes) -> list[Node]:
    root = GRAMMAR.parse(source)
    return root.named_children if root else []


def tests_in(source: bytes) -> list[Node]:
    return list(filter(test_name, declarations(source)))


def is_run(test: Node) -> bool:
    """Whether `go test` itself runs it. An example that states no output is only compiled."""
    if field_text(test, "name").startswith("Example") and not any(map(states_an_output, nodes(test))):
        return False
    return test.type == "function_declaration"


def states_an_output(node: Node) -> bool:
    return node.type == "comment" and text_of(node).lstrip("/* \t\n").lower().startswith(_OUTPUT_MARKS)


def calls_in(node: Node | None) -> list[Node]:
    return [part for part in nodes(node) if part.type == "call_expression"]


def callee(call: Node) -> str:
    """As it is written, such as "t.Errorf"."""
    return field_text(call, "function")


def arguments(call: Node) -> list[Node]:
    found = call.child_by_field_name("arguments")
    return found.named_children if found else []


def string_value(node: Node | None) -> str:
    """Of a literal, with its escapes as they are written. Empty for any other node."""
    return text_of(node)[1:-1] if node and node.type in STRINGS else ""


def imports_in(source: bytes) -> dict[str, str]:
    """Each imported path, with the name by which the file most likely knows it."""
    found = {}
    for declaration in declarations(source):
        if declaration.type == "import_declaration":
            for spec in (node for node in nodes(declaration) if node.type == "import_spec"):
                path = string_value(spec.child_by_field_name("path"))
                found[path] = field_text(spec, "name") or path.rpartition("/")[2]
    return found
