"""The ids that approvals of suspicions are bound to.

An id outlives a rewording of the message, and edits elsewhere in the file. It does not outlive an edit of the
suspected code, or its move into another function.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping

from tdr.findings import Finding
from tdr.redaction import redact

_CLOSING = (b")", b"]", b"}")


def suspicion_id(finding: Finding, content: bytes) -> str:
    """`content` is what the candidate has at the finding's path."""
    identity = (finding.kind, finding.path, finding.subject)
    digest = hashlib.sha256(ascii(identity).encode() + _suspected_code(finding.line, content))
    return f"{finding.kind}:{digest.hexdigest()[:16]}"


def _suspected_code(line: int, content: bytes) -> bytes:
    """The statement at that line, and the headings of the blocks around it. With no line, the whole file.

    Both are told by indentation, which serves for any language. It counts which copy of its line the statement starts
    with, so that a new copy is a new suspicion.
    """
    rows = content.split(b"\n")
    counts_lines_alike = content.count(b"\r") == content.count(b"\r\n")  # only some parsers end a line at a bare "\r"
    if not counts_lines_alike or not 1 <= line <= len(rows):
        return content
    above, row, below = rows[: line - 1], rows[line - 1], rows[line:]
    copy = sum(other.strip() == row.strip() for other in above)
    code = [*_headings(row, above), row, *_continuation(row, below)]
    return b"%d\n%s" % (copy, b"\n".join(part.strip() for part in code))


def _headings(row: bytes, above: list[bytes]) -> Iterator[bytes]:
    """The lines that open the blocks around a row, innermost first."""
    depth = _indent(row)
    for other in filter(bytes.strip, reversed(above)):
        if _indent(other) < depth and not other.lstrip().startswith(_CLOSING):
            depth = _indent(other)
            yield other


def _continuation(row: bytes, below: list[bytes]) -> Iterator[bytes]:
    """The further lines of the statement that starts in a row."""
    for other in filter(bytes.strip, below):
        closes_it = _indent(other) == _indent(row) and other.lstrip().startswith(_CLOSING)
        if _indent(other) <= _indent(row) and not closes_it:
            return
        yield other


def _indent(row: bytes) -> int:
    return len(row) - len(row.lstrip())


def ids_of_texts(texts: Collection[str], suspicions: Mapping[Finding, str]) -> set[str]:
    """The ids of the suspicions that are named by their message, as `--cleared` and stored approvals may name them.

    This is the one place that reads a suspicion's message. A person may have copied it as shown, without its secrets.
    """
    return {
        identifier
        for finding, identifier in suspicions.items()
        if finding.message in texts or redact(finding.message) in texts
    }
