"""How EVIDENCE shows the changed files, and the edits of protected ones."""

from collections.abc import Iterator
from itertools import islice, zip_longest

from tdr.encoding import decode
from tdr.languages.diff import FileDiff
from tdr.redaction import redact
from tdr.text import one_line
from tdr.verify.details import ChangedFile, EditedLine

_MAX_ROWS = 400
_MAX_LINE_BYTES = 4000  # that are searched for secrets
_MAX_CELL_CHARACTERS = 200


def changed_file(file: FileDiff) -> ChangedFile:
    if not file.entry:
        verb = "deleted"
    elif file.old is None:
        verb = "new"
    else:
        verb = "edited"
    return ChangedFile(file.path, file.role, f"{verb}, +{len(file.lines)} -{len(file.removed)}")


def side_by_side(file: FileDiff) -> list[EditedLine]:
    """The lines that differ. Rewritten lines come before those that are only added."""
    return list(islice(_edited_lines(file), _MAX_ROWS))


def _edited_lines(file: FileDiff) -> Iterator[EditedLine]:
    old, new = file.before.splitlines(), (file.new or b"").splitlines()
    for hunk in sorted(file.hunks, key=lambda hunk: not hunk.old):
        pairs = zip_longest(hunk.old_of(old), hunk.new_of(new), fillvalue=b"")
        for line, (before, after) in enumerate(pairs, hunk.old.start):
            if before.strip() != after.strip():
                yield EditedLine(min(line, hunk.old.stop), _cell(before), _cell(after))


def _cell(line: bytes) -> str:
    text = decode(line.strip()[:_MAX_LINE_BYTES])
    return one_line(redact(text), _MAX_CELL_CHARACTERS)
