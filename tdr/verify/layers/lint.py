"""New complaints of the repository's own linters and formatters; with none set up, real errors only."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tdr.findings import NotApplicable
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.shared import parsing
from tdr.languages.shared.tools import (
    NOT_FORMATTED,
    Comparisons,
    Tool,
    changed,
    read_eslint,
    read_ruff,
    rows,
    set_up,
    setup_text,
)
from tdr.sandbox import ProcessResult
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage

_PYTHON = (".py", ".pyi")
_RUFF = ("ruff", "check", "--no-cache", "--no-fix", "--no-fix-only", "--output-format=json-lines")
_SAMPLES = re.compile(r"(.*/)?(_*fixtures_*|test_?data|templates|tests?/data)/.*")  # often broken on purpose


def _read_diff(output: str) -> list[tuple[str, int, str]]:
    """One complaint a file, at its first line that the formatter would alter."""
    found = re.findall(r"^--- ([^\t\n]+).*\n\+\+\+ .*\n@@ -(\d+).*\n((?: .*\n)*)", output, re.MULTILINE)
    return [(path, int(line) + context.count("\n"), NOT_FORMATTED) for path, line, context in found]


def _read_names(output: str) -> list[tuple[str, int, str]]:
    return [(path, 1, NOT_FORMATTED) for path in output.splitlines()]


def _read_by_ruff(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    """It does not name the files that its settings exclude, but it says when none is left."""
    return [] if "No Python files found" in result.errors else given


def _read_by_eslint(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    files = json.loads(result.output)
    return [file["filePath"] for file in files if not any("File ignored" in m["message"] for m in file["messages"])]


_RUFF_SYNTAX = "^(invalid-syntax|SyntaxError|E999|E902)"
_LINTERS = (
    Tool(
        "ruff",
        "ruff",
        _PYTHON,
        r"\.?ruff\.toml:|pyproject\.toml: \[tool\.ruff|\.pre-commit.*id: ruff(-check)?\s*$",
        (*_RUFF, "--force-exclude"),
        read_ruff,
        unparsed=_RUFF_SYNTAX,
        files=_read_by_ruff,
    ),
    Tool(
        "flake8",
        "flake8",
        (".py",),
        r"\.flake8:|(setup\.cfg|tox\.ini): \[flake8\]",
        ("python", "-m", "flake8", "--format=default", "--jobs=1"),
        rows(r"^(.+?):(\d+):\d+: (.*)"),
        unparsed="^E9",
    ),
    Tool(
        "eslint",
        "npm:eslint",
        JAVASCRIPT,
        r'eslint\.config|\.eslintrc|package\.json: .*"eslintConfig"',
        ("eslint", "--format=json"),
        read_eslint,
        unparsed="^Parsing error",
        files=_read_by_eslint,
    ),
)
_FORMATTERS = (
    Tool(
        "ruff format",
        "ruff",
        _PYTHON,
        r"[^#\n]*(\bruff[ -]format|\[tool\.ruff\.format)|\.?ruff\.toml: \[format",
        ("ruff", "format", "--no-cache", "--force-exclude", "--diff"),
        _read_diff,
        " Run: ruff format",
        files=_read_by_ruff,
    ),
    Tool(
        "black",
        "black",
        _PYTHON,
        r"pyproject\.toml: \[tool\.black\]|\.pre-commit.*id: black\s*$",
        ("python", "-m", "black", "--quiet", "--workers=1", "--diff"),
        _read_diff,
        " Run: black",
    ),
    Tool(
        "prettier",
        "npm:prettier",
        JAVASCRIPT,
        r'prettier\.config|\.prettierrc|package\.json: .*"prettier" *:',
        ("prettier", "--list-different"),
        _read_names,
        " Run: prettier --write",
    ),
)
_ERRORS = Tool(
    "ruff",
    "ruff",
    _PYTHON,
    "",
    (*_RUFF, "--isolated", "--target-version=py314", "--select=F63,F7,F82"),
    read_ruff,
    unparsed=_RUFF_SYNTAX,
)


async def check(context: Context) -> LayerReport:
    due = [file for file in changed(context, (*_PYTHON, *parsing.SUFFIXES)) if file.new is not None]
    if not due:
        raise NotApplicable("no file changed that a linter here reads")
    results, linted = Comparisons(context), set[str]()
    for tool in await _tools(context):
        excludes = tool.name == "ruff" and tool is not _ERRORS  # by the repository's own settings
        files = [file for file in changed(context, tool.suffixes) if excludes or not _SAMPLES.fullmatch(file.path)]
        if tool.name == "eslint" or tool in _FORMATTERS:  # as the repository runs them, they go by the suffix
            files = [file for file in files if file.typed_path == file.path]
        await results.add(tool, [file.path for file in files])
        if tool not in _FORMATTERS:
            linted = results.files
    rest = [file for file in due if file.path not in linted and not _SAMPLES.fullmatch(file.path)]
    parsed, doubted = parsing.sort(rest)
    for tool, paths in doubted.items():
        await results.add(tool, paths)
    return results.report(due, parsed)


async def _tools(context: Context) -> list[Tool]:
    """The linters, and then the formatters."""
    linters, formatters = await set_up(context, _LINTERS), await set_up(context, _FORMATTERS)
    names = {tool.name for tool in (*linters, *formatters)}
    if {"black", "ruff format"} <= names:  # they disagree in places, and `[tool.black]` is often a leftover
        formatters = [tool for tool in formatters if tool.name != "black"]
    if changed(context, _PYTHON) and not names & {"ruff", "flake8"}:
        linters.append(_ERRORS)
    if "eslint" in names and re.search(r"eslint\b.*--max-warnings[ =]0\b", await setup_text(context)):
        strict = partial(read_eslint, warnings=True)
        linters = [replace(tool, read=strict) if tool.name == "eslint" else tool for tool in linters]
    return [*linters, *formatters]


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
