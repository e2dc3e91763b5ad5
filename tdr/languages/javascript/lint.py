"""JavaScript's linters and formatter, and a check of syntax for the files that no linter reads."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import unquote

from tdr.languages.diff import FileDiff
from tdr.languages.javascript import eslint, prettier
from tdr.languages.javascript.check_tool import NpmTool
from tdr.languages.javascript.files import JAVASCRIPT, PLAIN_JAVASCRIPT
from tdr.languages.javascript.lint_calls import LintCall, LinterOptions
from tdr.languages.javascript.syntax_check import plan_syntax_checks
from tdr.languages.javascript.workspaces.members import PNPM_WORKSPACE, ROOT, NpmWorkspace
from tdr.languages.paths import is_sample
from tdr.languages.shared.check_tool import Complaint, complaints_matching
from tdr.languages.shared.checker import CheckedFiles, Checker, paths_with_own_suffix, with_suffix
from tdr.languages.shared.tool_settings import ToolSettings
from tdr.languages.shared.tools_above import NearestTools


class JavaScriptLinter:
    settings_files = (
        "package.json",
        f"/{PNPM_WORKSPACE}",
        "eslint.config.*",
        ".eslintrc*",
        "/prettier.config.*",
        "/.prettierrc*",
        *(f"/{pattern}" for pattern in prettier.OTHER_FORMATTERS),
    )

    async def lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        return await NearestTools(self._lint, _uses_any, need_their_packages=True).run(files, checker)

    async def _lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due = with_suffix(files, JAVASCRIPT)
        if not due:
            return CheckedFiles()
        checked = [file for file in due if not is_sample(file.path)]
        paths = paths_with_own_suffix(checked)
        linted = await _run_eslint(paths, checker)
        for linter in _OTHER_LINTERS:
            if await checker.runner.uses(linter.is_used):
                await linter.check(paths, checker)
        unread = [file for file in checked if file.new is not None and file.path not in linted]
        parsed, paths_by_tool = await asyncio.to_thread(plan_syntax_checks, unread)
        for syntax_tool, to_parse in paths_by_tool.items():
            await checker.check(syntax_tool, to_parse)
        return CheckedFiles(due, parsed)


@dataclass(frozen=True)
class _Linter:
    """One that runs at the root, on the files that the project's own calls would give it."""

    tool: NpmTool
    options: LinterOptions
    suffixes: tuple[str, ...] = JAVASCRIPT
    is_set_up: Callable[[ToolSettings], bool] | None = None  # without this, it runs only if a script calls it

    def is_used(self, settings: ToolSettings) -> bool:
        return self.is_set_up(settings) if self.is_set_up else bool(self._calls(settings))

    async def check(self, paths: Sequence[str], checker: Checker) -> None:
        calls = await asyncio.to_thread(self._calls, await checker.runner.settings())
        by_options: dict[tuple[str, ...], list[str]] = {}
        for path in paths:
            covering = [call for call in calls or [LintCall()] if call.covers(path, self.suffixes)]
            if covering:
                by_options.setdefault(tuple(covering[0].options), []).append(path)
        for options, files in by_options.items():
            await checker.check(replace(self.tool, argv=(*self.tool.argv, *options)), files)

    def _calls(self, settings: ToolSettings) -> list[LintCall]:
        return self.options.calls_in(NpmWorkspace.read(settings).scripts(ROOT).values())


async def _run_eslint(paths: Sequence[str], checker: Checker) -> set[str]:
    """Returns the files that it read."""
    if not await checker.runner.uses(_uses_eslint):
        return set()
    version = (await checker.runner.code.environment()).version_of("npm:eslint")
    plan = await asyncio.to_thread(eslint.plan_eslint, paths, await checker.runner.settings(), version)
    linted: set[str] = set()
    for tool, files in plan.items():
        linted |= (await checker.check(tool, files)).files_read
    return linted


def _uses_any(settings: ToolSettings) -> bool:
    return _uses_eslint(settings) or any(linter.is_used(settings) for linter in _OTHER_LINTERS)


def _uses_eslint(settings: ToolSettings) -> bool:
    return any(eslint.is_set_up_in(folder, settings) for folder in NpmWorkspace.read(settings).packages)


def _read_annotations(output: str) -> list[Complaint]:
    """GitHub's form: `::error file=a.js,line=3,title=rule::message`."""
    complaints = []
    for line in output.splitlines():
        if line.startswith("::error "):
            about, _, message = line.removeprefix("::error ").partition("::")
            keys = {key: unquote(value) for key, _, value in (pair.partition("=") for pair in about.split(","))}
            said = unquote(message).removeprefix(f"{keys['file']}:{keys['line']}:{keys.get('col')}: ")
            complaints.append(Complaint(keys["file"], int(keys["line"]), f"{said} ({keys.get('title')})"))
    return complaints


_XO = NpmTool(name="xo", package="npm:xo", argv=("xo", "--reporter=json"), read=eslint.read_eslint)
_STANDARD = NpmTool(
    name="standard",
    package="npm:standard",
    argv=("standard",),
    read=partial(complaints_matching, r"^  (.+?):(\d+):\d+: (?!.*\(warning\)$)(.*)"),
)
_BIOME = NpmTool(
    name="biome",
    package="npm:@biomejs/biome",
    argv=("biome", "lint", "--reporter=github", "--max-diagnostics=1000", "--no-errors-on-unmatched"),
    read=_read_annotations,
)
_OXLINT = NpmTool(
    name="oxlint",
    package="npm:oxlint",
    argv=("oxlint", "--format=github"),
    read=_read_annotations,
    if_all_ignored="No files found to lint",
)
_OTHER_LINTERS = (
    _Linter(_XO, LinterOptions("xo", kept="--env --global --ignore", kept_flags="--space --no-semicolon --prettier")),
    _Linter(_STANDARD, LinterOptions("standard", kept="--env --global --parser"), (*PLAIN_JAVASCRIPT, ".jsx")),
    _Linter(_BIOME, LinterOptions("biome", kept="--config-path", commands="lint check ci")),
    _Linter(_OXLINT, LinterOptions("oxlint", kept="-c --config -A --allow -D --deny -W --warn --ignore-path")),
    _Linter(prettier.TOOL, prettier.OPTIONS, is_set_up=prettier.is_set_up),
)
