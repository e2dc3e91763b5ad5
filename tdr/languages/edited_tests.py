"""What an edit does to the tests that a file had. Each function asks the `OldTests` part of the file's language.

A text result goes on from the file's path, as in "changes or removes line 3". It is empty if nothing is lost.
"""

import re
from collections.abc import Sequence

from tdr.languages import others
from tdr.languages.diff import FileDiff
from tdr.languages.identify import is_code, language_of
from tdr.languages.meaning import is_parsed, same_meaning
from tdr.languages.parts.old_tests import OldTests
from tdr.languages.registry import from_every_language
from tdr.languages.results import TestRun, family
from tdr.languages.shared.doctests import rewritten_doctest
from tdr.languages.shared.old_tests import UNPARSED

__all__ = [
    "affects_other_tests",
    "defines_tests",
    "only_appends",
    "rewritten_doctest",
    "rewritten_in_source",
    "rewritten_since",
    "weakening",
]


def weakening(file: FileDiff) -> str:
    """What the edit does to an existing test file besides adding to it."""
    if file.new is None:
        return "is deleted"
    if same_meaning(file):
        return ""
    part = _part_for(file)
    if part:
        return part.weakening(file)
    return UNPARSED if is_code(file.path) else "is altered"


def rewritten_in_source(file: FileDiff, files: Sequence[FileDiff]) -> str:
    """What the edit does to the tests that a source file is seen to hold. They may move to another of `files`."""
    if not file.old or not file.language or same_meaning(file):
        return ""
    part = _part_for(file)
    if part and is_parsed(file):
        return part.rewritten_in_source(file, files)
    if file.removed and _seems_to_hold_tests(file.old_text):
        return "holds tests, and no parser of TDR's can read it"
    return ""


def rewritten_since(base: TestRun, file: FileDiff) -> str:
    """What the edit does to the tests that the base's run found in a file whose path does not mark it as a test."""
    tests = [test for test in base.passed() if base.tests[test].file == file.path]
    if not tests or file.new is None:
        return ""
    if not file.language:
        return rewritten_doctest(file)
    part = _part_for(file)
    if not part:
        return weakening(file)
    return part.rewritten_by_name(file, {family(test).partition("::")[2] for test in tests})


def affects_other_tests(file: FileDiff) -> bool:
    """Whether the new code of a test file could change what the tests of other files see."""
    part = _part_for(file)
    return part is not None and part.affects_other_tests(file)


def only_appends(file: FileDiff) -> bool:
    """Whether the edit only puts plain new tests after the old ones, which therefore run just as they did."""
    part = _part_for(file)
    return part is not None and not weakening(file) and part.only_appends(file)


def defines_tests(path: str, source: bytes) -> bool:
    """Whether a file is seen to define a test, and not only helpers."""
    language = language_of(path, source)
    return bool(language and language.old_tests and language.old_tests.defines_tests(path, source))


def _seems_to_hold_tests(text: str) -> bool:
    """For source that no parser reads. Every language is asked, since one may be embedded in another's file."""
    openings = (*from_every_language(lambda files: files.inline_tests), *others.INLINE_TESTS)
    return any(re.search(opening, text, re.MULTILINE) for opening in openings)


def _part_for(file: FileDiff) -> OldTests | None:
    return file.language.old_tests if file.language else None
