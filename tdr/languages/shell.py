"""Shell scripts."""

import tree_sitter_bash
from tree_sitter import Node

from tdr.languages.language import Files, Language
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax, field_text
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.shapes import Layout
from tdr.languages.shell_lint import ShellLinter


def _test_name(node: Node) -> str:
    name = field_text(node, "name") if node.type == "function_definition" else ""
    return name if name.startswith("test") else ""


GRAMMAR = Grammar(load=tree_sitter_bash.language, layout=Layout(carriage_return_is_text=True), test_name=_test_name)
_SYNTAX = TreeSitterSyntax({".sh": GRAMMAR, ".bash": GRAMMAR})
_GROWTH = GrowthRules(blocks=("program", "compound_statement"), functions=("function_definition",), tables=("array",))

LANGUAGE = Language(
    name="shell",
    files=Files(
        suffixes=(".sh", ".bash", ".zsh", ".ksh", ".bats"),
        interpreters={".sh": ("sh", "bash", "dash", "zsh", "ksh", "ash", "bats")},
        config=(
            "/run{,-,_}test{,s}.sh",
            "/{script,scripts,bin,ci,tools}/run{,-,_}test{,s}.sh",
            "/{script,scripts,bin,ci,tools}/test{,s}{,.sh}",
        ),
        standalone=True,
        test_modules=("test_*.sh", "*.bats"),
    ),
    syntax=_SYNTAX,
    linter=ShellLinter(),
    old_tests=TreeSitterOldTests(_SYNTAX, _GROWTH),
)
