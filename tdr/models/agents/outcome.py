"""The outcome of an agent's run: what its own records say, corrected by how it ended and what it changed."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tdr.models.agents.interface import Agent, AgentReport, AgentRequest
from tdr.models.agents.records import Crash, crash, too_long
from tdr.models.faults import ModelFailed
from tdr.models.reply import Usage
from tdr.redaction import redact
from tdr.sandbox import ProcessResult
from tdr.workspace.objects import split
from tdr.workspace.tree import Tree

FileStamps = dict[str, tuple[int, int] | None]  # for each changed path, its time and size; None if it is deleted


async def edits(tree: Tree) -> FileStamps:
    """How the tree differs from its commit."""
    listed = set(split(await tree.git("ls-files", "-z", "--modified", "--others", "--exclude-standard")))
    return await asyncio.to_thread(_stamps, tree.path, listed.intersection(await tree.paths()))


def _stamps(folder: Path, paths: set[str]) -> FileStamps:
    found: FileStamps = dict.fromkeys(paths)
    for path in paths:
        with suppress(OSError):
            about = (folder / path).lstat()
            found[path] = about.st_mtime_ns, about.st_size
    return found


def read_agent_report(agent: Agent, result: ProcessResult, home: Path) -> AgentReport:
    """Records of another shape, as a newer version may write, are a fault of this run and not of TDR."""
    try:
        report = agent.finish(result, home)
    except ModelFailed as fault:
        report = AgentReport(fault=fault, cut_short=True)
    except (AttributeError, LookupError, TypeError, ValueError):
        report = AgentReport(fault=crash(result))
    usage = max(
        _plausible(report.usage), usage_so_far(agent, home), key=lambda one: (one.input_tokens, one.cost_usd or 0)
    )
    return replace(report, words=redact(report.words), usage=usage)


def usage_so_far(agent: Agent, home: Path) -> Usage:
    """So far, by the records that the agent keeps as it works."""
    try:
        return _plausible(agent.used(home)) if agent.used else Usage()
    except (ModelFailed, OSError, AttributeError, LookupError, TypeError, ValueError):
        return Usage()


def _plausible(usage: Usage) -> Usage:
    """The usage without anything that is not a plausible number, so that none reaches the ledger."""

    def is_figure(value: object) -> bool:
        return isinstance(value, int | float) and 0 <= value < 1e12

    tokens = (usage.input_tokens, usage.output_tokens, usage.cached_tokens)
    counted = usage if all(map(is_figure, tokens)) else Usage()
    return replace(counted, cost_usd=usage.cost_usd if is_figure(usage.cost_usd) else None)


def judge_run(
    request: AgentRequest, result: ProcessResult, report: AgentReport, before: FileStamps, after: FileStamps
) -> AgentReport:
    """`before` and `after` are the tree's edits around this try."""
    is_command = bool(request.spec.command)
    if result.ended == "timeout":
        return _at_the_timeout(request, result, report, has_work=bool(after) and not request.readonly)
    if result.ended:
        limits = {"memory": "ran out of memory", "disk": 'wrote more than the limit "disk_mb"'}
        return _ended(report, limits[result.ended], result)
    if result.killed and not (is_command and request.last_try):
        return replace(report, fault=ModelFailed("transient", "it was killed, as happens when memory runs out"))
    return _of_command(result, report, changed=before != after) if is_command else report


def _of_command(result: ProcessResult, report: AgentReport, changed: bool) -> AgentReport:
    if result.clipped and not report.fault and not changed:
        # Its words are all that it gave, and the part that is lost may undo the rest.
        return AgentReport(fault=too_long())
    if changed and report.fault and report.fault.kind == "transient":
        return replace(report, fault=None)  # a script's status may be its last test's: let the diff be judged
    return report


def _at_the_timeout(request: AgentRequest, result: ProcessResult, report: AgentReport, has_work: bool) -> AgentReport:
    """An agent may finish and then hang. What it left is paid for, so it is judged and the agent is not run again."""
    if report.fault is None:
        return report
    if report.fault.kind != "transient" and not isinstance(report.fault, Crash):
        return replace(report, cut_short=True)
    if has_work:
        note = f"[The agent was ended at its timeout of {request.seconds:g} s. This is the work that it had left.]"
        return replace(report, words=f"{report.words}\n\n{note}".strip(), fault=None, cut_short=True)
    if request.readonly and report.words and result.output.strip() and not result.clipped:
        return replace(report, fault=None, cut_short=True)
    return _ended(report, f"timed out after {request.seconds:g} s", result)


def _ended(report: AgentReport, why: str, result: ProcessResult) -> AgentReport:
    fault = ModelFailed("transient", f"{why}: {result.output}\n{result.errors}")
    return replace(report, cut_short=True, fault=fault)
