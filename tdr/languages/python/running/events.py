"""The lines of the probe's report. `probe/record.py` writes them, with the class's tag under "event"."""

import io
import json
from collections.abc import Iterator

import msgspec

from tdr.languages.results import TestStatus


class Forged(ValueError):
    """The report has a line that the probe did not write."""


class _Event(msgspec.Struct, frozen=True, tag_field="event"):
    pass


class CollectionError(_Event, frozen=True, tag="error"):
    file: str
    message: str
    exception: str
    raised_in: str = ""


class TestsCollected(_Event, frozen=True, tag="collected"):
    tests: list[str]


class CanariesPlanted(_Event, frozen=True, tag="planted"):
    count: int


class CanaryEnded(_Event, frozen=True, tag="canary"):
    passed: bool


class TestStarted(_Event, frozen=True, tag="start"):
    test: str


class TestEnded(_Event, frozen=True, tag="result"):
    """A test has one for each phase or subtest that did not pass, and one for its body."""

    test: str
    outcome: TestStatus
    message: str = ""
    exception: str = ""
    is_property: bool = False
    raised_in: str = ""


class Skip(_Event, frozen=True, tag="skip"):
    """One skip or expected failure that took effect."""

    scope: str  # the test's id, or the file or folder that was skipped whole
    places: tuple[tuple[str, int], ...]  # the files and lines of the tree that made it, innermost first
    lifted: bool = False  # a hook added it, and the test was run without it


class MeasuredFile(msgspec.Struct, frozen=True):
    ran: frozenset[int]
    missed: frozenset[int]
    tests: dict[str, list[int]]  # by line: places in `SessionEnded.contexts`


class SessionEnded(_Event, frozen=True, tag="end"):
    status: int
    outside: tuple[str, ...]
    tools: dict[str, str]
    coverage: dict[str, MeasuredFile] = {}
    contexts: list[str] = []  # tests' ids
    subprocesses: bool = False
    coverage_version: str = ""


ProbeEvent = (
    CollectionError | TestsCollected | CanariesPlanted | CanaryEnded | TestStarted | TestEnded | Skip | SessionEnded
)


def read_events(report: bytes, token: str) -> Iterator[ProbeEvent]:
    """Raises Forged at a line that lacks the token, or that holds no event."""
    prefix = token.encode()
    for line in io.BytesIO(report):
        if not line.startswith(prefix):
            raise Forged
        try:
            yield msgspec.convert(json.loads(line.removeprefix(prefix)), ProbeEvent)
        except (ValueError, msgspec.ValidationError):
            raise Forged from None
