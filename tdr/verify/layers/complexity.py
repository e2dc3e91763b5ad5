"""The branches of each changed function, against `thresholds.complexity`. With no budget it only reports."""

import re

from tdr.verify.context import Context, Finding, NotApplicable, Report
from tdr.verify.paths import PLAIN_JAVASCRIPT
from tdr.verify.tools import Complaint, Tool, changed, read_eslint, read_ruff, run_tool

_RUFF = "ruff check --isolated --no-cache --ignore-noqa --select=C901 --config=lint.mccabe.max-complexity=0"
_ESLINT = "eslint --no-config-lookup --no-inline-config --format=json --rule=complexity:[2,0]"
_PYTHON = Tool("ruff", "ruff", (".py",), "", (*_RUFF.split(), "--output-format=json-lines"), read_ruff)
_SCRIPT = Tool("eslint", "npm:eslint@9", PLAIN_JAVASCRIPT, "", tuple(_ESLINT.split()), read_eslint)
_MEASURE = re.compile(r"(?:C901 )?(.*) (?:is too complex \(|has a complexity of )(\d+)")


async def check(context: Context) -> Report:
    budget = context.policy.settings.thresholds.get("complexity")
    tools = [tool for tool in (_PYTHON, *([_SCRIPT] if budget else [])) if context.sources(*tool.suffixes)]
    if not tools:
        raise NotApplicable("no Python source changed, nor JavaScript under a budget")
    files = {file.path: file for file in context.diff}
    now = await _measure(context, tools, context.candidate)
    touched = []
    for n, (place, name, branches) in enumerate(now):
        end = next((c.line for c, _, _ in now[n + 1 : n + 2] if c.path == place.path), 10**9)
        if any(place.line <= line < end for line in files[place.path].lines):
            touched.append((place, name, branches))
    over = [each for each in now if budget and each[2] > budget]
    before = await _measure(context, tools, context.base) if over else []
    findings = [
        Finding(f"{c.path}:{c.line}: {name} has a complexity of {branches}, over the budget of {budget:g}. Split it.")
        for c, name, branches in over
        if not any(name == old_name and old >= branches for _, old_name, old in before)
    ]
    figures = {"functions": len(touched), "highest": max((branches for *_, branches in touched), default=0)}
    command = "; ".join(" ".join(tool.argv) for tool in tools)
    return Report(findings=findings, command=command, figures=figures | {"budget": budget or "none"})


async def _measure(context: Context, tools: list[Tool], commit: str) -> list[tuple[Complaint, str, int]]:
    """Every function of the changed sources, in order: its place, name and complexity."""
    found = []
    for tool in tools:
        paths = [file.path for file in changed(context, tool.suffixes) if file.role == "source"]
        found += await run_tool(context, tool, commit, paths)
    found.sort(key=lambda complaint: (complaint.path, complaint.line))
    return [(c, match[1], int(match[2])) for c in found if (match := _MEASURE.match(c.message))]
