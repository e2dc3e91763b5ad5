"""The branches of each changed function, against `thresholds.complexity`. With no budget it only reports."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tdr.findings import Finding, NotApplicable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.meaning import syntax_of
from tdr.languages.parts.syntax import Complexity
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.policy import Policy
from tdr.verify.unread import notes_on


async def check(change: Change, policy: Policy) -> LayerReport:
    return await asyncio.to_thread(_report, change, policy.settings.thresholds.complexity)


def _report(change: Change, budget: float | None) -> LayerReport:
    sources = [file for file in change.sources() if file.language]
    if not any(map(syntax_of, sources)):
        raise NotApplicable("no source changed in a language that TDR can measure")
    measured: dict[str, list[Complexity]] = {}
    touched: list[Complexity] = []
    for file in sources:
        functions = _measure(file, file.new)
        if functions is not None:
            measured[file.path] = functions
            touched += _touched(functions, file.lines)
    missed = [file for file in sources if file.path not in measured]
    return LayerReport(
        findings=_over_budget(measured, change.files, budget) if budget else [],
        decides=bool(budget and measured),
        command="count the branches of each function in the changed sources",
        figures={
            "functions": len(touched),
            "highest": max((function.branches for function in touched), default=0),
            "budget": budget or "none",
        },
        notes=notes_on(missed, "Not measured"),
    )


def _measure(file: FileDiff, source: bytes | None) -> list[Complexity] | None:
    syntax = syntax_of(file)
    if not syntax or source is None:
        return None
    return syntax.complexities(file.typed_path, source)


def _touched(functions: list[Complexity], lines: frozenset[int]) -> Iterator[Complexity]:
    """Those with a changed line between their start and the next one's."""
    starts = [function.line for function in functions]
    end_of_changes = max(lines, default=0) + 1
    for function, (start, end) in zip(functions, pairwise([*starts, end_of_changes]), strict=True):
        if not lines.isdisjoint(range(start, end)):
            yield function


def _over_budget(measured: dict[str, list[Complexity]], files: Sequence[FileDiff], budget: float) -> list[Finding]:
    """Each function of the base excuses one of its name that is no worse, as many have no name or share one."""
    over = [(path, function) for path in measured for function in measured[path] if function.branches > budget]
    if not over:
        return []
    excuses = _old_branches(files)
    findings = []
    for path, function in sorted(over, key=lambda pair: -pair[1].branches):
        namesakes = excuses[function.name]
        if namesakes and max(namesakes) >= function.branches:
            namesakes.remove(max(namesakes))
        else:
            findings.append(_too_complex(path, function, budget))
    return sorted(findings, key=lambda finding: (finding.path, finding.line))


def _old_branches(files: Sequence[FileDiff]) -> defaultdict[str, list[int]]:
    """Of the functions in the base's version of the changed sources, by name."""
    branches = defaultdict(list)
    for file in files:
        if file.role == "source":
            for function in _measure(file, file.old) or ():
                branches[function.name].append(function.branches)
    return branches


def _too_complex(path: str, function: Complexity, budget: float) -> Finding:
    name = f"`{function.name}`" if function.name else "the function"
    message = (
        f"{path}:{function.line}: {name} has a complexity of {function.branches}, "
        f"over the budget of {budget:g}. Split it."
    )
    return Finding(message, "too_complex", path, function.line, function.name)


LAYER = Layer(tier=2, stage=Stage.TESTING, check=check)
