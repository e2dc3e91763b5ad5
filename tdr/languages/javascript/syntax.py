"""The grammars of JavaScript and TypeScript."""

import re
from dataclasses import replace

import tree_sitter_javascript
import tree_sitter_typescript

from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax
from tdr.languages.shared.shapes import Layout

JAVASCRIPT_GRAMMAR = Grammar(
    load=tree_sitter_javascript.language,
    layout=Layout(
        literals=("jsx_text",),
        directive=re.compile(rb"^/// *<|@(ts-|jsx|jest-|vitest-|vite-|flow\b)"),
        either_quote=True,
        optional_semicolons=True,
        optional_last_comma=True,
    ),
    named_functions=("function_declaration", "method_definition"),
    other_functions=("arrow_function", "function_expression", "generator_function", "generator_function_declaration"),
    # What ESLint's `complexity` rule counts.
    branches=(
        *("if_statement", "ternary_expression", "switch_case", "catch_clause"),
        *("for_statement", "for_in_statement", "while_statement", "do_statement"),
        *("&&", "||", "??", "&&=", "||=", "??=", "optional_chain"),
        *("assignment_pattern", "object_assignment_pattern"),
    ),
)
_TYPESCRIPT = replace(JAVASCRIPT_GRAMMAR, load=tree_sitter_typescript.language_typescript)
_TSX = replace(JAVASCRIPT_GRAMMAR, load=tree_sitter_typescript.language_tsx)

FUNCTIONS = JAVASCRIPT_GRAMMAR.named_functions + JAVASCRIPT_GRAMMAR.other_functions


class JavaScriptSyntax(TreeSitterSyntax):
    def __init__(self) -> None:
        grammars = dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), JAVASCRIPT_GRAMMAR)
        grammars |= dict.fromkeys((".ts", ".mts", ".cts"), _TYPESCRIPT)
        super().__init__(grammars | {".tsx": _TSX})


def grammar_of(path: str, source: bytes) -> Grammar:
    """That of plain JavaScript, unless the file is of another kind."""
    return JavaScriptSyntax().grammar_for(path, source) or JAVASCRIPT_GRAMMAR
