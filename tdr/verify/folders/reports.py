"""Checking each project by itself, and making one report with the repository's paths of what was found."""

import functools
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from tdr.concurrency import task_group
from tdr.documents import Json
from tdr.errors import EnvironmentFault
from tdr.findings import Finding, NotApplicable, NotRun, Unavailable
from tdr.languages.folder_ids import id_in_repository, said_of
from tdr.languages.results import file_of
from tdr.verify.layer import LayerReport
from tdr.verify.runs import TestRuns
from tdr.workspace.subfolder import TOP

_WORD = r"""[^\s"'`(),;:<>]*[^\s"'`(),;:<>.]"""

Check = Callable[[TestRuns], Awaitable[LayerReport]]
_Outcome = LayerReport | NotApplicable | Unavailable | EnvironmentFault


async def in_each_project(runs: TestRuns, check: Check) -> LayerReport:
    """A fault that rejects counts even if another project could not be checked."""
    if runs.folders.get(TOP) is runs:
        return await check(runs)
    async with task_group() as group:
        tasks = {root: group.create_task(_outcome(root, own, check)) for root, own in runs.folders.items()}
    reports: dict[str, LayerReport] = {}
    unchecked: list[Exception] = []
    nothing = NotApplicable("the change touches no project")
    for root, task in tasks.items():
        match task.result():
            case LayerReport() as report:
                reports[root] = report
            case NotApplicable() as why:
                nothing = why
            case fault:
                unchecked.append(fault)
    rejects = any(not finding.approvable for report in reports.values() for finding in report.findings)
    if unchecked and not rejects:
        raise unchecked[0]
    if not reports:
        raise nothing
    return _joined(reports)


async def _outcome(root: str, runs: TestRuns, check: Check) -> _Outcome:
    change = runs.change
    paths = {*await change.mirror.files(change.base), *await change.mirror.files(change.candidate)}
    speller = _Speller(root, paths.union(file.path for file in runs.upstream))
    try:
        report = await check(runs)
    except (NotApplicable, NotRun, EnvironmentFault) as why:
        return why
    except Unavailable as why:
        return Unavailable(said_of(root, speller.prose(str(why))))
    return report if root == TOP else speller.report(report)


@dataclass(frozen=True)
class _Speller:
    """Respells what names a file of one project."""

    root: str
    paths: Collection[str]

    def report(self, report: LayerReport) -> LayerReport:
        return replace(
            report,
            findings=list(map(self.finding, report.findings)),
            notes=list(map(self.prose, report.notes)),
            details=self.data(msgspec.to_builtins(report.details)),
            command=report.command and f"# in {self.root}\n{report.command}",
        )

    def finding(self, finding: Finding) -> Finding:
        return replace(
            finding,
            message=self.prose(finding.message, finding.path),
            path=self.name(finding.path),
            subject=self.name(finding.subject),
            protected=tuple(map(self.name, finding.protected)),
        )

    def name(self, text: str) -> str:
        """A path or a test's id. Any other text stays."""
        bare = text.removeprefix("./")
        return id_in_repository(self.root, bare) if file_of(bare) in self.paths else text

    def prose(self, text: str, path: str = "") -> str:
        """`path` is found even if it has spaces. Lines after the first are a quotation, and stay."""
        first, newline, quotation = text.partition("\n")
        words = f"{re.escape(path)}|{_WORD}" if " " in path else _WORD
        return re.sub(words, lambda word: self._in_prose(word[0]), first) + newline + quotation

    def _in_prose(self, word: str) -> str:
        """A file may have a plain word, such as `test`, for its name."""
        return word if word.isalpha() and word.islower() else self.name(word)

    def data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.data(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.data, value))
        return self.name(value) if isinstance(value, str) else value


def _joined(reports: Mapping[str, LayerReport]) -> LayerReport:
    each = list(reports.values())
    return LayerReport(
        findings=list(dict.fromkeys(finding for report in each for finding in report.findings)),
        decides=any(report.decides for report in each),
        command="\n".join(report.command for report in each if report.command),
        figures=_figures(reports),
        notes=[note for report in each for note in report.notes],
        details=functools.reduce(_added, [msgspec.to_builtins(report.details) for report in each]),
        tools={name: version for report in each for name, version in report.tools.items()},
    )


def _figures(reports: Mapping[str, LayerReport]) -> Json:
    """Counts add up. Where there is a score or a word among them, each project keeps its own."""
    figures: Sequence[Json] = [report.figures for report in reports.values()]
    if len(figures) == 1:
        return figures[0]
    if all(isinstance(value, int) for each in figures for value in each.values()):
        total: Counter[str] = Counter()
        for each in figures:
            total.update(each)
        return dict(total)
    return {f"{root}: {name}": value for root, report in reports.items() for name, value in report.figures.items()}


def _added(first: Any, second: Any) -> Any:
    """Two projects' details as one."""
    match first:
        case dict():
            return first | second | {key: _added(first[key], second[key]) for key in first.keys() & second.keys()}
        case bool():
            return first or second
        case list() | tuple():
            return [*first, *second]
        case int():
            return first + second
    return first
