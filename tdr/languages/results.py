"""One run of a test suite: what is asked of a test runner, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

TestStatus = Literal["passed", "failed", "error", "skipped"]
WHOLE_SUITE = "the test command"  # the one test id of a runner that gives only an exit code
REVERSED = 0  # the seed that stands for that order
PATIENCE = 15  # seconds for one test on the base's code, where it may meet the endless loop that a change mends

_LIMITS = {"timeout": "command_seconds", "memory": "memory_mb", "disk": "disk_mb"}  # how a process ended: the setting


class Cause(StrEnum):
    """Why a test or a whole run failed, where that changes what the verifier does about it."""

    OTHER = "other"
    MISSING_MODULE = "missing_module"  # a module or a package that it loads is not there
    MISSING_NAME = "missing_name"  # it imports a name that the project's own module does not have
    LIMIT = "limit"  # of time, memory or disk
    STRAY = "stray"  # the file is only named like a test, and is no part of the suite


def file_of(test: str) -> str:
    """The path in a test's id. A path alone is its own."""
    return test.partition("::")[0]


def family(test: str) -> str:
    """A test's id without its parameters. Brackets in its path, as in `app/[id]/`, are none."""
    path, colons, name = test.partition("::")
    return path + colons + name.partition("[")[0] if colons else path.partition("[")[0]


def names(selector: str, test: str) -> bool:
    """Whether a path, a folder or a test's id (with or without its parameters) stands for this test."""
    selector = selector.removeprefix("./").rstrip("/")
    return test == selector or test.startswith((f"{selector}::", f"{selector}/", f"{selector}["))


def cut_short(ended: str | None, status: int) -> str:
    """How a process ended before its time."""
    limit = _LIMITS.get(ended or "")
    return f'passed the limit "{limit}"' if limit else f"ended early with status {status}"


def cause_of_ending(ended: str | None) -> Cause:
    return Cause.LIMIT if ended in _LIMITS else Cause.OTHER


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    select: tuple[str, ...] = ()  # paths or test ids; none means the suite. A runner may run more than is selected
    cover: tuple[str, ...] = ()  # source files whose lines to measure
    seed: int | None = None  # run in another order, chosen by this seed
    origins: tuple[str, ...] = ()  # changed or deleted source files, which must not be imported from elsewhere
    alone: bool = False  # leave out the other tests of a selected test's file, where the runner would run them too
    network: bool = False
    repeat: int = 1  # a runner that can do so cheaply runs the tests up to this often, and fills `TestRun.tries`
    stop_early: bool = False  # one failure is all that matters, so a runner may leave out the tests after it
    only_tests: bool = False  # nobody reads what the linters of the test command say, so a runner may leave them out
    patience: float | None = None  # a runner that can do so fails a test after these seconds, with `Cause.LIMIT`


@dataclass(frozen=True)
class TestResult:
    """One test's result. An expected failure counts as skipped."""

    outcome: TestStatus
    file: str = ""  # relative to the tree; empty if the runner does not say
    message: str = ""
    exception: str = ""  # the name of the type that was raised
    is_property: bool = False  # it tries many generated inputs
    conditional: bool = False  # of a skip: a condition such as the platform decided it, when the tests ran
    cause: Cause = Cause.OTHER
    raised_in: str = ""  # the file of the tree in which the exception was raised; empty if the runner does not say


@dataclass(frozen=True)
class LineCoverage:
    """One file's coverage, by each statement's first line. Pragmas are not obeyed."""

    ran: frozenset[int] = frozenset()
    missed: frozenset[int] = frozenset()
    tests: Mapping[int, tuple[str, ...]] = field(default_factory=dict)  # who ran it; "" is an import or a subprocess
    elsewhere: frozenset[int] = frozenset()  # every line of the code for other platforms; none of them is `missed`

    @property
    def statements(self) -> frozenset[int]:
        return self.ran | self.missed


@dataclass(frozen=True)
class UnbuiltCode:
    """Code that the run never compiled, and that is not for another platform."""

    why: str  # follows "since", as in "no `mod` line leads to it"
    lines: tuple[int, ...] = ()  # none for the whole file


@dataclass(frozen=True, kw_only=True)
class TestRun:
    command: str  # as a person would type it, with no scratch paths
    tests: Mapping[str, TestResult] = field(default_factory=dict)  # by id: "<file>::<name>", where the file is known
    errors: Mapping[str, TestResult] = field(default_factory=dict)  # by file that could not be collected
    tries: Mapping[str, list[bool]] = field(default_factory=dict)  # whether each repeat of a test passed
    broken: str = ""  # why the report cannot be believed: none was written, it is cut short, the canary passed
    cause: Cause = Cause.OTHER  # of being broken
    outside: tuple[str, ...] = ()  # modules of the project that were imported from outside the tree
    coverage: Mapping[str, LineCoverage] = field(default_factory=dict)
    unbuilt: Mapping[str, list[UnbuiltCode]] = field(default_factory=dict)  # by those of `RunRequest.origins`
    unmeasured: str = ""  # why there is no coverage, with the cure, where the runner knows
    subprocesses: bool = False  # the tests start other processes
    canary: bool = False  # a test that must fail was planted, and failed
    ran_to_the_end: bool = False  # in place of a canary: a test with a secret name was planted, and ran last
    own_order: str = ""  # in words, if a seed gave an order that one more test would change throughout
    weakness: str = ""  # what this way of running cannot show, for EVIDENCE
    tools: Mapping[str, str] = field(default_factory=dict)  # name to version
    output: str = ""  # clipped
    rewrote: tuple[str, ...] = ()  # tracked tests and their data, which the run itself altered
    recalled: bool = False  # it comes from the cache, and the same tests might end otherwise now
    unfinished: str = ""  # what the command left unrun because a test before it failed
    seconds: float = 0

    def passed(self) -> set[str]:
        return {test for test, case in self.tests.items() if case.outcome == "passed"}

    def failed(self) -> set[str]:
        return {test for test, case in self.tests.items() if case.outcome in ("failed", "error")}

    def files(self) -> set[str]:
        """Those that have a result or an error."""
        return {case.file for case in (*self.tests.values(), *self.errors.values())}
