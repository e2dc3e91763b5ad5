"""C."""

import tree_sitter_c
from tree_sitter import Node

from tdr.languages.language import Files, Language
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax, field_text
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.shapes import Layout


def _test_name(node: Node) -> str:
    """C has no mark for a test, so any function may be one."""
    head = node.child_by_field_name("declarator") if node.type == "function_definition" else None
    return field_text(head, "declarator") if head and head.type == "function_declarator" else ""


_GRAMMAR = Grammar(
    load=tree_sitter_c.language, layout=Layout(literals=("preproc_arg", "char_literal")), test_name=_test_name
)
_SYNTAX = TreeSitterSyntax({".c": _GRAMMAR, ".h": _GRAMMAR})
_GROWTH = GrowthRules(
    blocks=("translation_unit", "compound_statement", "declaration_list"),
    functions=("function_definition",),
)

LANGUAGE = Language(
    name="c",
    files=Files(suffixes=(".c", ".h")),
    syntax=_SYNTAX,
    old_tests=TreeSitterOldTests(_SYNTAX, _GROWTH),
)
