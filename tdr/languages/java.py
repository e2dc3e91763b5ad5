"""Java."""

import tree_sitter_java

from tdr.languages.language import Files, Language
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.shapes import Layout

_GRAMMAR = Grammar(
    load=tree_sitter_java.language,
    layout=Layout(literals=("character_literal",), optional_last_comma=True),
    named_functions=("method_declaration",),
)
_SYNTAX = TreeSitterSyntax({".java": _GRAMMAR})
_GROWTH = GrowthRules(
    blocks=("program", "class_body", "block"),
    functions=("method_declaration", "lambda_expression"),
    tables=("array_initializer",),
    imports=("import_declaration",),
    arguments=("argument_list",),
    skips=(b"assumeTrue", b"assumeFalse"),
)

LANGUAGE = Language(
    name="java",
    files=Files(suffixes=(".java",), manifests=("pom.xml", "build.gradle{,.kts}"), test_modules=("*Test{,s}.java",)),
    syntax=_SYNTAX,
    old_tests=TreeSitterOldTests(_SYNTAX, _GROWTH),
)
