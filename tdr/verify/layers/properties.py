"""At least one property test runs the changed code, and passes."""

from tdr.findings import Finding, Mender, NotApplicable, Unavailable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.identify import is_code
from tdr.languages.results import LineCoverage, TestRun
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite
from tdr.verify.runs import TestRuns


async def check(change: Change, runs: TestRuns) -> LayerReport:
    if not any(is_code(file.typed_path) for file in change.sources()):
        raise NotApplicable("no source changed")
    library = runs.runner.property_library
    if not library:
        raise Unavailable(f'Property tests cannot be told apart under {runs.runner.name}. Add "properties" to "waive".')
    await suite.require_green(runs)
    base, run = await runs.base_run(), await runs.candidate_run()
    passed = {test for test in run.passed() if run.tests[test].is_property}
    new = passed - base.tests.keys()
    on_changed_lines = _tests_of_changed_lines(runs.measurable(), run)
    related = passed & on_changed_lines if on_changed_lines else new  # coverage may not say which test ran a line
    findings = []
    if not related:
        lead = "No property test that passes runs the changed code" if passed else "No property test passes"
        message = f"{lead}. Add one, with {library}, that states a rule of the changed code."
        findings.append(Finding(message, "no_property_test", mender=Mender.REVIEWER))
    figures = {"passed": len(related), "new": len(related & new)}
    return LayerReport(findings=findings, command=run.command, figures=figures)


def _tests_of_changed_lines(files: list[FileDiff], run: TestRun) -> set[str]:
    tests: set[str] = set()
    for file in files:
        tests_by_line = run.coverage.get(file.path, LineCoverage()).tests
        for line in file.lines:
            tests.update(tests_by_line.get(line, ()))
    return tests - {""}


LAYER = Layer(tier=3, stage=Stage.STRESSING, check=check)
