"""ESLint of any age, run in the package whose settings apply, on the files that the project's own script lints."""

import json
import posixpath
import re
from collections.abc import Sequence
from functools import partial

from tdr.documents import Json
from tdr.languages.javascript.check_tool import NpmTool, in_folder
from tdr.languages.javascript.lint_calls import LintCall, LinterOptions
from tdr.languages.javascript.workspaces.members import ROOT, NpmWorkspace, manifest_in
from tdr.languages.shared.check_tool import Complaint, complaints_matching
from tdr.languages.shared.tool_settings import ToolSettings
from tdr.sandbox import ProcessResult

_NO_WARNINGS_ALLOWED = re.compile(r"eslint\b.*--max-warnings[ =]0\b")
_ERROR = 2  # a severity of eslint's
_COMPACT_ERROR = r"^(.+?): line (\d+), col \d+, Error - (.*)"
_OPTIONS = LinterOptions(
    "eslint",
    kept="-c --config --ignore-path --ignore-pattern --rulesdir --rule --env --global --flag",
    kept_flags="--no-eslintrc --no-inline-config",
    dropped="-f --format -o --output-file --max-warnings --cache-location --cache-strategy --concurrency",
)


def is_set_up_in(folder: str, settings: ToolSettings) -> bool:
    has_file = bool(_settings_files(folder, settings, "eslint.config.", ".eslintrc"))
    return has_file or "eslintConfig" in settings.json(manifest_in(folder))


def plan_eslint(paths: Sequence[str], settings: ToolSettings, version: str) -> dict[NpmTool, list[str]]:
    """The files for each way of running it. `version` is that of the project's copy, if it has one."""
    workspace = NpmWorkspace.read(settings)
    plan: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for path in paths:
        owner = workspace.owner(path)
        folder = _folder_to_run_in(owner, workspace, settings)
        if is_set_up_in(owner, settings) or is_set_up_in(ROOT, settings):
            for call in _calls_for(path, folder, workspace, settings)[:1]:
                plan.setdefault((folder, tuple(call.options)), []).append(path)
    return {_tool(folder, options, settings, version): files for (folder, options), files in plan.items()}


def _folder_to_run_in(owner: str, workspace: NpmWorkspace, settings: ToolSettings) -> str:
    """The member's, if it lints itself."""
    if _OPTIONS.calls_in(workspace.scripts(owner).values()) or not is_set_up_in(ROOT, settings):
        return owner
    return ROOT


def _calls_for(path: str, folder: str, workspace: NpmWorkspace, settings: ToolSettings) -> list[LintCall]:
    """Where no script calls it, the settings alone decide."""
    calls = _OPTIONS.calls_in(workspace.scripts(folder).values()) or [LintCall()]
    usual = _usual_suffixes(path, folder, settings)
    return [call for call in calls if call.covers(posixpath.relpath(path, folder or "."), usual)]


def _usual_suffixes(path: str, folder: str, settings: ToolSettings) -> list[str]:
    """A flat configuration leaves out by itself what it does not read. An older one reads what it is given."""
    _, suffix = posixpath.splitext(path)
    if _is_flat(folder, settings):
        return [suffix]
    files = [
        manifest_in(ROOT),
        *_settings_files(folder, settings, ".eslintrc"),
        *_settings_files(ROOT, settings, ".eslintrc"),
    ]
    texts = "".join(map(settings.text, files))
    is_read = f"*{suffix}" in texts or (suffix in (".ts", ".tsx") and "@typescript-eslint" in texts)
    return [".js", suffix] if is_read else [".js"]


def _is_flat(folder: str, settings: ToolSettings) -> bool:
    return any(_settings_files(place, settings, "eslint.config.") for place in (folder, ROOT))


def _settings_files(folder: str, settings: ToolSettings, *starts: str) -> list[str]:
    beside = [path for path in settings.contents if posixpath.dirname(path) == folder]
    return [path for path in beside if posixpath.basename(path).startswith(starts)]


def _tool(folder: str, options: Sequence[str], settings: ToolSettings, version: str) -> NpmTool:
    package = "npm:eslint" if _is_flat(folder, settings) else "npm:eslint@8"  # the last to read an .eslintrc unasked
    tool = partial(NpmTool, name="eslint", package=package, follows_imports_in=(folder,), may_be_left_over=True)
    if version.startswith("0."):  # it has no JSON to give
        command = ("eslint", *options, "--format=compact")
        return tool(**in_folder(folder, command), read=partial(complaints_matching, _COMPACT_ERROR))
    warnings = any(map(_NO_WARNINGS_ALLOWED.search, settings.lines()))  # they count only if they fail its own command
    command = ("eslint", *options, "--format=json")
    return tool(
        **in_folder(folder, command), read=partial(read_eslint, warnings=warnings), files_read=files_read_by_eslint
    )


def read_eslint(output: str, *, warnings: bool = False) -> list[Complaint]:
    complaints = []
    for file in _report_in(output):
        for row in file["messages"]:
            is_fatal = bool(row.get("fatal"))
            if is_fatal or row["severity"] >= _ERROR or (warnings and row.get("ruleId")):
                message = f"{row['message']} ({row.get('ruleId') or 'syntax'})"
                complaints.append(Complaint(file["filePath"], row.get("line") or 1, message, is_fatal=is_fatal))
    return complaints


def files_read_by_eslint(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    read = []
    for file in _report_in(result.output):
        if not any("File ignored" in row["message"] for row in file["messages"]):
            read.append(file["filePath"])
    return read


def _report_in(output: str) -> list[Json]:
    """It is one line. A plugin may print others, as typescript-eslint does about a compiler that it does not know."""
    reports = [line for line in output.splitlines() if line.startswith(("[{", "[]"))]
    report: list[Json] = json.loads(reports[-1] if reports else output.strip() or "[]")
    return report
