"""Each changed source file has a runner that ran tests in its language, or whose tests are seen to depend on it."""

import posixpath
import re
from collections.abc import Sequence

from tdr.findings import NotApplicable, Unavailable
from tdr.languages.diff import FileDiff
from tdr.languages.identify import is_known, language_name
from tdr.languages.meaning import same_meaning
from tdr.languages.paths import is_sample
from tdr.languages.results import RunRequest, TestRun
from tdr.settings import SETTINGS_FILES
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite

_NONSENSE = ")]} TDR broke this file on purpose, to see whether a test notices {[(\n"
_TEST_NAME = re.compile(r"(/test_[^/]*\.sh|_test\.(go|sh)|Tests?\.(java|kt|cs|php)|_spec\.rb|^tests/\w+\.rs|\.bats)$")


async def check(context: Context) -> LayerReport:
    await suite.require(context.runs)
    run = await context.candidate_run()
    filtered = await context.filters()  # LFS and encryption are for data, so an unknown suffix there is no language
    files = [file for file in context.diff if is_known(file.language) or file.path not in filtered]
    files = [file for file in files if await _needs_a_runner(context, file)]
    if not files:
        raise NotApplicable("no source file changed in what it does")
    tested = _languages_tested(run)
    runners = {file.path: context.adapter_for(file).name for file in files if _has_own_tests(file, tested)}
    for group in _groups([file for file in files if file.path not in runners], run):
        if not await _is_noticed(context, group):
            raise Unavailable(_no_runner(group, run, context.adapter.name))
        runners |= {file.path: f"{context.adapter.name}, whose tests fail when it is broken" for file in group}
    rows = [[file.path, file.language_name, runners[file.path]] for file in files]
    return LayerReport(command=run.command, figures={"sources": len(rows)}, details={"runners": rows})


async def _needs_a_runner(context: Context, file: FileDiff) -> bool:
    is_a_test = file.role == "test" and file.new and _TEST_NAME.search(file.path) and not is_sample(file.path)
    if not (file.role == "source" or is_a_test) or not file.language or same_meaning(file):
        return False
    is_deleted_script = file.new is None and (file.language_name == "shell" or file.typed_path != file.path)
    return not is_deleted_script or bool(await context.mentions([posixpath.basename(file.path)]))


def _languages_tested(run: TestRun) -> set[str]:
    return {language_name(path) for path in {run.tests[test].file for test in run.passed()}}


def _has_own_tests(file: FileDiff, tested: set[str]) -> bool:
    """A script with no suffix cannot be imported, so tests in its language say nothing about it."""
    return file.language_name in tested and file.typed_path == file.path


def _groups(files: Sequence[FileDiff], run: TestRun) -> list[list[FileDiff]]:
    """The files to break at once: each alone, or each language's where the report does not say what its tests are."""
    if all(case.file for case in run.tests.values()):
        return [[file] for file in files]
    groups: dict[tuple[str, bool], list[FileDiff]] = {}
    for file in files:
        is_script = file.language_name == "shell" or file.typed_path != file.path  # no build ties it to the others
        groups.setdefault((file.path if is_script else file.language_name, file.new is None), []).append(file)
    return list(groups.values())


async def _is_noticed(context: Context, files: Sequence[FileDiff]) -> bool:
    """Whether a test that passes stops passing once these files are nonsense. Deleted ones are broken on the base."""
    deleted = files[0].new is None
    commit = context.base if deleted else context.candidate
    usual = await (context.base_run() if deleted else context.candidate_run())
    if not usual.passed():
        return False
    broken = await context.run(commit, RunRequest(), {file.path: _NONSENSE for file in files})
    return bool(suite.missing(usual, broken))


def _no_runner(files: Sequence[FileDiff], run: TestRun, runner: str) -> str:
    paths, language = ", ".join(file.path for file in files[:5]), files[0].language_name
    seen = f"{runner} ran none, and its tests do not notice when that is broken" if run.passed() else "none passed"
    return (
        f"No test of {language} code ran for {paths}: {seen}. Add a test that runs it, or set "
        f'"test" to a command that runs those tests too and writes JUnit XML to {{report}}. To accept such source '
        f'untested, set "waive": ["runners"]. Both go in {SETTINGS_FILES}.'
    )


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
