"""JavaScript's linters and formatter, and a check of syntax for the files that no linter reads."""

import asyncio
from collections.abc import Sequence
from functools import partial
from urllib.parse import unquote

from tdr.languages.diff import FileDiff
from tdr.languages.environments.tables import table_at
from tdr.languages.javascript import eslint
from tdr.languages.javascript.check_tool import NpmTool
from tdr.languages.javascript.files import JAVASCRIPT, PLAIN_JAVASCRIPT
from tdr.languages.javascript.syntax_check import plan_syntax_checks
from tdr.languages.javascript.workspaces.members import PNPM_WORKSPACE, ROOT, NpmWorkspace
from tdr.languages.paths import is_sample
from tdr.languages.shared.check_tool import Complaint, complaints_matching, not_formatted
from tdr.languages.shared.checker import CheckedFiles, Checker, paths_with_own_suffix, with_suffix
from tdr.languages.shared.tool_settings import ToolSettings
from tdr.languages.shell_programs import commands_in


class JavaScriptLinter:
    settings_files = (
        "package.json",
        f"/{PNPM_WORKSPACE}",
        "eslint.config.*",
        ".eslintrc*",
        "/prettier.config.*",
        "/.prettierrc*",
    )

    async def lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due = with_suffix(files, JAVASCRIPT)
        if not due:
            return CheckedFiles()
        checked = [file for file in due if not is_sample(file.path)]
        paths = paths_with_own_suffix(checked)
        linted = await _run_eslint(paths, checker)
        for program, tool in _OTHER_LINTERS.items():
            if await checker.runner.uses(partial(_has_script_with, program)):
                await checker.check(tool, _for_linter(program, paths, await checker.runner.settings()))
        if await checker.runner.uses(_uses_prettier):
            await checker.check(_PRETTIER, paths)
        unread = [file for file in checked if file.new is not None and file.path not in linted]
        parsed, paths_by_tool = await asyncio.to_thread(plan_syntax_checks, unread)
        for syntax_tool, to_parse in paths_by_tool.items():
            await checker.check(syntax_tool, to_parse)
        return CheckedFiles(due, parsed)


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


def _uses_eslint(settings: ToolSettings) -> bool:
    return any(eslint.is_set_up_in(folder, settings) for folder in NpmWorkspace.read(settings).packages)


def _uses_prettier(settings: ToolSettings) -> bool:
    """A package.json may hold its settings, or name it as a dependency or a script."""
    package_json = settings.json("package.json")
    is_named = any("prettier" in table_at(part) for part in (package_json, *package_json.values()))
    return is_named or settings.has_file("prettier.config.*", ".prettierrc*")


def _has_script_with(program: str, settings: ToolSettings) -> bool:
    return bool(_calls_of(program, settings))


def _calls_of(program: str, settings: ToolSettings) -> list[list[str]]:
    """The arguments of each call in the root's scripts."""
    scripts = NpmWorkspace.read(settings).scripts(ROOT).values()
    commands = [command for script in scripts for command in commands_in(script)]
    return [command[1:] for command in commands if command[:1] == [program]]


def _for_linter(program: str, paths: Sequence[str], settings: ToolSettings) -> list[str]:
    """The files that the project's own calls would give it."""
    suffixes = (*PLAIN_JAVASCRIPT, ".jsx") if program == "standard" else JAVASCRIPT
    calls = [[word for word in call if word not in _BIOME_COMMANDS] for call in _calls_of(program, settings)]
    read = list(map(eslint.EslintCall.read, calls))
    return [path for path in paths if any(call.covers(path, suffixes) for call in read)]


def _read_prettier(output: str) -> list[Complaint]:
    return [not_formatted(path) for path in output.splitlines()]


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


_PRETTIER = NpmTool(
    name="prettier",
    package="npm:prettier",
    argv=("prettier", "--list-different"),
    read=_read_prettier,
    advice=" Run: prettier --write",
)
_BIOME_COMMANDS = ("lint", "check", "ci", "format")
# By program. Each runs only where a script of the project calls it.
_OTHER_LINTERS = {
    "xo": NpmTool(name="xo", package="npm:xo", argv=("xo", "--reporter=json"), read=eslint.read_eslint),
    "standard": NpmTool(
        name="standard",
        package="npm:standard",
        argv=("standard",),
        read=partial(complaints_matching, r"^  (.+?):(\d+):\d+: (?!.*\(warning\)$)(.*)"),
    ),
    "biome": NpmTool(
        name="biome",
        package="npm:@biomejs/biome",
        argv=("biome", "lint", "--reporter=github", "--max-diagnostics=none", "--no-errors-on-unmatched"),
        read=_read_annotations,
    ),
    "oxlint": NpmTool(name="oxlint", package="npm:oxlint", argv=("oxlint", "--format=github"), read=_read_annotations),
}
