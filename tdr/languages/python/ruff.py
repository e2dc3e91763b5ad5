"""Running ruff, of which TDR has a copy of its own."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.environment import Environment
from tdr.languages.python.check_tool import PythonTool
from tdr.languages.shared.check_tool import CheckTool, Complaint, ToolOutput, ToolRunner, not_formatted
from tdr.sandbox import ProcessLimits, ProcessResult
from tdr.sandbox.scratch import async_scratch_folder

_CHECK = ("ruff", "check", "--no-cache", "--no-fix", "--no-fix-only", "--output-format=json-lines")
_CANNOT_READ = ("invalid-syntax", "SyntaxError", "E999", "E902")
_IMPORTS_UNSORTED = "I001"  # said of the whole block, at whichever line is its first
_FIRST_HUNK = re.compile(r"^--- ([^\t\n]+).*\n\+\+\+ .*\n@@ -(\d+).*\n((?: .*\n)*)", re.MULTILINE)


class _Ruff(PythonTool):
    async def _run_supplied(self, environment: Environment, commit: str, paths: list[str]) -> ToolOutput:
        own = replace(self, argv=(str(find_ruff_bin()), *self.argv[1:]))
        return await own._run_in(environment, commit, paths)


class _IsolatedRuff(CheckTool):
    async def _run(self, runner: ToolRunner, commit: str, paths: list[str]) -> ToolOutput:
        contents = await runner.change.mirror.read_many(commit, [path.removeprefix("./") for path in paths])
        given = [f"./{path}" for path in contents]
        async with async_scratch_folder() as folder:
            await finish_in_thread(_write_files, folder, contents)
            argv = [str(find_ruff_bin()), *self.argv[1:], *given]
            result = await runner.sandbox.run(argv, folder, ProcessLimits(), split=True)
            return await asyncio.to_thread(self._output, result, folder, given)


def isolated_ruff(*options: str) -> CheckTool:
    """TDR's own ruff on some files alone, with no settings. It needs neither a tree nor an environment."""
    argv = (*_CHECK, "--isolated", "--target-version=py314", *options)
    return _IsolatedRuff(name="ruff", argv=argv, read=_read_complaints)


def read_format_diff(output: str) -> list[Complaint]:
    """One complaint a file, at the first line that a formatter would alter."""
    hunks = _FIRST_HUNK.findall(output)
    return [not_formatted(path, int(start) + unchanged.count("\n")) for path, start, unchanged in hunks]


def _read_complaints(output: str) -> list[Complaint]:
    complaints = []
    for line in filter(None, output.split("\n")):
        row = json.loads(line)
        message = f"{row['code'] or ''} {row['message']}".strip()
        complaint = Complaint(
            row["filename"],
            row["location"]["row"],
            message,
            about_whole_file=row["code"] == _IMPORTS_UNSORTED,
            is_fatal=message.startswith(_CANNOT_READ),
        )
        complaints.append(complaint)
    return complaints


def _files_read(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    """ruff does not name the files that its settings exclude, but it says when none is left."""
    if "No Python files found" in result.errors:
        return []
    return given


def _write_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    for path, content in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


RUFF_CHECK = _Ruff(
    name="ruff",
    package="ruff",
    argv=(*_CHECK, "--force-exclude"),
    read=_read_complaints,
    files_read=_files_read,
)
RUFF_FORMAT = _Ruff(
    name="ruff format",
    package="ruff",
    argv=("ruff", "format", "--no-cache", "--force-exclude", "--diff"),
    read=read_format_diff,
    files_read=_files_read,
    advice=" Run: ruff format",
)
