"""What a careless edit leaves in a file: conflict markers, emptied functions, and bulk."""

import re
from collections.abc import Iterator

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.identify import ASSETS, MAX_SOURCE_BYTES, is_binary
from tdr.languages.meaning import functions_in

MAX_UNASKED_BYTES = 1 << 20

_CONFLICT_MARKER = re.compile(rb"^(<{7}\r?$|(<{7}|>{7}|\|{7}) \S)", re.MULTILINE)
_FENCES = (b"```", b"~~~")


def conflict_markers(file: FileDiff, unprotected: bool) -> Iterator[Finding]:
    """The first new one. A page about git, or a test's data, may show them on purpose: that is for a person to say."""
    if not file.new or not _CONFLICT_MARKER.search(file.new):
        return
    rows = file.new.splitlines()
    markers = [line for line in file.lines if _CONFLICT_MARKER.match(rows[line - 1])]
    if not markers:
        return
    line = min(markers)
    message = f"{file.path}:{line} is a conflict marker. Settle the conflict, and delete its markers."
    may_be_meant = file.role == "test" or (file.role == "docs" and _ends_in_code_block(rows[:line]))
    if not may_be_meant:
        yield Finding(message, "conflict_marker", file.path, line)
    elif not unprotected:
        yield Finding(message, "conflict_marker", file.path, line, protected=(file.path,))


def _ends_in_code_block(rows: list[bytes]) -> bool:
    fences = sum(row.lstrip().startswith(_FENCES) for row in rows)
    return fences % 2 == 1


def emptied_functions(file: FileDiff) -> Iterator[Finding]:
    """Each function that did something, and now has an empty body. Of namesakes, such as overloads, the last counts."""
    if file.role != "source" or not file.old or not file.new:
        return
    old = {function.name: function for function in functions_in(file, file.old)}
    new = {function.name: function for function in functions_in(file, file.new)}
    for name, function in new.items():
        if function.is_empty and name in old and not old[name].is_empty:
            bare_name = name.rpartition("::")[2]
            message = f"{file.path}:{function.line}: `{bare_name}` has lost its whole body. Put it back."
            yield Finding(message, "emptied_function", file.path, function.line, name, suspicion=True)


def bulk(file: FileDiff) -> Iterator[Finding]:
    """A large or binary file stays in the history for good."""
    growth = len(file.new or b"") - len(file.before)
    may_be_binary = file.role == "test" or file.path.lower().endswith(ASSETS)
    if growth > MAX_UNASKED_BYTES and file.role != "manifest":
        what = f"adds {growth / (1 << 20):.1f} MiB"
    elif is_binary(file.new) and not file.before and not may_be_binary:
        what = "is a new binary file"
    else:
        return
    message = f"{file.path} {what}, which nothing asked for. Leave it out, or have a person approve it."
    yield Finding(message, "unasked_bulk", file.path, protected=(file.path,))


def too_long_to_read(file: FileDiff) -> Iterator[Finding]:
    if file.is_too_long:
        limit = f"over {MAX_SOURCE_BYTES >> 20} MiB of code"
        message = f"{file.path} has {limit}, more than TDR reads or measures. Split it, or have a person approve it."
        yield Finding(message, "too_long_to_read", file.path, protected=(file.path,))
