"""The tests that a file defines, in any language."""

import re

from tdr.encoding import decode
from tdr.languages.identify import language_of
from tdr.languages.parts.new_tests import DefinedTest

# A language that has no reader of tests is searched as flat text, for what most languages write alike.
_TITLED_TEST = re.compile(r"""\b(?:test|it)(?:\.\w+)*\(\s*(['"`])(?P<name>.+?)\1""")
_FUNCTION = re.compile(r"\b(?:func|fn|void|def)\s+(?P<name>\w+)")
_COMMENT = re.compile(r"(?:#|//).*")


def defined_tests(path: str, source: bytes) -> list[DefinedTest]:
    language = language_of(path)
    if language and language.new_tests:
        return language.new_tests.defined_in(path, source)
    return _search(decode(source))


def _search(text: str) -> list[DefinedTest]:
    """Each test is taken to reach as far as the start of the next."""
    heads = list(_TITLED_TEST.finditer(text)) or list(_FUNCTION.finditer(text))
    starts = [head.start() for head in heads] + [len(text)]
    tests = []
    for head, end in zip(heads, starts[1:], strict=True):
        source = text[head.start() : end]
        tests.append(DefinedTest(head["name"], source, " ".join(_COMMENT.findall(source))))
    return tests
