"""The ids that approvals of suspicions are bound to.

An id outlives a rewording of the message and a move of the code within its file, but not an edit of that code.
"""

import hashlib
from collections.abc import Collection

from tdr.findings import Finding
from tdr.redaction import redact


def suspicion_id(finding: Finding, content: bytes) -> str:
    """`content` is what the candidate has at the finding's path."""
    place = (finding.path, finding.subject)
    identity = (finding.kind, *place) if any(place) else (finding.kind, finding.message)
    digest = hashlib.sha256(ascii(identity).encode() + _suspected_code(finding.line, content))
    return f"{finding.kind}:{digest.hexdigest()[:16]}"


def _suspected_code(line: int, content: bytes) -> bytes:
    """The line, and which of its copies it is, so that a new copy is a new suspicion. With no line, the whole file."""
    lines = [text.strip() for text in content.split(b"\n")]
    if not 1 <= line <= len(lines):
        return content
    text = lines[line - 1]
    return b"%d %s" % (lines[:line].count(text), text)


def is_cleared(finding: Finding, identifier: str, cleared: Collection[str]) -> bool:
    """By its id, or by its message, which a person may have copied as it was shown, without its secrets."""
    return any(name in cleared for name in (identifier, finding.message, redact(finding.message)))
