"""What a change does to the text of the old tests. Nothing here runs them."""

import asyncio
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tdr.globs import matcher
from tdr.languages.change import Change
from tdr.languages.diff import LINK, FileDiff
from tdr.languages.edited_tests import inline_outline, outline, rewritten_in_source, weakening, with_old_inline_tests
from tdr.languages.meaning import same_meaning
from tdr.languages.outline import CodePiece, PieceKind, Statement
from tdr.languages.paths import is_fixture, is_test_code, is_test_module, is_test_setup
from tdr.verify.edited_tests.rewrites import Rewrite, Rewrites
from tdr.verify.edited_tests.suite_text import SuiteText
from tdr.verify.policy import Policy
from tdr.workspace.mirror import TreeEntry

MAX_FILES = 400  # of test code that is read beside the edited files

_Outlines = dict[str, Sequence[CodePiece]]


@dataclass(frozen=True, kw_only=True)
class Reading:
    paths: frozenset[str] = frozenset()  # the edited files that are judged test by test, and not as a whole
    rewrites: Sequence[Rewrite] = ()
    old_tests: Sequence[CodePiece] = ()
    new_tests: Sequence[CodePiece] = ()
    old_sources: Mapping[str, bytes] = field(default_factory=dict)  # the new sources with their old inline tests


async def read_edits(change: Change, policy: Policy) -> Reading:
    base = await change.mirror.files(change.base)
    edited = await asyncio.to_thread(_edited_files, change, policy, base)
    if not edited:
        return Reading()
    old, new = await asyncio.to_thread(_outlines_of_change, change.files, policy)
    paths = frozenset(file.path for file in edited if file.path in old)
    if not paths:
        return Reading()
    around = await _unchanged_files_around(change, base, old, new, paths)
    if around is None:
        return Reading()
    return await asyncio.to_thread(_read, old | around, new | around, paths, edited, change.sources())


async def _unchanged_files_around(
    change: Change, base: Collection[str], old: _Outlines, new: _Outlines, paths: Collection[str]
) -> _Outlines | None:
    """Those that may use an altered helper, and the files of helpers that any of these use. None if too many."""
    unchanged = set(filter(is_test_code, base)).difference(file.path for file in change.files)
    around: _Outlines = {}
    while True:
        names = await asyncio.to_thread(_altered_helpers, old | around, new | around, paths)
        wanted = unchanged.intersection(await change.mentions(names))
        wanted |= await asyncio.to_thread(_helpers_of, unchanged, [old, new, around])
        if len(wanted) > MAX_FILES:
            return None
        if wanted <= around.keys():
            return around
        contents = await change.mirror.read_many(change.candidate, sorted(wanted - around.keys()))
        around |= dict.fromkeys(wanted - around.keys(), ()) | await asyncio.to_thread(_outlines, contents)


def _helpers_of(paths: Iterable[str], outlines: Iterable[_Outlines]) -> set[str]:
    texts = [SuiteText(files) for files in outlines]
    helpers = filter(_holds_only_helpers, paths)
    return {path for path in helpers if any(text.can_use(user, path) for text in texts for user in text.files)}


def _outlines(contents: Mapping[str, bytes]) -> _Outlines:
    return {path: outline(path, source) or () for path, source in contents.items()}


def _read(
    old: _Outlines, new: _Outlines, paths: frozenset[str], edited: Sequence[FileDiff], code: Iterable[FileDiff]
) -> Reading:
    old_text, new_text = SuiteText(old), SuiteText(new)
    sources = {file.path: with_old_inline_tests(file) for file in edited if file.role == "source"}
    rewrites = Rewrites(old_text, new_text, _words_on_new_lines(code))
    shared = map(rewrites.shared_helpers, filter(_holds_only_helpers, sorted(paths)))
    return Reading(
        paths=paths,
        rewrites=[*rewrites.in_files(sorted(paths)), *filter(None, shared)],
        old_tests=old_text.tests,
        new_tests=new_text.tests,
        old_sources={path: source for path, source in sources.items() if source},
    )


def _words_on_new_lines(files: Iterable[FileDiff]) -> set[str]:
    words = set()
    for file in files:
        for number, line in enumerate(file.new_text.split("\n"), 1):
            if number in file.lines:
                words.update(re.findall(r"\w+", line))
    return words


def _edited_files(change: Change, policy: Policy, base: Mapping[str, TreeEntry]) -> list[FileDiff]:
    """The protected ones whose edit could turn out to be free."""
    is_listed = matcher(policy.settings.protect)
    edited = []
    for file in change.files:
        was_a_link = file.path in base and base[file.path].mode == LINK
        is_settled = was_a_link or is_listed(file.path) or change.unprotected(file.path)
        if file.language and not is_settled and _is_edited_test_code(file, change.files, policy):
            edited.append(file)
    return edited


def _is_edited_test_code(file: FileDiff, files: Sequence[FileDiff], policy: Policy) -> bool:
    """Acceptance tests may rest on any helper, and the base has no version of them to measure against."""
    if file.role == "source":
        return bool(rewritten_in_source(file, files)) and with_old_inline_tests(file) is not None
    if not is_test_code(file.path) or is_fixture(file.path) or same_meaning(file):
        return False
    if policy.has_acceptance_tests and _holds_only_helpers(file.path):
        return False
    if file.role == "config":
        return is_test_setup(file.path) and file.new is not None
    return file.old is not None and bool(weakening(file))


def _holds_only_helpers(path: str) -> bool:
    return is_test_code(path) and not is_test_module(path) and not is_fixture(path)


def _outlines_of_change(files: Sequence[FileDiff], policy: Policy) -> tuple[_Outlines, _Outlines]:
    """Of the files that can be read on both sides. A frozen test counts as old, so that its helpers are guarded."""
    old: _Outlines = {}
    new: _Outlines = {}
    for file in files:
        read = outline if is_test_code(file.path) else inline_outline
        before = file.new if file.old is None and file.path in policy.frozen else file.old
        sides = read(file.path, before or b""), read(file.path, file.new or b"")
        if sides[0] is not None and sides[1] is not None:
            old[file.path], new[file.path] = sides[0], sides[1]
    return old, new


def _altered_helpers(old: _Outlines, new: _Outlines, paths: Collection[str]) -> set[str]:
    """The names of the helpers that differ in these files, and of those that use them."""
    differing = _bindings(old, paths) ^ _bindings(new, paths)
    names = {name for bound, _ in differing for name in bound}
    helpers = [*_helpers_in(old), *_helpers_in(new)]
    while True:
        users = {name for piece in helpers if not names.isdisjoint(piece.mentions) for name in piece.names}
        if users <= names:
            return names.intersection(name for piece in helpers for name in piece.names)
        names |= users


def _bindings(files: _Outlines, paths: Collection[str]) -> set[tuple[tuple[str, ...], Statement]]:
    pieces = (piece for path in paths for piece in files[path])
    return {(piece.names, piece.tokens) for piece in pieces if piece.kind in (PieceKind.HELPER, PieceKind.IMPORT)}


def _helpers_in(files: _Outlines) -> list[CodePiece]:
    return [piece for pieces in files.values() for piece in pieces if piece.kind is PieceKind.HELPER]
