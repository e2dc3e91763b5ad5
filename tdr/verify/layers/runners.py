"""Each changed source file has a runner that ran tests in its language, or whose tests are seen to depend on it."""

import asyncio
import posixpath
from collections.abc import Sequence

from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.identify import is_known, language_name
from tdr.languages.layout import RepositoryLayout, read_layout
from tdr.languages.meaning import same_meaning, stops_parsing
from tdr.languages.paths import is_for_upkeep, is_sample, is_test_module, role_of
from tdr.languages.results import RunRequest, TestRun
from tdr.languages.setup_faults import nothing_passes
from tdr.settings import SETTINGS_FILES
from tdr.verify.comparison import lost_tests
from tdr.verify.details import RunnersDetails, TestedFile
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite
from tdr.verify.runs import TestRuns

_NONSENSE = ")]} TDR broke this file on purpose, to see whether a test notices {[(\n"


async def check(change: Change, runs: TestRuns) -> LayerReport:
    await suite.require_green(runs)
    run = await runs.candidate_run()
    files = await _files_that_need_a_runner(change)
    if not files:
        raise NotApplicable("no source file changed in what it does")
    if run.failed() and not run.passed():
        raise Unavailable(nothing_passes(run))
    runners = {file.path: runs.runner_for(file.typed_path).name for file in _with_own_tests(files, run, runs)}
    unrun: list[FileDiff] = []
    for group in _groups([file for file in files if file.path not in runners], run):
        if await _is_noticed(runs, group):
            runner = f"{runs.runner.name}, whose tests fail when it is broken"
        elif run.passed() and await _are_beside_the_product(group, runs):
            runner = "none, so it needs approval"
            unrun += group
        else:
            raise Unavailable(_no_runner(group, run, runs.runner.name))
        runners |= {file.path: runner for file in group}
    questions = [_question(file) for file in unrun if not change.unprotected(file.path)]
    rows = [TestedFile(file.path, file.language_name, runners[file.path]) for file in files]
    return LayerReport(
        findings=questions + await asyncio.to_thread(_unparsed, files) + await _never_compiled(files, run, runs),
        command=run.command,
        figures={"sources": len(rows)},
        details=RunnersDetails(runners=rows),
    )


async def _are_beside_the_product(files: Sequence[FileDiff], runs: TestRuns) -> bool:
    """As examples and release scripts are. Nobody writes tests for those, but a person can read them."""
    layout = await runs.shared(_layout)
    others = [file for file in files if not layout.is_aside(file.path) and not is_for_upkeep(file.path)]
    return all([await _serves_only_ci(runs.change, file) for file in others])


async def _serves_only_ci(change: Change, file: FileDiff) -> bool:
    """Whether a CI file names it, and no source does."""
    naming = await change.mentions([posixpath.basename(file.path)])
    roles = {role_of(path) for path in naming if path != file.path}
    return "ci" in roles and "source" not in roles


async def _layout(runs: TestRuns) -> RepositoryLayout:
    return await read_layout(runs.change.mirror.whole, [runs.change.candidate], runs.settings)


def _question(file: FileDiff) -> Finding:
    message = f"{file.path} is {file.language_name} code that no test runs. Test it, or have a person approve the edit."
    return Finding(message, "unrun_script", file.path, protected=(file.path,))


def _unparsed(files: Sequence[FileDiff]) -> list[Finding]:
    """With no linter, nothing else reads a file that the build leaves out. A grammar can be behind its language."""
    unlinted = [file for file in files if file.language and file.language.runners and not file.language.linter]
    broken = [file.path for file in unlinted if not is_sample(file.path) and stops_parsing(file)]
    return [Finding(f"{path} seems to have a syntax error.", "unparsed", path, suspicion=True) for path in broken]


async def _never_compiled(files: Sequence[FileDiff], run: TestRun, runs: TestRuns) -> list[Finding]:
    """Nothing has judged such code, so someone must read it. Examples and the like need not be built."""
    if not run.unbuilt:
        return []
    layout = await runs.shared(_layout)
    findings = []
    for file in files:
        edited = file.lines | {hunk.new.start for hunk in file.hunks}  # where lines were only removed, too
        parts = [part for part in run.unbuilt.get(file.path, ()) if not part.lines or edited.intersection(part.lines)]
        if parts and not layout.is_aside(file.path):
            place = f"{file.path}:{parts[0].lines[0]}" if parts[0].lines else file.path
            message = f"The change to {place} was never compiled, since {parts[0].why}."
            findings.append(Finding(message, "never_compiled", file.path, suspicion=True))
    return findings


async def _files_that_need_a_runner(change: Change) -> list[FileDiff]:
    filtered = await change.filters()  # LFS and encryption are for data, so an unknown suffix there is no language
    files = []
    for file in change.files:
        is_data = not file.language or (file.path in filtered and not is_known(file.language))
        if is_data or not (file.role == "source" or _is_a_test_with_no_runner(file)):
            continue
        if not await asyncio.to_thread(same_meaning, file) and not await _is_an_unused_deleted_script(change, file):
            files.append(file)
    return files


def _is_a_test_with_no_runner(file: FileDiff) -> bool:
    """In a language that has one, the layer `new_tests` sees to it that a test runs."""
    has_no_runner = file.language is not None and not file.language.runners
    is_a_test = file.role == "test" and is_test_module(file.path) and not is_sample(file.path)
    return has_no_runner and is_a_test and bool(file.new)


async def _is_an_unused_deleted_script(change: Change, file: FileDiff) -> bool:
    return file.new is None and _is_script(file) and not await change.mentions([posixpath.basename(file.path)])


def _is_script(file: FileDiff) -> bool:
    """Whether it is a program of its own, which no import or build ties to other files."""
    return file.typed_path != file.path or (file.language is not None and file.language.files.standalone)


def _with_own_tests(files: Sequence[FileDiff], run: TestRun, runs: TestRuns) -> list[FileDiff]:
    """Those in whose project and language a test passed. A script with no suffix cannot be imported by one."""
    tested = {(runs.root_of(path), language_name(path)) for path in {run.tests[test].file for test in run.passed()}}
    modules = [file for file in files if file.typed_path == file.path]
    return [file for file in modules if (runs.root_of(file.path), file.language_name) in tested]


def _groups(files: Sequence[FileDiff], run: TestRun) -> list[list[FileDiff]]:
    """The files to break at once: each alone, or each language's where the report does not say what its tests are."""
    if all(case.file for case in run.tests.values()):
        return [[file] for file in files]
    groups: dict[tuple[str, bool], list[FileDiff]] = {}
    for file in files:
        program = file.path if _is_script(file) else file.language_name
        groups.setdefault((program, file.new is None), []).append(file)
    return list(groups.values())


async def _is_noticed(runs: TestRuns, files: Sequence[FileDiff]) -> bool:
    """Whether a test that passes stops passing once these files are nonsense. Deleted ones are broken on the base."""
    if files[0].new is None:
        commit, usual = runs.change.base, await runs.base_run()
    else:
        commit, usual = runs.change.candidate, await runs.candidate_run()
    if not usual.passed():
        return False
    broken = await runs.run(commit, RunRequest(only_tests=True), {file.path: _NONSENSE for file in files})
    return bool(lost_tests(usual, broken))


def _no_runner(files: Sequence[FileDiff], run: TestRun, runner: str) -> str:
    paths = ", ".join(file.path for file in files[:5])
    seen = f"{runner} ran none, and its tests do not notice when that is broken" if run.passed() else "none passed"
    return (
        f"No test of {files[0].language_name} code ran for {paths}: {seen}. Add a test that runs it, or set "
        f'"test" to a command that runs those tests too and writes JUnit XML to {{report}}. To accept such source '
        f'untested, set "waive": ["runners"]. Both go in {SETTINGS_FILES}.'
    )


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
