"""JavaScript's linter and formatter, and a check of syntax for the files that no linter reads."""

import asyncio
import json
import re
from collections.abc import Sequence
from functools import partial

from tdr.languages.diff import FileDiff
from tdr.languages.environments.tables import table_at
from tdr.languages.javascript.check_tool import NpmTool
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.syntax_check import plan_syntax_checks
from tdr.languages.paths import is_sample
from tdr.languages.shared.check_tool import Complaint, not_formatted
from tdr.languages.shared.checker import CheckedFiles, Checker, paths_with_own_suffix, with_suffix
from tdr.languages.shared.tool_settings import ToolSettings
from tdr.sandbox import ProcessResult

_NO_WARNINGS_ALLOWED = re.compile(r"eslint\b.*--max-warnings[ =]0\b")
_ERROR = 2  # a severity of eslint's


class JavaScriptLinter:
    settings_files = ("/package.json", "/{eslint,prettier}.config.*", "/.{eslint,prettier}rc*")

    async def lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due = with_suffix(files, JAVASCRIPT)
        if not due:
            return CheckedFiles()
        checked = [file for file in due if not is_sample(file.path)]
        linted: frozenset[str] = frozenset()
        if await checker.runner.uses(_uses_eslint):
            eslint = await asyncio.to_thread(_eslint, await checker.runner.settings())
            linted = (await checker.check(eslint, paths_with_own_suffix(checked))).files_read
        if await checker.runner.uses(_uses_prettier):
            await checker.check(_PRETTIER, paths_with_own_suffix(checked))
        unread = [file for file in checked if file.new is not None and file.path not in linted]
        parsed, paths_by_tool = await asyncio.to_thread(plan_syntax_checks, unread)
        for tool, paths in paths_by_tool.items():
            await checker.check(tool, paths)
        return CheckedFiles(due, parsed)


def _uses_eslint(settings: ToolSettings) -> bool:
    return settings.has_file("eslint.config.*", ".eslintrc*") or "eslintConfig" in settings.json("package.json")


def _uses_prettier(settings: ToolSettings) -> bool:
    """A package.json may hold its settings, or name it as a dependency or a script."""
    package_json = settings.json("package.json")
    is_named = any("prettier" in table_at(part) for part in (package_json, *package_json.values()))
    return is_named or settings.has_file("prettier.config.*", ".prettierrc*")


def _eslint(settings: ToolSettings) -> NpmTool:
    """Warnings count only if they fail the repository's own command."""
    warnings = any(map(_NO_WARNINGS_ALLOWED.search, settings.lines()))
    return NpmTool(
        name="eslint",
        package="npm:eslint",
        argv=("eslint", "--format=json"),
        read=partial(_read_eslint, warnings=warnings),
        files_read=_files_read_by_eslint,
    )


def _read_eslint(output: str, *, warnings: bool) -> list[Complaint]:
    complaints = []
    for file in json.loads(output):
        for row in file["messages"]:
            if row["severity"] >= _ERROR or (warnings and row["ruleId"]):
                message = f"{row['message']} ({row['ruleId'] or 'syntax'})"
                is_fatal = message.startswith("Parsing error")
                complaints.append(Complaint(file["filePath"], row.get("line", 1), message, is_fatal=is_fatal))
    return complaints


def _files_read_by_eslint(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    read = []
    for file in json.loads(result.output):
        if not any("File ignored" in row["message"] for row in file["messages"]):
            read.append(file["filePath"])
    return read


def _read_prettier(output: str) -> list[Complaint]:
    return [not_formatted(path) for path in output.splitlines()]


_PRETTIER = NpmTool(
    name="prettier",
    package="npm:prettier",
    argv=("prettier", "--list-different"),
    read=_read_prettier,
    advice=" Run: prettier --write",
)
