"""Reading what `cargo test` prints. Stable Rust has no other report.

Tests can print between the harness's words, so only each test's name is taken from its line. Who failed comes from the
list at the end, and all of it must agree with the summary.
"""

import re
from dataclasses import dataclass, field

from tdr.languages.results import TestStatus

_HEADING = re.compile(r"^ +(?:Running .*\((?P<program>.+)\)|Doc-tests (?P<library>\S+))$", re.MULTILINE)
_START = re.compile(r"^running \d+ tests?$", re.MULTILINE)
_TEST = re.compile(
    r"test (?P<name>[\w:#]+|\S.*? - .*?\(line \d+\))(?: - should panic| - compile fail| - compile)? \.\.\. (?P<rest>.*)"
)
_SUMMARY = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored;", re.MULTILINE)
OUT_OF_TIME = "(exit status: 124)"  # what Cargo and rustdoc say of a program that `timeout` ended
DOES_NOT_COMPILE = "Couldn't compile the test."  # what rustdoc says of an example
_FAILURES = "\nfailures:\n"
_CAPTURED = re.compile(r"^---- (.+) stdout ----$", re.MULTILINE)
_WORDS: dict[str, TestStatus] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


@dataclass(frozen=True)
class Section:
    """What one program printed, or the examples of one library."""

    program: str  # its path; empty for examples
    library: str
    text: str

    @property
    def failed(self) -> bool:
        """By Cargo's word on its exit status."""
        return "\nerror: test failed" in self.text


@dataclass
class HarnessReport:
    outcomes: dict[str, TestStatus] = field(default_factory=dict)  # by the harness's name for each test
    messages: dict[str, str] = field(default_factory=dict)
    is_whole: bool = True  # it reached its summary, which agrees with the rest


def sections_of(output: str) -> list[Section]:
    headings = list(_HEADING.finditer(output))
    ends = [heading.start() for heading in headings[1:]] + [len(output)]
    return [
        Section(heading["program"] or "", heading["library"] or "", output[heading.end() : end])
        for heading, end in zip(headings, ends, strict=False)
    ]


def read_section(section: Section) -> HarnessReport:
    """Since the edition of 2024, examples come in two lots."""
    lots = _START.split(section.text)[1:] if section.library else [section.text]
    whole = HarnessReport(is_whole=bool(lots))
    for report in map(_read_lot, lots):
        whole.outcomes |= report.outcomes
        whole.messages |= report.messages
        whole.is_whole &= report.is_whole
    return whole


def _read_lot(text: str) -> HarnessReport:
    progress, _, failures = text.partition(_FAILURES)
    said = {found["name"]: found["rest"].partition(", ") for found in _TEST.finditer(progress)}
    report = HarnessReport(messages={name: reason for name, (_, _, reason) in said.items() if reason})
    summaries = _SUMMARY.findall(text)
    if not summaries:
        report.outcomes = {name: _WORDS[word] for name, (word, _, _) in said.items() if word in _WORDS}
        report.is_whole = False
        return report
    captured, _, listed = failures.rpartition(_FAILURES)
    failed = {line.strip() for line in listed.split("\n")}
    for name, (word, _, _) in said.items():
        report.outcomes[name] = _outcome(word, name in failed)
    pieces = _CAPTURED.split(captured)
    report.messages |= dict(zip(pieces[1::2], map(str.strip, pieces[2::2]), strict=True))
    outcomes = list(report.outcomes.values())
    report.is_whole = [outcomes.count(each) for each in _WORDS.values()] == list(map(int, summaries[-1]))
    return report


def _outcome(word: str, is_listed_as_failed: bool) -> TestStatus:
    if is_listed_as_failed or word == "FAILED":
        return "failed"
    return "skipped" if word == "ignored" else "passed"
