"""Ruby."""

import re

import tree_sitter_ruby

from tdr.languages.environments.package_tools import HostQuery, PackageTools
from tdr.languages.language import Files, Language
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.shapes import Layout

_GRAMMAR = Grammar(
    load=tree_sitter_ruby.language,
    layout=Layout(directive=re.compile(rb"^# *(frozen_string_literal|(en)?coding):")),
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
