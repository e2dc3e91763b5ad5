"""Which edits of old tests are free: the base's version still passes, and the new version detects no less."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tdr.activities import doing
from tdr.concurrency import task_group
from tdr.errors import EnvironmentFault
from tdr.findings import Unavailable
from tdr.languages.folder_ids import ids_within
from tdr.languages.identify import language_of
from tdr.languages.language import Language
from tdr.languages.outline import PieceKind
from tdr.languages.results import RunRequest, TestRun, file_of
from tdr.text import one_line
from tdr.verify.base_version import protected_test_edits, run_base_version
from tdr.verify.comparison import lost_tests
from tdr.verify.edited_tests.ids import ids_by_test
from tdr.verify.edited_tests.kills import KillComparer, KillComparison
from tdr.verify.edited_tests.reading import Reading, read_edits
from tdr.verify.edited_tests.rewrites import Rewrite
from tdr.verify.edited_tests.samples import Samples
from tdr.verify.runs import TestRuns
from tdr.workspace.subfolder import in_repository

MAX_TESTS = 60  # that are measured in one change


@dataclass(frozen=True)
class EditJudgement:
    reading: Reading
    doubts: Mapping[Rewrite, str] = field(default_factory=dict)  # those that are not free, and why, in words
    kills: Mapping[Rewrite, int] = field(default_factory=dict)  # of those that mutants show to be free
    replaced: frozenset[str] = frozenset()  # the ids of the old tests whose place others have taken

    @property
    def paths_in_doubt(self) -> set[str]:
        return {path for rewrite in self.doubts for path in rewrite.paths & self.reading.paths}

    def leaves(self, path: str) -> bool:
        """Whether it says nothing of a file, which is then protected as a whole."""
        return path not in self.reading.paths


@dataclass(frozen=True)
class _Cases:
    """The ids that a run has for an old test and for its successors."""

    old: frozenset[str]
    new: frozenset[str]


def judge_unrun(reading: Reading, measured: Collection[str] = ()) -> EditJudgement:
    """Without running anything. `measured` are the files whose edits an earlier verdict found free."""
    doubts = {}
    for rewrite in reading.rewrites:
        if rewrite.loss or not (rewrite.paths & reading.paths).issubset(measured):
            doubts[rewrite] = rewrite.loss or "it was not measured"
    return EditJudgement(reading, doubts)


async def judge(runs: TestRuns) -> EditJudgement:
    """Ask through `runs.shared`."""
    reading = await read_edits(runs.change, runs.policy)
    doubts = {rewrite: rewrite.loss for rewrite in reading.rewrites if rewrite.loss}
    waiting = [rewrite for rewrite in reading.rewrites if not rewrite.loss]
    if not waiting:
        return EditJudgement(reading, doubts)
    try:
        tried = await _try(waiting, reading, runs)
    except (Unavailable, EnvironmentFault):
        tried = EditJudgement(reading, dict.fromkeys(waiting, "the tests could not be run"))
    return replace(tried, doubts={**doubts, **tried.doubts})


async def _try(rewrites: Sequence[Rewrite], reading: Reading, runs: TestRuns) -> EditJudgement:
    async with task_group() as group:
        group.create_task(runs.base_run())
        candidate = await runs.candidate_run()
    base = await runs.base_run()
    of_tests = [rewrite for rewrite in rewrites if rewrite.old.kind is PieceKind.TEST]
    cases = await asyncio.to_thread(_cases, of_tests, reading, base, candidate)
    doubts = _unequal_runs(cases, base, candidate)
    doubts |= await _doing_the_work([rewrite for rewrite in rewrites if rewrite not in cases], runs)
    to_measure = {rewrite: ids for rewrite, ids in cases.items() if rewrite not in doubts and not rewrite.is_same}
    unproved, kills = await _measure(to_measure, reading, runs)
    doubts |= unproved
    for rewrite in _skipped_and_edited_alike(cases, to_measure.keys() - unproved.keys(), unproved, base):
        doubts.pop(rewrite, None)
    replaced = {test for rewrite, ids in cases.items() if rewrite not in doubts for test in ids.old}
    return EditJudgement(reading, doubts, kills, frozenset(replaced - candidate.tests.keys()))


def _cases(rewrites: Sequence[Rewrite], reading: Reading, base: TestRun, candidate: TestRun) -> dict[Rewrite, _Cases]:
    old, new = ids_by_test(reading.old_tests, base), ids_by_test(reading.new_tests, candidate)
    cases = {}
    for rewrite in rewrites:
        successors = frozenset(id_ for test in rewrite.successors for id_ in new[test])
        cases[rewrite] = _Cases(frozenset(old[rewrite.old]), successors)
    return cases


async def _doing_the_work(helpers: Sequence[Rewrite], runs: TestRuns) -> dict[Rewrite, str]:
    """A shared helper could be made to do what the code should, such as adding a column that has no migration."""
    if not helpers:
        return {}
    change, candidate = runs.change, await runs.candidate_run()
    commit = await change.overlay(change.candidate, change.base, [rewrite.old.path for rewrite in helpers])
    users = {test.path for rewrite in helpers for test in rewrite.successors}
    run = await runs.run(commit, RunRequest(select=tuple(sorted(users))))
    if users.isdisjoint(map(file_of, lost_tests(candidate, run))):
        return {}
    return dict.fromkeys(helpers, "new checks pass only with this version of it")


def _unequal_runs(cases: Mapping[Rewrite, _Cases], base: TestRun, candidate: TestRun) -> dict[Rewrite, str]:
    passed_before, passing = base.passed(), candidate.passed()
    doubts = {}
    for rewrite, ids in cases.items():
        has_stayed = rewrite.old.full_name == rewrite.successors[0].full_name
        if len(ids.new & passing) < len(ids.old & passed_before) or len(ids.new) < len(ids.old):
            doubts[rewrite] = "fewer of its cases run and pass"
        elif not ids.old & passed_before and not (rewrite.is_same and (has_stayed or ids.old)):
            doubts[rewrite] = "it did not pass here on the base, so it cannot be measured"
    return doubts


def _skipped_and_edited_alike(
    cases: Mapping[Rewrite, _Cases], free: Collection[Rewrite], unproved: Collection[Rewrite], base: TestRun
) -> Iterator[Rewrite]:
    """A test for another platform cannot be measured here, but the same edit of other tests may have been."""
    edits = {rewrite.edit for rewrite in free} - {rewrite.edit for rewrite in unproved}
    for rewrite, ids in cases.items():
        was_skipped = {base.tests[test].outcome for test in ids.old} == {"skipped"}
        if was_skipped and len(ids.new) >= len(ids.old) and rewrite.edit in edits:
            yield rewrite


async def _measure(
    cases: Mapping[Rewrite, _Cases], reading: Reading, runs: TestRuns
) -> tuple[dict[Rewrite, str], dict[Rewrite, int]]:
    """Why each of those that are not free is not; and for those that mutants show to be free, how many do."""
    if not cases:
        return {}, {}
    base, passing = await runs.base_run(), (await runs.candidate_run()).passed()
    old_commit = await _with_old_tests(reading, runs)
    failing = await _failing_as_written(cases.values(), old_commit, reading, runs)
    doubts = {rewrite: "the base's version of it fails now" for rewrite, ids in cases.items() if ids.old & failing}
    samples = Samples(rewrite for rewrite in cases if rewrite not in doubts)
    comparisons = {}
    for rewrite in samples.chosen:
        root, ids = runs.root_of(rewrite.old.path), cases[rewrite]
        old, new = ids_within(root, ids.old & base.passed()), ids_within(root, ids.new & passing)
        comparisons[rewrite] = KillComparison(
            frozenset(old), frozenset(new), only_moves_imports=rewrite.only_moves_imports
        )
    unproved = await _compare_kills(comparisons, old_commit, runs)
    doubts |= samples.doubts(unproved, weaker=[rewrite for rewrite, each in comparisons.items() if each.missed])
    kills = {rewrite: len(each.kills) for rewrite, each in comparisons.items() if rewrite not in unproved}
    return doubts, {rewrite: count for rewrite, count in kills.items() if count}


async def _with_old_tests(reading: Reading, runs: TestRuns) -> str:
    """A commit of the candidate's code and the base's tests."""
    change = runs.change
    commit = await change.overlay(change.candidate, change.base, [file.path for file in protected_test_edits(change)])
    return await change.mirror.amend(commit, reading.old_sources, "A trial") if reading.old_sources else commit


async def _failing_as_written(cases: Collection[_Cases], old_commit: str, reading: Reading, runs: TestRuns) -> set[str]:
    """The suite makes this run anyway, but for tests that lie in source files."""
    base = await runs.base_run()
    if reading.old_sources:
        files = {file_of(test) for ids in cases for test in ids.old}
        return lost_tests(base, await runs.run(old_commit, RunRequest(select=tuple(sorted(files)))))
    version = await runs.shared(run_base_version)
    return {test for test in lost_tests(base, version.run) if version.includes(base.tests[test])}


async def _compare_kills(
    comparisons: Mapping[Rewrite, KillComparison], commit: str, runs: TestRuns
) -> dict[Rewrite, str]:
    if sum(not each.only_moves_imports for each in comparisons.values()) > MAX_TESTS:
        return dict.fromkeys(comparisons, f"the change rewrites more than the {MAX_TESTS} tests that are measured")
    groups = defaultdict(list)
    for rewrite in comparisons:
        groups[runs.root_of(rewrite.old.path), language_of(rewrite.old.path)].append(rewrite)
    doubts = {}
    for (root, language), rewrites in groups.items():
        fault = await _fill_in([comparisons[rewrite] for rewrite in rewrites], language, commit, runs.folders[root])
        for rewrite in rewrites:
            doubts[rewrite] = _doubt(comparisons[rewrite], root, fault)
    return {rewrite: doubt for rewrite, doubt in doubts.items() if doubt}


async def _fill_in(
    comparisons: Sequence[KillComparison], language: Language | None, commit: str, runs: TestRuns
) -> str:
    """What stopped that, in words; empty if nothing did. `runs` are one project's, and `commit` has the old tests."""
    if not language or not language.mutator or not set(runs.runner.suffixes) & set(language.files.suffixes):
        return "it cannot be measured, as there is no mutation engine for its tests"
    try:
        with doing("measuring the edited tests"):
            async with asyncio.timeout(runs.settings.command_seconds):
                await KillComparer(runs, language.mutator, commit).compare(comparisons)
    except Unavailable as why:
        return f"it could not be measured: {one_line(str(why), 200)}"
    except TimeoutError:
        return 'measuring it passed the limit "command_seconds"'
    return ""


def _doubt(comparison: KillComparison, root: str, fault: str) -> str:
    if comparison.missed:
        missed = comparison.missed[0]
        return f"it misses a fault at {in_repository(root, missed.path)}:{missed.line} that the base's version caught"
    if comparison.shows_enough:
        return ""
    return fault or "the base's version caught too few faults to show that the new one is as good"
