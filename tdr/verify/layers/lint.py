"""New complaints of the repository's own linters and formatters; with none set up, real errors only."""

import re

from tdr.verify.context import Context, NotApplicable, Report
from tdr.verify.paths import JAVASCRIPT, PLAIN_JAVASCRIPT
from tdr.verify.tools import Tool, changed, compare, read_eslint, read_ruff, rows, set_up

_PYTHON = (".py", ".pyi")
_RUFF = ("ruff", "check", "--no-cache", "--no-fix", "--no-fix-only", "--output-format=json-lines")
_SAMPLES = re.compile(r"(.*/)?(_*fixtures_*|test_?data|templates|tests?/data)/.*")  # often broken on purpose


def _read_diff(output: str) -> list[tuple[str, int, str]]:
    """One complaint a file, at its first line that the formatter would alter."""
    found = re.findall(r"^--- ([^\t\n]+).*\n\+\+\+ .*\n@@ -(\d+).*\n((?: .*\n)*)", output, re.MULTILINE)
    return [(path, int(line) + context.count("\n"), "the file is not formatted.") for path, line, context in found]


def _read_names(output: str) -> list[tuple[str, int, str]]:
    return [(path, 1, "the file is not formatted.") for path in output.splitlines()]


_LINTERS = (
    Tool(
        "ruff",
        "ruff",
        _PYTHON,
        r"\.?ruff\.toml:|pyproject\.toml: \[tool\.ruff|\.pre-commit.*id: ruff(-check)?\s*$",
        (*_RUFF, "--force-exclude"),
        read_ruff,
    ),
    Tool(
        "flake8",
        "flake8",
        (".py",),
        r"\.flake8:|(setup\.cfg|tox\.ini): \[flake8\]",
        ("python", "-m", "flake8", "--format=default", "--jobs=1"),
        rows(r"^(.+?):(\d+):\d+: (.*)"),
    ),
    Tool(
        "eslint",
        "npm:eslint",
        JAVASCRIPT,
        r'eslint\.config|\.eslintrc|package\.json: .*"eslintConfig"',
        ("eslint", "--format=json"),
        read_eslint,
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
    "ruff", "ruff", _PYTHON, "", (*_RUFF, "--isolated", "--target-version=py314", "--select=F63,F7,F82"), read_ruff
)
_SYNTAX = Tool(
    "node --check",
    "",
    PLAIN_JAVASCRIPT,
    "",
    ("sh", "-c", 'for file; do node --check "$file" 2>&1; done', "sh"),
    rows(r"^(?:file://)?(/.+):(\d+)\n(?:.*\n){1,4}?(SyntaxError: .*)"),
)


async def check(context: Context) -> Report:
    tools = await set_up(context, (*_LINTERS, *_FORMATTERS))
    names = {tool.name for tool in tools}
    if {"black", "ruff format"} <= names:  # they disagree in places, and `[tool.black]` is often a leftover
        tools = [tool for tool in tools if tool.name != "black"]
    if changed(context, _PYTHON) and not names & {"ruff", "flake8"}:
        tools.append(_ERRORS)
    if changed(context, _SYNTAX.suffixes) and "eslint" not in names and context.adapter.name == "node --test":
        tools.append(_SYNTAX)
    if not tools:
        raise NotApplicable("no file changed that a linter here reads")

    def paths(tool: Tool) -> list[str]:
        excludes = tool.name == "ruff" and tool is not _ERRORS  # by the repository's own settings
        return [file.path for file in changed(context, tool.suffixes) if excludes or not _SAMPLES.fullmatch(file.path)]

    return await compare(context, tools, paths)
