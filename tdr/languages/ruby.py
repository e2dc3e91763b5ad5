"""Ruby."""

import re

import tree_sitter_ruby
from tree_sitter import Node

from tdr.languages.environments.package_tools import HostQuery, PackageTools
from tdr.languages.language import Files, Language
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax, field_text, text_of
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.shapes import Layout


def _test_name(node: Node) -> str:
    """Of `def test_sum`, or of `it "adds" do`."""
    if node.type == "method" and field_text(node, "name").startswith("test"):
        return field_text(node, "name")
    arguments = node.child_by_field_name("arguments")
    if not arguments or field_text(node, "method") not in ("it", "test", "specify"):
        return ""
    titles = [text_of(argument)[1:-1] for argument in arguments.named_children if argument.type == "string"]
    return titles[0] if titles else ""


_GRAMMAR = Grammar(
    load=tree_sitter_ruby.language,
    layout=Layout(directive=re.compile(rb"^# *(frozen_string_literal|(en)?coding):")),
    test_name=_test_name,
)
_SYNTAX = TreeSitterSyntax({".rb": _GRAMMAR})
_GROWTH = GrowthRules(
    blocks=("program", "block", "body_statement"),
    functions=("method", "do_block"),
    tables=("array", "hash"),
    arguments=("argument_list",),
    table_calls=(b"each",),
)
_TOOLS = PackageTools(
    manifests=("/Gemfile{,.lock}",),
    programs=("gem", "bundle"),
    printing_hosts=(HostQuery("gem", '"$0" sources'),),
    setup_downloads={"BUNDLE_PATH": "gems"},
)

LANGUAGE = Language(
    name="ruby",
    files=Files(
        suffixes=(".rb", ".rake"),
        manifests=("Gemfile{,.lock}",),
        tests=("*_spec.rb",),
        test_modules=("*_spec.rb", "test_*.rb"),
    ),
    syntax=_SYNTAX,
    environment=EnvironmentBuilder(_TOOLS),
    old_tests=TreeSitterOldTests(_SYNTAX, _GROWTH),
)
