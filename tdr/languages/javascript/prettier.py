"""Prettier, for a project that keeps to it."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tdr.findings import Unavailable
from tdr.languages.environments.tables import table_at
from tdr.languages.javascript.check_tool import NpmTool
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.lint_calls import LintCall, LinterOptions
from tdr.languages.javascript.workspaces.members import ROOT, NpmWorkspace
from tdr.languages.paths import is_generated, is_sample
from tdr.languages.shared.check_tool import Complaint, ToolOutput, ToolRunner, not_formatted
from tdr.languages.shared.tool_settings import ToolSettings

OTHER_FORMATTERS = (".oxfmtrc*", "oxfmt.config.*", "dprint.json*", ".dprint.json*", "biome.json*")  # their settings
OPTIONS = LinterOptions(
    "prettier",
    kept="--config --ignore-path --trailing-comma --print-width --tab-width --arrow-parens --quote-props --end-of-line",
    kept_flags="--single-quote --jsx-single-quote --no-semi --use-tabs --no-bracket-spacing",
    dropped="--log-level --loglevel --cache-location --cache-strategy --parser --plugin",
)
_CHECKS = re.compile(r"prettier\b.* (--check|-c|--list-different|-l)\b")
_MOST_FILES = 200  # to try, to see whether the base keeps to it
_MOST_STRAYS = 2  # unformatted files in a base that does


def is_set_up(settings: ToolSettings) -> bool:
    """A package.json may hold its settings, or name it as a dependency or a script.

    Beside another formatter, which may lay code out otherwise, it counts only if a script calls it.
    """
    if settings.has_file(*OTHER_FORMATTERS):
        return bool(_calls(settings))
    package_json = settings.json("package.json")
    is_named = any("prettier" in table_at(part) for part in (package_json, *package_json.values()))
    return is_named or settings.has_file("prettier.config.*", ".prettierrc*")


@dataclass(frozen=True, kw_only=True)
class _Prettier(NpmTool):
    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        output = await super().run(runner, commit, paths)
        if output.complaints and commit != runner.change.base and await self._is_optional(runner):
            return ToolOutput()
        return output

    async def _is_optional(self, runner: ToolRunner) -> bool:
        """Whether nothing of the project's checks the layout, and its own code does not keep to it."""
        settings, base = await runner.settings(), runner.change.base
        if any(map(_CHECKS.search, await asyncio.to_thread(settings.lines))):
            return False
        paths = await asyncio.to_thread(_files_meant, settings, await runner.change.mirror.files(base))
        despite_bad_syntax = replace(self, statuses=(0, 1, 2))
        try:
            output = await despite_bad_syntax.run(runner, base, paths[:_MOST_FILES])
        except Unavailable:
            return False
        return len(output.complaints) > _MOST_STRAYS


def _calls(settings: ToolSettings) -> list[LintCall]:
    return OPTIONS.calls_in(NpmWorkspace.read(settings).scripts(ROOT).values())


def _files_meant(settings: ToolSettings, paths: Iterable[str]) -> list[str]:
    calls = _calls(settings) or [LintCall()]
    code = [path for path in paths if path.endswith(JAVASCRIPT) and not is_sample(path) and not is_generated(path)]
    return sorted(path for path in code if any(call.covers(path, JAVASCRIPT) for call in calls))


def _read_complaints(output: str) -> list[Complaint]:
    return [not_formatted(path) for path in output.splitlines()]


TOOL = _Prettier(
    name="prettier",
    package="npm:prettier",
    argv=("prettier", "--list-different"),
    read=_read_complaints,
    advice=" Run: prettier --write",
    may_be_left_over=True,
)
