"""The ways in which a line of a test can look like a check, and not do what it seems to. Each language finds them."""

from collections.abc import Iterable
from enum import Enum

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.paths import is_sample


class IdleAssertion(Enum):
    """The name of each is the kind of its finding."""

    VALUE_AS_MESSAGE = (
        "takes its expected value for a message, so it only checks that there is a result. Compare the two"
    )
    CHECK_NOT_ASSERTED = "looks like a check, and nothing fails if it is false. Assert it"
    ALWAYS_TRUE = "is true whatever the code does. Assert the result itself"
    ASSERTIONS_NEVER_RUN = "holds assertions that nothing runs. Name it as a test, or call it from one"
    COMPARED_WITH_ITSELF = (
        "compares a call with the same call, which holds whatever it returns. Assert the result itself"
    )


def is_worth_reading(file: FileDiff) -> bool:
    return file.role == "test" and bool(file.new) and not is_sample(file.path)


def on_new_lines(file: FileDiff, found: Iterable[tuple[int, IdleAssertion]]) -> list[Finding]:
    """A test may compare a call with itself to show that a result is steady, so that is only a suspicion."""
    findings = []
    for line, fault in found:
        if line in file.lines:
            message = f"{file.path}:{line} {fault.value}."
            suspicion = fault is IdleAssertion.COMPARED_WITH_ITSELF
            findings.append(Finding(message, fault.name.lower(), path=file.path, line=line, suspicion=suspicion))
    return findings
