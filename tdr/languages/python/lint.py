"""Python's linters and formatters."""

from dataclasses import replace
from functools import partial

from tdr.languages.diff import FileDiff
from tdr.languages.paths import is_sample
from tdr.languages.python.check_tool import PythonTool
from tdr.languages.python.files import PYTHON
from tdr.languages.python.ruff import RUFF_CHECK, RUFF_FORMAT, isolated_ruff, read_format_diff
from tdr.languages.python.tool_settings import SETTINGS_FILES, is_in_use, uses_black, uses_ruff, uses_ruff_format
from tdr.languages.python.tool_usage import check_as_the_project_does
from tdr.languages.shared.check_tool import Complaint, complaints_matching
from tdr.languages.shared.checker import CheckedFiles, Checker, paths_of, paths_with_own_suffix, with_suffix
from tdr.languages.shared.tool_settings import ToolSettings
from tdr.languages.shared.tools_above import NearestTools


def _read_flake8(output: str) -> list[Complaint]:
    complaints = complaints_matching(r"^(.+?):(\d+):\d+: (.*)", output)
    return [
        replace(each, is_fatal=each.message.startswith("E9"), about_whole_file=each.message.startswith("I001 "))
        for each in complaints
    ]


_FLAKE8 = PythonTool(
    name="flake8",
    package="flake8",
    argv=("python", "-m", "flake8", "--format=default", "--jobs=1"),
    read=_read_flake8,
)
_BLACK = PythonTool(
    name="black",
    package="black",
    argv=("python", "-m", "black", "--quiet", "--workers=1", "--diff"),
    read=read_format_diff,
    advice=" Run: black",
)
# In Python 2 or 3.15.
_BUILT_IN_ELSEWHERE = ["basestring", "long", "raw_input", "unichr", "unicode", "xrange", "frozendict", "sentinel"]
_SIGNS_OF_SEVERAL_PYTHONS = (b"version_info", b"NameError", b"PY2", b"PY3")
_REAL_ERRORS = isolated_ruff("--select=F63,F7,F82")
_REAL_ERRORS_IN_ANY_PYTHON = isolated_ruff("--select=F63,F7,F82", f"--config=builtins={_BUILT_IN_ELSEWHERE}")


class PythonLinter:
    settings_files = SETTINGS_FILES

    async def lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        return await NearestTools(self._lint, _uses_any).run(files, checker)

    async def _lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due = with_suffix(files, PYTHON)
        if due:
            await _run_linters(due, checker)
            await _run_formatter(_without_samples(due), checker)
        return CheckedFiles(due)


def _uses_any(settings: ToolSettings) -> bool:
    return any(uses(settings) for uses in (uses_ruff, partial(is_in_use, "flake8"), uses_black, uses_ruff_format))


async def _run_linters(files: list[FileDiff], checker: Checker) -> None:
    has_ruff = await checker.runner.uses(uses_ruff) or await checker.runner.inherits(partial(is_in_use, "ruff"))
    if has_ruff:
        await check_as_the_project_does(checker, RUFF_CHECK, paths_of(files))  # it decides about samples itself
    modules = with_suffix(files, (".py",))
    if modules and await checker.runner.uses(partial(is_in_use, "flake8")):
        await check_as_the_project_does(checker, _FLAKE8, paths_of(_without_samples(modules)))
    elif not has_ruff:
        await _find_real_errors(_without_samples(files), checker)


async def _find_real_errors(files: list[FileDiff], checker: Checker) -> None:
    """A file that asks which Python it is in may use the names of another."""
    asking = [file for file in files if any(sign in (file.new or b"") for sign in _SIGNS_OF_SEVERAL_PYTHONS)]
    await checker.check(_REAL_ERRORS, paths_of([file for file in files if file not in asking]))
    if asking:
        await checker.check(_REAL_ERRORS_IN_ANY_PYTHON, paths_of(asking))


async def _run_formatter(files: list[FileDiff], checker: Checker) -> None:
    """Only one, since they disagree in places, and `[tool.black]` is often a leftover."""
    if await checker.runner.uses(uses_ruff_format):
        await check_as_the_project_does(checker, RUFF_FORMAT, paths_with_own_suffix(files))
    elif await checker.runner.uses(uses_black):
        await check_as_the_project_does(checker, _BLACK, paths_with_own_suffix(files))


def _without_samples(files: list[FileDiff]) -> list[FileDiff]:
    return [file for file in files if not is_sample(file.path)]
