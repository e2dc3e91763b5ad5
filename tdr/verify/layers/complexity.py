"""The branches of each changed function, against `thresholds.complexity`. With no budget it only reports."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest

from tdr.findings import Finding, NotApplicable
from tdr.languages.javascript.files import PLAIN_JAVASCRIPT
from tdr.languages.shared.tools import Tool, changed, read_eslint, read_ruff, run_tool
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage

_RUFF = (
    "ruff check --isolated --target-version=py314 --no-cache --ignore-noqa "
    "--select=C901 --config=lint.mccabe.max-complexity=0"
)
_ESLINT = "eslint --no-config-lookup --no-inline-config --format=json --rule=complexity:[2,0]"
_PYTHON = Tool("ruff", "ruff", (".py",), "", (*_RUFF.split(), "--output-format=json-lines"), read_ruff)
_SCRIPT = Tool("eslint", "npm:eslint@9", PLAIN_JAVASCRIPT, "", tuple(_ESLINT.split()), read_eslint)
_MEASURE = re.compile(r"(?:C901 )?(.*) (?:is too complex \(|has a complexity of )(\d+)")


@dataclass(frozen=True)
class _Function:
    path: str
    line: int
    name: str
    branches: int


async def check(context: Context) -> LayerReport:
    budget = context.policy.settings.thresholds.get("complexity")
    tools = [tool for tool in (_PYTHON, *([_SCRIPT] if budget else [])) if _sources(context, tool)]
    if not tools:
        raise NotApplicable("no Python source changed, nor JavaScript under a budget")
    now, unparsed = await _measure(context, tools, context.candidate)
    over = [function for function in now if budget and function.branches > budget]
    before, _ = await _measure(context, tools, context.base) if over else ([], set())
    findings = [
        Finding(
            f"{f.path}:{f.line}: {f.name} has a complexity of {f.branches}, over the budget of {budget:g}. Split it."
        )
        for f in _grown(over, before)
    ]
    measured = {path for tool in tools for path in _sources(context, tool)} - unparsed
    missed = [file.path for file in context.sources() if file.language and file.path not in measured]
    touched = _touched(context, now)
    return LayerReport(
        findings=findings,
        decides=bool(budget and measured),
        command="; ".join(" ".join(tool.argv) for tool in tools),
        figures={
            "functions": len(touched),
            "highest": max((function.branches for function in touched), default=0),
            "budget": budget or "none",
        },
        notes=[f"Not measured: {', '.join(missed[:10])}"] if missed else [],
    )


def _sources(context: Context, tool: Tool) -> list[str]:
    return [file.path for file in changed(context, tool.suffixes) if file.role == "source" and file.new is not None]


def _grown(over: list[_Function], before: list[_Function]) -> list[_Function]:
    """Each function of the base excuses one of its name that is no worse, as many have none or share one."""
    old = defaultdict(list)
    for function in sorted(before, key=lambda each: each.branches):
        old[function.name].append(function.branches)
    grown = set()
    for function in sorted(over, key=lambda each: -each.branches):
        if old[function.name] and old[function.name][-1] >= function.branches:
            old[function.name].pop()
        else:
            grown.add(function)
    return [function for function in over if function in grown]


def _touched(context: Context, functions: list[_Function]) -> list[_Function]:
    """Those with a changed line between their start and the next one's."""
    lines = {file.path: file.lines for file in context.diff}
    touched = []
    for function, following in zip_longest(functions, functions[1:]):
        same_file = following and following.path == function.path
        end = following.line if same_file else max(lines[function.path], default=0) + 1
        if not lines[function.path].isdisjoint(range(function.line, end)):
            touched.append(function)
    return touched


async def _measure(context: Context, tools: list[Tool], commit: str) -> tuple[list[_Function], set[str]]:
    """Every function of the changed sources, in order, and the files that could not be parsed."""
    functions, unparsed = [], set()
    for tool in tools:
        paths = [file.path for file in changed(context, tool.suffixes) if file.role == "source"]
        for complaint in (await run_tool(context, tool, commit, paths)).complaints:
            if match := _MEASURE.match(complaint.message):
                functions.append(_Function(complaint.path, complaint.line, match[1], int(match[2])))
            else:
                unparsed.add(complaint.path)
    return sorted(functions, key=lambda each: (each.path, each.line)), unparsed


LAYER = Layer(tier=2, stage=Stage.TESTING, check=check)
