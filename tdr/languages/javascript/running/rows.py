"""The report of one runner, as the files of `inside/` write it."""

from dataclasses import dataclass, field

WHOLE_FILE = "(file)"  # the name of the one test of a file that declares none


@dataclass(frozen=True, kw_only=True)
class Row:
    """A line of a report: one test's result, or with no name one file's."""

    file: str
    name: str
    status: str
    line: int = 0  # of the test, if the runner says
    message: str = ""
    canary: bool = False


@dataclass(frozen=True)
class LastLine:
    end: bool = False  # so the report is whole
    unfinished: bool = False  # the runner stopped at a failure, and left tests unrun
    unhandled: list[str] = field(default_factory=list)  # errors outside any test
    expected: list[str] = field(default_factory=list)  # the files in which Vitest's canary was planted
