"""Shell scripts."""

import tree_sitter_bash

from tdr.languages.language import Files, Language
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.shapes import Layout
from tdr.languages.shell_lint import ShellLinter

GRAMMAR = Grammar(load=tree_sitter_bash.language, layout=Layout(carriage_return_is_text=True))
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
