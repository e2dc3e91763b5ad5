"""Go."""

import re

import tree_sitter_go
from tree_sitter import Node

from tdr.languages.environments.package_tools import HostQuery, PackageTools
from tdr.languages.language import Files, Language
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax, field_text
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.shapes import Layout


def _test_name(node: Node) -> str:
    name = field_text(node, "name") if node.type in ("function_declaration", "method_declaration") else ""
    return name if name.startswith(("Test", "Example", "Fuzz")) else ""


_GRAMMAR = Grammar(
    load=tree_sitter_go.language,
    layout=Layout(
        literals=("rune_literal",),
        directive=re.compile(rb"^//(go:|export | \+build)"),
        # cgo compiles the comment above its import, and an example's output is checked.
        code_in_comments=re.compile(rb'import "C"|// *(Unordered o|O)utput:'),
        optional_last_comma=True,
    ),
    named_functions=("function_declaration", "method_declaration"),
    test_name=_test_name,
)
_SYNTAX = TreeSitterSyntax({".go": _GRAMMAR})
_GROWTH = GrowthRules(
    blocks=("source_file", "block", "statement_list"),
    functions=("function_declaration", "method_declaration", "func_literal"),
    tables=("literal_value",),
    imports=("import_declaration",),
    arguments=("argument_list",),
    skips=(b"Skipf", b"SkipNow"),
)
_TOOLS = PackageTools(
    manifests=("/go.{mod,sum}",),
    programs=("go",),
    source_options=(r"""GOPROXY["']?\s?=""",),
    printing_hosts=(
        HostQuery(
            "go",
            '"$0" env GOPROXY; echo "https://$("$0" env GOSUMDB)"',
            also=("storage.googleapis.com:443",),  # large modules
        ),
    ),
    setup_downloads={"GOMODCACHE": "go"},
)

LANGUAGE = Language(
    name="go",
    files=Files(suffixes=(".go",), definition_words=("func",), manifests=("go.{mod,sum}",), generated=("*.pb.go",)),
    syntax=_SYNTAX,
    environment=EnvironmentBuilder(_TOOLS),
    old_tests=TreeSitterOldTests(_SYNTAX, _GROWTH),
)
