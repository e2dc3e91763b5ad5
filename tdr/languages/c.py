"""C."""

import tree_sitter_c

from tdr.languages.language import Files, Language
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.shapes import Layout

_GRAMMAR = Grammar(load=tree_sitter_c.language, layout=Layout(literals=("preproc_arg", "char_literal")))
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
