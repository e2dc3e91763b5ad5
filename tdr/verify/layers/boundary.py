"""The change stays where it may, and leaves alone what it is judged by.

This file reads what the rules need from git. The rules are in `verify/boundary/`, and those for edits of old tests
in `verify/edited_tests/`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from functools import partial
from posixpath import basename

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.generated import files_named_in_header, may_be_generator
from tdr.languages.identify import is_code
from tdr.verify.boundary import allowed_paths, careless_edits, generated_files, protection, summary
from tdr.verify.boundary.data_files import unreadable_data
from tdr.verify.boundary.placeholders import placeholders
from tdr.verify.details import BoundaryDetails, ProtectedEdit
from tdr.verify.edited_tests import questions
from tdr.verify.edited_tests.judging import EditJudgement, judge, judge_unrun
from tdr.verify.edited_tests.reading import Reading, read_edits
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.policy import Policy
from tdr.verify.runs import TestRuns
from tdr.workspace.mirror import TreeEntry

Tree = Mapping[str, TreeEntry]


async def check(change: Change, policy: Policy, runs: TestRuns) -> LayerReport:
    """It runs tests only to measure an edit of old ones."""
    return await _report(change, policy, partial(runs.shared, judge))


async def check_unrun(change: Change, policy: Policy, measured: Collection[str] = ()) -> LayerReport:
    """Without running anything. `measured` are the files whose edited tests an earlier verdict found free."""

    async def by_reading() -> EditJudgement:
        return judge_unrun(await read_edits(change, policy), measured)

    return await _report(change, policy, by_reading)


async def _report(change: Change, policy: Policy, judge_edits: Callable[[], Awaitable[EditJudgement]]) -> LayerReport:
    if not change.files:
        nothing = Finding("Nothing changed: the candidate's files are the base's.", "nothing_changed")
        return LayerReport(findings=[nothing], figures={"files": 0})
    base = await change.mirror.files(change.base)
    candidate = await change.mirror.files(change.candidate)

    # The files of these findings must be put back. Those of the flaws can be mended in place.
    to_undo = await asyncio.to_thread(list, _path_faults(change, policy, base, candidate))
    to_undo += await _hand_edits(change, base)
    to_undo += await _unasked_bulk(change, policy)
    flaws = await asyncio.to_thread(list, _flaws(change))

    is_rejected = any(not finding.approvable for finding in (*to_undo, *flaws))
    edits = EditJudgement(Reading()) if is_rejected and policy.stop_early else await judge_edits()
    whole = [(file, why) for file, why in await _protected_files(change, policy, base) if edits.leaves(file.path)]
    to_undo += await asyncio.to_thread(_unapproved, change, whole, edits)

    details = await asyncio.to_thread(_details, change, to_undo, [file for file, _ in whole], edits)
    allowed = [edit.path for edit in details.contract if edit.unprotected]
    return LayerReport(
        findings=to_undo + flaws,
        command=f"git diff --no-renames {change.base} {change.candidate}",
        figures={"files": len(change.files), "protected": len(details.contract), "frozen": len(policy.frozen)},
        notes=[f"Contract change: {path} is unprotected and altered." for path in allowed] + questions.notes(edits),
        details=details,
    )


def _unapproved(change: Change, whole: list[tuple[FileDiff, str]], edits: EditJudgement) -> list[Finding]:
    files = [protection.protected_edit(file, why) for file, why in whole if not change.unprotected(file.path)]
    return files + questions.questions(edits, change.files)


def _path_faults(change: Change, policy: Policy, base: Tree, candidate: Tree) -> Iterator[Finding]:
    yield from allowed_paths.altered_frozen_tests(policy.frozen, candidate)
    for file in change.files:
        if file.path not in policy.frozen:
            yield from allowed_paths.escaping_link(file)
            yield from allowed_paths.outside_allowed_paths(file, policy)
            yield from allowed_paths.compiled_code(file)
    yield from allowed_paths.case_clashes(base, candidate)


def _flaws(change: Change) -> Iterator[Finding]:
    for file in change.files:
        unprotected = change.unprotected(file.path)
        yield from careless_edits.conflict_markers(file, unprotected)
        yield from placeholders(file)
        if not unprotected:
            yield from careless_edits.too_long_to_read(file)
            yield from unreadable_data(file)
        yield from careless_edits.emptied_functions(file)


async def _protected_files(change: Change, policy: Policy, base: Tree) -> list[tuple[FileDiff, str]]:
    """Each changed file that is protected, and why."""
    data = {file.path for file in change.files if protection.may_be_fixture(file)}
    code = await change.mirror.read_many(change.base, filter(is_code, base)) if data else {}

    def with_reasons() -> Iterator[tuple[FileDiff, str]]:
        for file in change.files:
            why = protection.why_protected(file, change.files, base, policy)
            if not why and file.path in data:
                why = protection.why_fixture(file.path, code)
            if why:
                yield file, why

    return await asyncio.to_thread(list, with_reasons())


async def _hand_edits(change: Change, base: Tree) -> list[Finding]:
    gitattributes = await change.mirror.read(change.base, ".gitattributes") or b""
    edited = await asyncio.to_thread(generated_files.edited_generated_files, change.files, gitattributes)
    generated = [file for file in edited if not change.unprotected(file.path)]
    others = [file for file in change.files if file not in generated]
    findings = []
    for file in generated:
        generators = await _generators_of(file, change, base)
        if not await asyncio.to_thread(generated_files.source_has_changed, file, others, generators):
            findings.append(generated_files.hand_edit(file))
    return findings


async def _generators_of(file: FileDiff, change: Change, base: Tree) -> dict[str, bytes]:
    """The files that its header names, and the build scripts that name it."""
    names = files_named_in_header(file)
    named = [path for path in base if basename(path) in names]
    naming = await change.mentions([basename(file.path)])
    scripts = [path for path in naming if path != file.path and may_be_generator(path)]
    return await change.mirror.read_many(change.candidate, named + scripts)


async def _unasked_bulk(change: Change, policy: Policy) -> list[Finding]:
    """A path that the policy spells out is asked for, and so is one that the repository keeps in LFS."""
    filters = await change.filters()
    asked = {*policy.allow, *policy.narrow, *policy.frozen}
    findings: list[Finding] = []
    for file in change.files:
        if file.path not in asked and filters.get(file.path) != "lfs" and not change.unprotected(file.path):
            findings += careless_edits.bulk(file)
    return findings


def _details(change: Change, to_undo: list[Finding], whole: list[FileDiff], edits: EditJudgement) -> BoundaryDetails:
    """Of a file that is judged test by test, only the edits that are in question are shown."""
    in_part = [questions.part_in_question(file, edits) for file in change.files if file.path in edits.paths_in_doubt]
    shown = sorted([*whole, *in_part], key=lambda file: file.path)
    contract = [ProtectedEdit(file.path, change.unprotected(file.path), summary.side_by_side(file)) for file in shown]
    return BoundaryDetails(
        paths=sorted({finding.path for finding in to_undo} | edits.paths_in_doubt),
        contract=contract,
        measured=sorted(edits.reading.paths - edits.paths_in_doubt),
        files=[summary.changed_file(file) for file in change.files],
    )


LAYER = Layer(tier=1, stage=Stage.READING, check=check)
