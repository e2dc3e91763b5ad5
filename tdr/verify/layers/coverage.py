"""The tests run the changed lines."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tdr.findings import Finding, Mender, NotApplicable, Unavailable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.parts.coverage import ChangedStatements
from tdr.languages.results import TestRun
from tdr.task import Kind
from tdr.verify.details import CoverageDetails
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite
from tdr.verify.policy import Policy
from tdr.verify.runs import TestRuns

_MAX_FILES, _MAX_LINES = 20, 40  # that a finding lists


async def check(change: Change, policy: Policy, runs: TestRuns) -> LayerReport:
    runner = runs.runner
    if not runner.suffixes:
        raise NotApplicable(f"{runner.name} gives no coverage")
    if policy.kind is Kind.TESTS:
        await suite.require_green(runs)
        return _added_coverage(await runs.base_run(), await runs.candidate_run())
    others = [file.path for file in change.sources() if _is_out_of_reach(file, runner.suffixes)]
    files = [file for file in runs.measurable() if file.path not in others]
    if not files:
        raise NotApplicable(f"no source line that {runner.name} can measure was changed")
    await suite.require_green(runs)
    run = await runs.candidate_run()
    statements = await asyncio.to_thread(_changed_statements, files, run)
    elsewhere = _for_other_platforms(files, run)
    if elsewhere and not any(each.lines for each in statements.values()):
        return LayerReport(decides=False, notes=elsewhere)
    report = judge_coverage(statements, run, policy, others)
    return replace(report, notes=[*report.notes, *elsewhere])


def judge_coverage(
    changed: Mapping[str, ChangedStatements], run: TestRun, policy: Policy, others: Sequence[str]
) -> LayerReport:
    """`changed` is by path. `others` are the paths of changed sources that could not be measured."""
    total = sum(len(statements.lines) for statements in changed.values())
    if not total:
        raise NotApplicable("no statement that can run was changed")
    uncovered = _uncovered(changed, run)
    missed = sum(map(len, uncovered.values()))
    percent = round(100 * (total - missed) / total, 1)
    threshold = policy.settings.thresholds.least_coverage(policy.tier)
    may_miss = 1 if policy.tier < 3 else 0  # or a change of four lines could miss none
    findings = []
    if 100 * (total - missed) < threshold * total and missed > may_miss:
        fault = f"The tests run {percent:g}% of the changed lines, under {threshold:g}%."
        findings.append(_finding("low_coverage", fault, uncovered))
    elif threshold and _nothing_was_called(changed, uncovered):
        fault = "The tests run none of the changed lines that do anything."
        findings.append(_finding("changed_code_never_called", fault, uncovered))
    notes = []
    if others:
        notes.append(f"Not measured, as they are in another language: {', '.join(others[:10])}")
    return LayerReport(
        findings=findings,
        decides=bool(threshold),
        command=f"{run.command}  # the suite's run, under coverage",
        figures={"changed": total, "covered": total - missed, "percent": percent, "threshold": threshold},
        notes=notes,
        details=CoverageDetails(uncovered=uncovered),
    )


def _is_out_of_reach(file: FileDiff, suffixes: tuple[str, ...]) -> bool:
    """Whether it is code that the runner does not cover, or whose language has no rules of coverage."""
    if not file.language:
        return False
    return not file.language.coverage or not file.typed_path.endswith(suffixes)


def _changed_statements(files: Sequence[FileDiff], run: TestRun) -> dict[str, ChangedStatements]:
    changed = {}
    for file in files:
        rules = file.language and file.language.coverage
        if not rules or file.path not in run.coverage:
            why = run.unmeasured or "Check that it is valid source."
            raise Unavailable(f"The coverage of {file.path} could not be measured. {why}")
        changed[file.path] = rules.changed_statements(file, run)
    return changed


def _for_other_platforms(files: Sequence[FileDiff], run: TestRun) -> list[str]:
    """A note on the changed lines that cannot run here, if there are any."""
    lines = {file.path: sorted(file.lines & run.coverage[file.path].elsewhere) for file in files}
    places = _places({path: numbers for path, numbers in lines.items() if numbers})
    return [f"Not run here, as they are for another platform or interpreter: {places}"] if places else []


def _uncovered(changed: Mapping[str, ChangedStatements], run: TestRun) -> dict[str, list[int]]:
    """A line that only failing or skipped tests reach has not been shown to work, and counts too."""
    not_passed = set(run.tests) - run.passed()
    uncovered = {}
    for path, statements in changed.items():
        coverage = run.coverage[path]
        unproved = {line for line, tests in coverage.tests.items() if tests and not_passed.issuperset(tests)}
        missed = statements.lines & (coverage.missed | unproved | statements.never_called)
        if missed:
            uncovered[path] = sorted(missed)
    return uncovered


def _nothing_was_called(changed: Mapping[str, ChangedStatements], uncovered: Mapping[str, list[int]]) -> bool:
    """Importing a file runs its definitions, so where functions have changed, only their bodies count."""
    counted = {path: statements.in_functions for path, statements in changed.items()}
    if not any(counted.values()):
        counted = {path: statements.lines for path, statements in changed.items()}
    return all(lines.issubset(uncovered.get(path, ())) for path, lines in counted.items())


def _finding(kind: str, fault: str, uncovered: Mapping[str, list[int]]) -> Finding:
    return Finding(f"{fault} Add tests for {_places(uncovered)}", kind, mender=Mender.REVIEWER)


def _places(lines: Mapping[str, list[int]]) -> str:
    places = [f"{path}:{','.join(map(str, numbers[:_MAX_LINES]))}" for path, numbers in lines.items()]
    return "; ".join(places[:_MAX_FILES])


def _added_coverage(base: TestRun, run: TestRun) -> LayerReport:
    """What a change of tests alone adds."""
    before = sum(len(lines.ran) for lines in base.coverage.values())
    after = sum(len(lines.ran) for lines in run.coverage.values())
    total = sum(len(lines.statements) for lines in run.coverage.values())
    return LayerReport(
        decides=False,
        command=f"{run.command}  # on the base and the candidate, under coverage",
        figures={"statements": total, "covered_before": before, "covered": after, "added": after - before},
    )


LAYER = Layer(tier=2, stage=Stage.STRESSING, check=check)
