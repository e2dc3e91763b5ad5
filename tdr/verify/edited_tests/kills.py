"""Whether new versions of tests kill the mutants that the old versions kill, on the candidate's code."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse

from tdr.digests import digest
from tdr.findings import NotApplicable, Unavailable
from tdr.languages.alignment import Hunk
from tdr.languages.diff import FileDiff
from tdr.languages.edited_tests import inline_outline
from tdr.languages.identify import language_of
from tdr.languages.parts.mutator import MutantTrial, Mutation, MutationJob, Mutator
from tdr.languages.paths import role_of
from tdr.languages.results import RunRequest, TestRun, file_of
from tdr.verify.edited_tests.apart import run_apart
from tdr.verify.runs import TestRuns

ROUNDS = 3  # the most. A further one is only for the tests whose sample is still too thin
_LEAST_LINES = 4  # to mutate for each test in one round
_LEAST_KILLS = 3  # for a sample to show anything, unless it is all the mutants that there are

_Line = tuple[str, int]


@dataclass(eq=False)
class KillComparison:
    """Of one old test with the tests that take its place. It starts with the ids of their passing cases.

    Ids and paths are spelt as their project spells them.
    """

    old: frozenset[str]
    new: frozenset[str]
    kills: list[MutantTrial] = field(default_factory=list)  # the old version's
    missed: list[MutantTrial] = field(default_factory=list)  # those of them that the new version does not make
    is_exhaustive: bool = False  # every mutant of the lines that the old version runs was tried
    only_moves_imports: bool = False
    runs_the_same_lines: bool = False

    @property
    def shows_enough(self) -> bool:
        """Any test notices a crash, so some kill must be the work of an assertion.

        Where the same checks run the same lines, mutants have nothing to tell.
        """
        if self.only_moves_imports and self.runs_the_same_lines:
            return True
        is_large = self.is_exhaustive or len(self.kills) >= _LEAST_KILLS
        return is_large and any(trial.asserted for trial in self.kills)

    @property
    def is_decided(self) -> bool:
        return bool(self.missed) or self.shows_enough

    def record(self, on_old: Sequence[MutantTrial], on_new: Sequence[MutantTrial]) -> None:
        kills = [trial for trial in on_old if trial.killers & self.old]
        repeated = {trial.id for trial in on_new if trial.killers & self.new}
        self.kills += kills
        self.missed += [trial for trial in kills if trial.id not in repeated]


@dataclass(frozen=True)
class _Version:
    """Some tests of one commit, with the lines that they run."""

    commit: str
    run: TestRun
    changed: frozenset[_Line]  # by the candidate
    inline_tests: frozenset[_Line]  # these run too, and have no mutants

    def lines_of(self, tests: Collection[str]) -> set[_Line]:
        """All that ran, if coverage does not say which are theirs."""
        own = {line for test in tests for line in self._by_test.get(test, ())}
        lines = own or {(path, line) for path, each in self.run.coverage.items() for line in each.ran}
        return lines - self.inline_tests

    def rank(self, line: _Line) -> tuple[bool, int, str]:
        """Those that the change alters come first. Then those that the fewest other tests run: they are the point."""
        path, number = line
        return line not in self.changed, len(self.run.coverage[path].tests.get(number, ())), digest(repr(line))

    @cached_property
    def _by_test(self) -> dict[str, list[_Line]]:
        lines = defaultdict(list)
        for path, coverage in self.run.coverage.items():
            for line, tests in coverage.tests.items():
                for test in tests:
                    lines[test].append((path, line))
        return lines


class _TrialRuns(TestRuns):
    """The same runs, but that a mutator is given a few tests in place of the candidate's suite."""

    def __init__(self, runs: TestRuns, suite: TestRun) -> None:
        vars(self).update(vars(runs))
        self._suite = suite

    async def candidate_run(self) -> TestRun:
        return self._suite


class KillComparer:
    """For the tests of one language. Raises Unavailable if mutants cannot be tried."""

    def __init__(self, runs: TestRuns, mutator: Mutator, old_commit: str) -> None:
        self._runs = runs
        self._mutator = mutator
        self._old_commit = old_commit

    async def compare(self, comparisons: Sequence[KillComparison]) -> None:
        """Fills them in."""
        old = await self._version(self._old_commit, [each.old for each in comparisons])
        new = await self._version(self._runs.change.candidate, [each.new for each in comparisons])
        untried = await asyncio.to_thread(_lines_to_mutate, comparisons, old, new)
        is_capped = False
        for _ in range(ROUNDS):
            waiting = [each for each in comparisons if not each.is_decided and untried[each]]
            if not waiting:
                return
            lines = _sample([untried[each] for each in waiting], self._mutator.sample)
            is_capped |= await self._round(waiting, lines, old, new)
            for each in waiting:
                untried[each] = list(filterfalse(lines.__contains__, untried[each]))
                each.is_exhaustive = not untried[each] and not is_capped

    async def _round(self, waiting: Sequence[KillComparison], lines: set[_Line], old: _Version, new: _Version) -> bool:
        """Whether there were more mutants than could be tried."""
        before = await self._mutate(old, _all(each.old for each in waiting), lines, only=None)
        killed = [trial for trial in before.trials if trial.killers]
        if not killed:
            return bool(before.over_the_cap)
        only = frozenset(trial.id for trial in killed)
        after = await self._mutate(new, _all(each.new for each in waiting), lines, only)
        for each in waiting:
            each.record(killed, after.trials)
        return bool(before.over_the_cap)

    async def _version(self, commit: str, groups: Sequence[frozenset[str]]) -> _Version:
        """Whole files are run if that tells which test runs each line. Otherwise the tests run by themselves."""
        tests = _all(groups)
        runs, files = self._runs, tuple(sorted(set(map(file_of, tests))))
        sources = _sources(await runs.change.mirror.files(commit), files[0])
        request = RunRequest(select=files, cover=tuple(filter(runs.runner.measures, sources)))
        run = await runs.run(commit, request)
        if not _tells_tests_apart(run) and (len(groups) > 1 or run.tests.keys() - tests):
            run = await run_apart(runs, commit, request, groups)
        if run.broken or not tests <= run.passed():
            raise Unavailable("it does not pass when it is run by itself")
        changed = frozenset((file.path, line) for file in runs.change.sources() for line in file.lines)
        with_tests = await runs.change.mirror.read_many(commit, set(files).intersection(sources))
        return _Version(commit, run, changed, await asyncio.to_thread(_lines_of_tests, with_tests))

    async def _mutate(
        self, version: _Version, tests: set[str], lines: set[_Line], only: frozenset[str] | None
    ) -> Mutation:
        change = self._runs.change
        contents = await change.mirror.read_many(version.commit, sorted({path for path, _ in lines}))
        files = await asyncio.to_thread(_as_new_files, contents, lines)
        suite = replace(version.run, tests={test: version.run.tests[test] for test in tests})
        job = MutationJob(
            change=replace(change, candidate=version.commit, files=files),
            runs=_TrialRuns(self._runs, suite),
            tests=tests,
            new_tests=tests,
            cap=self._mutator.sample,
            only=only,
            every_killer=True,
        )
        try:
            return await self._mutator.mutate_changed_lines(files, job)
        except NotApplicable as why:
            raise Unavailable(str(why)) from None


def _all(groups: Iterable[frozenset[str]]) -> set[str]:
    return {test for group in groups for test in group}


def _lines_to_mutate(
    comparisons: Sequence[KillComparison], old: _Version, new: _Version
) -> dict[KillComparison, list[_Line]]:
    """Those that the new version no longer runs come first. It notes in each comparison whether the lines differ."""
    lines = {}
    for each in comparisons:
        before, after = old.lines_of(each.old), new.lines_of(each.new)
        each.runs_the_same_lines = bool(before) and before == after
        if not each.is_decided:
            lines[each] = sorted(before - after, key=old.rank) + sorted(before & after, key=old.rank)
    return lines


def _sample(choices: Sequence[list[_Line]], size: int) -> set[_Line]:
    """The first few of each test's."""
    share = max(_LEAST_LINES, size // len(choices))
    return {line for lines in choices for line in lines[:share]}


def _sources(paths: Iterable[str], test_file: str) -> list[str]:
    language = language_of(test_file)
    return [path for path in paths if language_of(path) is language and role_of(path) == "source"]


def _lines_of_tests(sources: Mapping[str, bytes]) -> frozenset[_Line]:
    pieces = [piece for path, source in sources.items() for piece in inline_outline(path, source) or ()]
    return frozenset((piece.path, line) for piece in pieces for line in piece.lines)


def _tells_tests_apart(run: TestRun) -> bool:
    """Some runners name no test, and some name all the tests of the file that ran a line."""
    groups = {by for each in run.coverage.values() for by in each.tests.values()}
    passed = run.passed()
    return any(0 < len(passed.intersection(group)) < len(passed) for group in groups)


def _as_new_files(contents: Mapping[str, bytes], lines: set[_Line]) -> list[FileDiff]:
    """As though a change had written just those lines."""
    files = []
    for path, content in contents.items():
        numbers = sorted(number for place, number in lines if place == path)
        hunks = tuple(Hunk(range(0), range(number, number + 1)) for number in numbers)
        files.append(FileDiff(path, "source", None, content, hunks=hunks))
    return files
