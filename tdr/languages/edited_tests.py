"""What an edit does to the tests that a file had. Each function asks the `OldTests` part of the file's language.

A text result goes on from the file's path, as in "is deleted". It is empty if nothing is lost.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from tdr.languages import others
from tdr.languages.diff import FileDiff
from tdr.languages.identify import is_code, language_of
from tdr.languages.meaning import is_parsed, same_meaning
from tdr.languages.outline import CodePiece
from tdr.languages.parts.old_tests import OldTests
from tdr.languages.registry import from_every_language
from tdr.languages.results import TestRun, family
from tdr.languages.shared.doctests import rewritten_doctest
from tdr.languages.shared.old_tests import UNPARSED

__all__ = [
    "affects_other_tests",
    "defines_tests",
    "has_grown",
    "inline_outline",
    "only_appends",
    "outline",
    "rewritten_doctest",
    "rewritten_in_source",
    "rewritten_since",
    "shares_names",
    "skip_words",
    "weakening",
    "with_old_inline_tests",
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
    part = _part_at(path, source)
    return part is not None and part.defines_tests(path, source)


def outline(path: str, source: bytes) -> list[CodePiece] | None:
    """None if it cannot be read."""
    part = _part_at(path, source)
    try:
        return part.outline(path, source) if part else None
    except RecursionError:
        return None


def inline_outline(path: str, source: bytes) -> list[CodePiece] | None:
    """Of the test code in a source file."""
    part = _part_at(path, source)
    stretches = part.inline_lines(path, source) if part else []
    pieces = outline(path, source) if stretches else []
    return pieces and [piece for piece in pieces if any(piece.lines.start in lines for lines in stretches)]


def with_old_inline_tests(file: FileDiff) -> bytes | None:
    """A source file's new code, on the same lines, and after it the old test code. None if that leaves a test out."""
    part = _part_for(file)
    if not part or not file.old or not file.new or not is_parsed(file):
        return None
    old_lines, new_lines = file.old.split(b"\n"), file.new.split(b"\n")
    for lines in part.inline_lines(file.typed_path, file.new):
        new_lines[lines.start - 1 : lines.stop - 1] = [b""] * len(lines)
    for lines in part.inline_lines(file.typed_path, file.old):
        new_lines += old_lines[lines.start - 1 : lines.stop - 1]
    grafted = replace(file, new=b"\n".join(new_lines) + b"\n")
    return None if rewritten_in_source(grafted, [grafted]) else grafted.new


def has_grown(old: CodePiece, new: CodePiece) -> bool:
    """Whether a piece is as it was, but for more statements and rows."""
    part = _part_at(old.path)
    return part is not None and part.has_grown(old, new)


def shares_names(path: str) -> bool:
    """Whether the files beside it may use its names without importing them."""
    part = _part_at(path)
    return part is not None and part.shares_names


def skip_words(path: str) -> Collection[str]:
    """The names that a skip and its question about the platform are spelt with."""
    part = _part_at(path)
    return part.skip_words if part else ()


def _seems_to_hold_tests(text: str) -> bool:
    """For source that no parser reads. Every language is asked, since one may be embedded in another's file."""
    openings = (*from_every_language(lambda files: files.inline_tests), *others.INLINE_TESTS)
    return any(re.search(opening, text, re.MULTILINE) for opening in openings)


def _part_at(path: str, source: bytes | None = None) -> OldTests | None:
    language = language_of(path, source)
    return language.old_tests if language else None


def _part_for(file: FileDiff) -> OldTests | None:
    return file.language.old_tests if file.language else None
