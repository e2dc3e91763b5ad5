"""Java."""

from contextlib import suppress
from xml.parsers import expat

import tree_sitter_java
from tree_sitter import Node

from tdr.languages.environments import named_hosts
from tdr.languages.environments.package_tools import HostQuery, PackageTools
from tdr.languages.java.descriptions import DESCRIPTIONS
from tdr.languages.language import Files, Language
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax, field_text, nodes
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.shapes import Layout


def _test_name(node: Node) -> str:
    """Of a method with an annotation such as `@Test` or `@ParameterizedTest`, or one named as JUnit 3 asks."""
    if node.type != "method_declaration":
        return ""
    name = field_text(node, "name")
    marks = [field_text(part, "name") for part in nodes(node.children[0]) if part.type.endswith("annotation")]
    is_marked = any(mark.endswith(("Test", "TestFactory", "TestTemplate", "Property")) for mark in marks)
    return name if is_marked or name.startswith("test") else ""


_GRAMMAR = Grammar(
    load=tree_sitter_java.language,
    layout=Layout(literals=("character_literal",), optional_last_comma=True),
    named_functions=("method_declaration",),
    test_name=_test_name,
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
_SOURCES_IN_POM = (["repository", "url"], ["pluginRepository", "url"], ["mirror", "url"])
_IN_GRADLE = r"""\b(?:maven|distributionUrl)\b[^}"':]{0,200}?["'=](\w+\\?://[^\s"']+)"""
_FETCH_A_PLUGIN = '"$0" -B -q -Dmaven.repo.local=. org.apache.maven.plugins:maven-clean-plugin:help'


def _sources_in_pom(text: str) -> list[str]:
    """As far as the file is XML."""
    open_tags: list[str] = []
    urls: list[str] = []

    def start(tag: str, _attributes: object) -> None:
        open_tags.append(tag)
        if open_tags[-2:] in _SOURCES_IN_POM:
            urls.append("")

    def add_text(part: str) -> None:
        if open_tags[-2:] in _SOURCES_IN_POM:
            urls[-1] += part

    parser = expat.ParserCreate()
    parser.UseForeignDTD(True)  # passes over HTML's entities, such as &oslash;, which Maven allows. It loads nothing
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _tag: open_tags.pop()
    parser.CharacterDataHandler = add_text
    with suppress(expat.ExpatError):
        parser.Parse(text.lstrip(), True)
    return urls


def _sources_in_gradle(text: str) -> list[str]:
    return [url.replace("\\", "") for url in named_hosts.settings_matching(_IN_GRADLE)(text)]


_TOOLS = PackageTools(
    manifests=("/pom.xml",),
    setup_files={
        "pom.xml": _sources_in_pom,
        ".mvn/*settings*.xml": _sources_in_pom,
        "{build,settings}.gradle{,.kts}": _sources_in_gradle,
        "{gradle,maven}-wrapper.properties": _sources_in_gradle,
    },
    fetching_hosts=(HostQuery("mvn", _FETCH_A_PLUGIN, manifest="pom.xml"),),
)

LANGUAGE = Language(
    name="java",
    files=Files(
        suffixes=(".java",),
        class_files=("src/test/java/{}.java",),
        manifests=("pom.xml", "build.gradle{,.kts}"),
        test_modules=("*Test{,s}.java",),
    ),
    syntax=_SYNTAX,
    environment=EnvironmentBuilder(_TOOLS),
    descriptions=DESCRIPTIONS,
    old_tests=TreeSitterOldTests(_SYNTAX, _GROWTH),
)
