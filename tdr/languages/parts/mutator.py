"""Puts small faults into the source, and runs the tests on each. A source with one such fault is a mutant."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from tdr.findings import Unavailable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.parts.code_runner import CodeRunner

MutantOutcome = Literal["killed", "survived", "uncovered", "timeout", "error"]


@dataclass(frozen=True)
class MutantTrial:
    """One mutant, and what the tests made of it. Only a failing test kills it: a crash or a hang does not."""

    id: str  # the same from run to run
    path: str
    line: int
    diff: str
    outcome: MutantOutcome
    by_property: bool = False  # of a kill: no example test made it
    asserted: bool = False  # of a kill: an assertion failed, rather than the code raising
    by_base: bool = False  # for a change of tests: the base's tests kill it too
    killers: frozenset[str] = frozenset()  # of a kill, if the job asks for `every_killer`: the tests that failed


@dataclass(frozen=True, kw_only=True)
class MutationJob:
    """The commit to mutate is `change.candidate`, and its coverage is that of `runs.candidate_run()`."""

    change: Change
    runs: CodeRunner
    tests: set[str]  # those that pass on the candidate, less any of another language
    new_tests: set[str]  # those of `tests` that the change brings
    cap: int  # the most mutants to try
    only: frozenset[str] | None = None  # the ids of the mutants to try, if an earlier job has chosen them
    every_killer: bool = False  # do not stop at the first test that fails, and fill `MutantTrial.killers`


@dataclass(frozen=True, kw_only=True)
class Mutation:
    trials: list[MutantTrial]
    over_the_cap: int  # how many more mutants there were
    command: str  # how they were made and run, in words
    tools: dict[str, str] = field(default_factory=dict)  # name to version


class Mutator(Protocol):
    """Each method is given at least one file, and checks its own means first: see `require_controls`."""

    @property
    def sample(self) -> int:
        """How many mutants to try at a time when two versions of a test are compared: more where each is cheap."""

    async def mutate_changed_lines(self, files: Sequence[FileDiff], job: MutationJob) -> Mutation: ...

    async def mutate_tested_lines(self, paths: Sequence[str], job: MutationJob) -> Mutation:
        """For a change of tests alone: the lines of these files that the new tests run. It sets `by_base`."""


def require_controls(unchanged: str, fatal: str) -> None:
    """Given the outcomes of two controls: the code as it is, and the code with a statement that raises an error."""
    if unchanged != "survived":
        raise Unavailable(f"the must-survive control ended as {unchanged}: unchanged code fails its tests")
    if fatal != "killed":
        raise Unavailable(f"the must-die control ended as {fatal}: no test fails when the changed code raises an error")


def with_kills_of_base(trials: Collection[MutantTrial], on_base: Collection[MutantTrial]) -> list[MutantTrial]:
    killed = {trial.id for trial in on_base if trial.outcome == "killed"}
    return [replace(trial, by_base=trial.id in killed) for trial in trials]
