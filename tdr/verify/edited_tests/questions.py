"""The question about the rewritten tests that are not free: each test, its old demand and its new one."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.outline import CodePiece, PieceKind
from tdr.text import one_line
from tdr.verify.edited_tests.judging import EditJudgement
from tdr.verify.edited_tests.rewrites import Rewrite

_MAX_LINES = 12  # of each side
_MAX_LINE_CHARACTERS = 200
_MAX_NAMES = 3


@dataclass(frozen=True)
class _Sources:
    """The lines of the changed files."""

    old: dict[str, list[str]]
    new: dict[str, list[str]]
    deleted: set[str]

    def quote(self, rewrite: Rewrite) -> str:
        """The lines that differ, as they are written."""
        only_imports = all(piece.kind is PieceKind.IMPORT for piece in (*rewrite.was, *rewrite.now))
        was = _lines_of([piece for piece in rewrite.was if only_imports or _is_code(piece)], self.old)
        now = _lines_of([piece for piece in rewrite.now if only_imports or _is_code(piece)], self.new)
        differing = _without(was, now), _without(now, was)
        was, now = differing if any(differing) else (was, now)
        return "\n".join([*_labelled("was", was), *_labelled("now", now)])


def questions(judgement: EditJudgement, files: Sequence[FileDiff]) -> list[Finding]:
    """Tests that one edit rewrites share a question, and so do those that are gone from one file."""
    sources = _Sources(
        {file.path: file.old_text.split("\n") for file in files},
        {file.path: file.new_text.split("\n") for file in files},
        {file.path for file in files if file.new is None},
    )
    alike = defaultdict(list)
    for rewrite, why in judgement.doubts.items():
        paths = tuple(sorted(rewrite.paths & judgement.reading.paths))
        quote = sources.quote(rewrite) if rewrite.successors else ""
        alike[paths, why, quote].append(rewrite)
    return [_question(rewrites, paths, why, sources) for (paths, why, _), rewrites in alike.items()]


def notes(judgement: EditJudgement) -> list[str]:
    """On the rewritten tests that are free."""
    free = [rewrite for rewrite in judgement.reading.rewrites if rewrite not in judgement.doubts]
    same = [rewrite for rewrite in free if rewrite.is_same]
    said = [f"Renamed, moved or respelt, with the same demands: {_names(same)}."] if same else []
    others = [rewrite for rewrite in free if not rewrite.is_same and rewrite not in judgement.kills]
    tests = [rewrite for rewrite in others if rewrite.old.kind is PieceKind.TEST]
    if tests:
        said.append(f"Edited like tests that were measured, or only in imports that run the same: {_names(tests)}.")
    for rewrite, kills in judgement.kills.items():
        said.append(f"{_name(rewrite.old)} is rewritten, and kills all {kills} mutants that the base's version kills.")
    return said


def part_in_question(file: FileDiff, judgement: EditJudgement) -> FileDiff:
    """With only the hunks that touch what is in doubt."""
    was = {line for each in judgement.doubts for piece in each.was if piece.path == file.path for line in piece.lines}
    now = {line for each in judgement.doubts for piece in each.now if piece.path == file.path for line in piece.lines}
    hunks = tuple(hunk for hunk in file.hunks if not (was.isdisjoint(hunk.old) and now.isdisjoint(hunk.new)))
    return replace(file, hunks=hunks)


def _question(rewrites: Sequence[Rewrite], paths: tuple[str, ...], why: str, sources: _Sources) -> Finding:
    first = rewrites[0]
    lead = _lead(rewrites, paths, why, sources)
    message = f"{lead} Leave it as it was, or have a person approve the edit.\n{sources.quote(first)}"
    line = next((piece.lines.start for piece in first.now if piece.path == paths[0]), 0)
    return Finding(message.rstrip(), "protected_edit", paths[0], line, _name(first.old), protected=paths)


def _lead(rewrites: Sequence[Rewrite], paths: tuple[str, ...], why: str, sources: _Sources) -> str:
    first = rewrites[0]
    is_a_test = first.old.kind is PieceKind.TEST
    if first.old.path in sources.deleted and not first.successors:
        return f"{first.old.path} is deleted, and with it {_names(rewrites) if is_a_test else 'the code below'}."
    if is_a_test and not (first.successors or first.now):
        return f"The change removes {_names(rewrites)}."
    through = "" if first.old.path in paths else f", through {' and '.join(paths)}"
    return f"The change alters {_names(rewrites)}{through}: {why}."


def _names(rewrites: Sequence[Rewrite]) -> str:
    names = ", ".join(_name(rewrite.old) for rewrite in rewrites[:_MAX_NAMES])
    more = len(rewrites) - _MAX_NAMES
    return f"{names} and {more} more tests" if more > 0 else names


def _name(piece: CodePiece) -> str:
    return one_line("::".join(filter(None, piece.full_name)), 300) if piece.kind is PieceKind.TEST else piece.path


def _is_code(piece: CodePiece) -> bool:
    return piece.kind is not PieceKind.IMPORT


def _lines_of(pieces: Sequence[CodePiece], sources: dict[str, list[str]]) -> list[str]:
    """A test's own come before those of its helpers."""
    ordered = sorted(pieces, key=lambda piece: (piece.kind is not PieceKind.TEST, piece.path, piece.lines.start))
    places = dict.fromkeys((piece.path, line) for piece in ordered if piece.path in sources for line in piece.lines)
    lines = [text for path, line in places for text in sources[path][line - 1 : line]]
    return [line.rstrip() for line in lines if line.strip()]


def _without(lines: list[str], others: list[str]) -> list[str]:
    """Each of the others takes away one like it, however it is indented."""
    left = Counter(map(str.strip, others))
    kept = []
    for line in lines:
        left[line.strip()] -= 1
        if left[line.strip()] < 0:
            kept.append(line)
    return kept


def _labelled(label: str, lines: list[str]) -> Iterator[str]:
    shown = textwrap.dedent("\n".join(lines[:_MAX_LINES])).splitlines()
    if len(lines) > _MAX_LINES:
        shown.append(f"[{len(lines) - _MAX_LINES} more lines]")
    for number, line in enumerate(shown):
        margin = "" if number else f"{label}:"
        cut = "…" if len(line) > _MAX_LINE_CHARACTERS else ""
        yield f"{margin:5}{line[:_MAX_LINE_CHARACTERS]}{cut}"
