"""The tests that a file defines, in any language."""

import re

from tree_sitter import Node

from tdr.encoding import decode
from tdr.languages.identify import language_of
from tdr.languages.parts.new_tests import DefinedTest
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax, is_comment, nodes, text_of, written_above

# A language that has no parser is searched as flat text, for what most languages write alike.
_TITLED_TEST = re.compile(r"""\b(?:test|it)(?:\.\w+)*\(\s*(['"`])(?P<name>.+?)\1""")
_FUNCTION = re.compile(r"\b(?:func|fn|void|def)\s+(?P<name>\w+)")
_COMMENT = re.compile(r"(?:#|//).*")
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*(?:#(?!\[)|//|/?\*).*")


def defined_tests(path: str, source: bytes) -> list[DefinedTest]:
    language = language_of(path)
    if language and language.new_tests:
        return language.new_tests.defined_in(path, source)
    syntax = language.syntax if language else None
    grammar = syntax.grammar_for(path, source) if isinstance(syntax, TreeSitterSyntax) else None
    if not grammar or not grammar.test_name:
        return _search(decode(source))
    return tests_by_grammar(grammar, source)


def tests_by_grammar(grammar: Grammar, source: bytes) -> list[DefinedTest]:
    if not grammar.test_name:
        return []
    names = {node: grammar.test_name(node) for node in nodes(grammar.parse(source))}
    return [_test_at(node, name, grammar) for node, name in names.items() if name]


def _test_at(node: Node, name: str, grammar: Grammar) -> DefinedTest:
    pieces = [*written_above(node, grammar.layout.attribute), node]
    comments = [text_of(part) for piece in pieces for part in nodes(piece) if is_comment(part)]
    return DefinedTest(name, "\n".join(map(text_of, pieces)), " ".join(comments))


def _search(text: str) -> list[DefinedTest]:
    """Each test is taken to reach as far as the start of the next."""
    code = _COMMENT_LINE.sub(lambda comment: " " * len(comment[0]), text)
    heads = list(_TITLED_TEST.finditer(code)) or list(_FUNCTION.finditer(code))
    starts = [head.start() for head in heads] + [len(text)]
    tests = []
    for head, end in zip(heads, starts[1:], strict=True):
        source = text[head.start() : end]
        tests.append(DefinedTest(head["name"], source, " ".join(_COMMENT.findall(source))))
    return tests
