"""Linters and type checkers: whether a repository has one set up, and which of its complaints are new."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.findings import Finding, Unavailable
from tdr.languages.diff import LINK, FileDiff
from tdr.languages.parts.runner import read_report
from tdr.sandbox import ProcessLimits, ProcessResult
from tdr.sandbox.scratch import scratch_folder
from tdr.text import clip, one_line, plain
from tdr.verify.context import Context
from tdr.verify.layer import LayerReport
from tdr.workspace.tree import GITLINK

_SETUP = re.compile(
    r"pyproject\.toml|setup\.cfg|tox\.ini|noxfile\.py|Makefile|package\.json|\.pre-commit-config\.yaml|\.flake8|"
    r"\.?ruff\.toml|\.?mypy\.ini|pyrightconfig\.json|tsconfig\.json|(eslint|prettier)\.config\.\w+|"
    r"\.(eslint|prettier)rc[.\w]*|\.github/workflows/[^/]*"
)
_MAX_OUTPUT_MIB = 4  # what the sandbox keeps whole
NOT_FORMATTED = "the file is not formatted."  # the one complaint that is about a whole file
_IMPORTS_UNSORTED = "I001 "  # said of the whole block, at whichever line is its first


@dataclass(frozen=True)
class Complaint:
    path: str
    line: int
    message: str
    text: str = ""  # of its line


@dataclass(frozen=True)
class Tool:
    name: str
    package: str  # "npm:" marks npm's
    suffixes: tuple[str, ...]
    setup: str  # a pattern for "<path>: <line>" of one of the repository's settings files
    argv: tuple[str, ...]
    read: Callable[[str], list[tuple[str, int, str]]]  # its output, as paths, lines and messages
    cure: str = ""
    shown: str = ""  # its command for people, where `argv` wraps that in a script
    statuses: tuple[int, ...] = (0, 1)  # with any other, it did not finish
    unparsed: str = ""  # a pattern for a complaint which means that the rest of its file was not checked
    files: Callable[[ProcessResult, Sequence[str]], Sequence[str]] = lambda result, given: given  # those that it read


@dataclass(frozen=True)
class Checked:
    """One run of a tool."""

    complaints: list[Complaint] = field(default_factory=list)
    files: frozenset[str] = frozenset()  # that it read


@dataclass(frozen=True)
class Comparison:
    """A tool's complaints about the candidate, set against those about the base."""

    tool: Tool
    new: list[Complaint]
    old: list[Complaint]
    files: frozenset[str]  # that it read to their end
    doubtful: bool = False  # the project does not run it so, and a reviewer may clear what it finds


def rows(pattern: str) -> Callable[[str], list[tuple[str, int, str]]]:
    return lambda output: [(path, int(n), text) for path, n, text in re.findall(pattern, output, re.MULTILINE)]


def read_ruff(output: str) -> list[tuple[str, int, str]]:
    found = map(json.loads, filter(None, output.split("\n")))
    return [(row["filename"], row["location"]["row"], f"{row['code'] or ''} {row['message']}".strip()) for row in found]


def read_eslint(output: str, warnings: bool = False) -> list[tuple[str, int, str]]:
    """Warnings do not fail the repository's own command, unless it asks for that."""
    return [
        (file["filePath"], each.get("line", 1), f"{each['message']} ({each['ruleId'] or 'syntax'})")
        for file in json.loads(output)
        for each in file["messages"]
        if each["severity"] > 1 or (warnings and each["ruleId"])
    ]


async def setup_text(context: Context, commit: str = "") -> str:
    """The settings files of a commit, by default the base, each line after its file's path."""
    commit = commit or context.base

    async def read() -> str:
        mirror = context.workspace.mirror
        files = await mirror.read_many(commit, filter(_SETUP.fullmatch, await mirror.files(commit)))
        texts = {path: data.decode("utf-8-sig", errors="replace") for path, data in files.items()}
        return "\n".join(f"{path}: {line}" for path, text in texts.items() for line in ["", *text.splitlines()])

    return await context.once(f"setup text {commit}", read)


def changed(context: Context, suffixes: tuple[str, ...]) -> list[FileDiff]:
    """Also scripts whose `#!` line stands for one of the suffixes."""
    files = [file for file in context.diff if not (file.entry and file.entry.mode in (LINK, GITLINK))]
    return [file for file in files if file.typed_path.endswith(suffixes)]


async def set_up(context: Context, tools: Sequence[Tool]) -> list[Tool]:
    """Those that the base uses and the change concerns, less any that an unprotected edit gives up."""
    concerned = [tool for tool in tools if changed(context, tool.suffixes)]
    text = await setup_text(context) if concerned else ""
    lifted = concerned and any(_SETUP.fullmatch(f.path) and context.unprotected(f.path) for f in context.diff)
    texts = [text, await setup_text(context, context.candidate)] if lifted else [text]
    return [tool for tool in concerned if all(re.search(f"^(?:{tool.setup})", t, re.MULTILINE) for t in texts)]


async def run_tool(context: Context, tool: Tool, commit: str, paths: Sequence[str] | None) -> Checked:
    """On those of the paths that the commit has, or with None on whatever its settings name."""
    files = await context.workspace.mirror.files(commit)
    present = [f"./{path}" for path in paths or () if path in files]
    if paths is not None and not present:
        return Checked()
    if "--isolated" in tool.argv:
        return await _run_ruff(context, tool, commit, paths or ())
    own, text, name = await context.environment(), await setup_text(context), tool.package.removeprefix("npm:")

    async def run(supplied: str = "", program: str = tool.argv[0]) -> Checked:
        environment, argv = await own.with_tools([supplied]) if supplied else own, [program, *tool.argv[1:], *present]
        async with environment.tree(commit) as tree:
            return _read(tool, await environment.run(argv, tree, split=True, services=False), tree.path, present)

    if tool.package in ("", *own.versions) or re.search(rf'^package\.json: .*"{name}" *: *"[\^~>\d*l]', text, re.M):
        return await run()
    if pin := re.search(rf"repo: \S*[/-]{tool.package}\b.*\n.* rev: (?:.*frozen: )?\W?v?(\d+(\.\d+)+)", text):
        with suppress(EnvironmentFault, Unavailable):  # pre-commit's version may be too old to install or to run
            return await run(f"{name}=={pin[1]}")
    return await (run(program=_ruff()) if name == "ruff" else run(tool.package))


async def _run_ruff(context: Context, tool: Tool, commit: str, paths: Sequence[str]) -> Checked:
    """TDR's own ruff on some files alone, which needs neither a tree nor an environment."""
    contents = await context.workspace.mirror.read_many(commit, paths)
    with scratch_folder() as folder:
        for path, data in contents.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        argv = [_ruff(), *tool.argv[1:], *(f"./{path}" for path in contents)]
        result = await context.workspace.sandbox.run(argv, folder, ProcessLimits(), split=True)
        return _read(tool, result, folder, list(contents))


def _ruff() -> str:
    from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

    return str(find_ruff_bin())


def _read(tool: Tool, result: ProcessResult, root: Path, given: Sequence[str]) -> Checked:
    def fault(said: str) -> Unavailable:
        return Unavailable(f'{tool.name} could not run: {said}\nMend its set-up, or list the layer under "waive".')

    def relative(path: str) -> str:
        return os.path.relpath(root / path, root)

    said = result.ended or clip(plain(result.errors + result.output).strip(), 800)
    if len(result.output.encode()) > _MAX_OUTPUT_MIB << 20:
        raise fault(f"it wrote more than {_MAX_OUTPUT_MIB} MiB")
    try:
        found, files = tool.read(result.output), tool.files(result, given)
    except (ValueError, KeyError):
        raise fault(said) from None
    if result.ended or result.status not in tool.statuses or (result.status and not found):
        raise fault(said)
    texts = {path: read_report(root / path).splitlines() for path in {path for path, _, _ in found}}
    complaints = []
    for path, line, message in found:
        text = b"".join(texts[path][line - 1 : line]).decode(errors="replace").strip()
        complaints.append(Complaint(relative(path), line, message.replace(f"{root}/", ""), text))
    return Checked(complaints, frozenset(map(relative, files)))


def _unmatched(
    old: list[Complaint], new: list[Complaint], key: Callable[[Complaint, str], Hashable]
) -> tuple[list[Complaint], list[Complaint]]:
    """Each side less the complaints that have a twin on the other: one with the same words and the same key."""

    def words(complaint: Complaint) -> str:
        return re.sub(r"(?<=line )\d+|(?<=\()\d+(?= > )", "", complaint.message)  # these move with any edit

    waiting = defaultdict(list)
    for complaint in old:
        waiting[words(complaint), key(complaint, "old")].append(complaint)
    left = []
    for complaint in new:
        if twins := waiting[words(complaint), key(complaint, "new")]:
            twins.pop()
        else:
            left.append(complaint)
    return [complaint for twins in waiting.values() for complaint in twins], left


def _only_new(before: list[Complaint], after: list[Complaint], diff: Sequence[FileDiff]) -> list[Complaint]:
    """A complaint is old if the base had it on a line of the same text, or on the lines it replaces.

    Its own file is searched first, so that a line which two files share is not taken for a moved one.
    """
    edits = {
        (file.path, side, line): number
        for file in diff
        for number, hunk in enumerate(file.hunks)
        for side, lines in (("old", hunk.old), ("new", hunk.new))
        for line in lines
    }

    def place(complaint: Complaint, side: str) -> Hashable:
        if complaint.message.startswith((NOT_FORMATTED, _IMPORTS_UNSORTED)):
            return complaint.path
        return complaint.path, edits.get((complaint.path, side, complaint.line), side)

    untouched_first = sorted(after, key=lambda c: (c.path, "new", c.line) in edits)
    old, new = _unmatched(before, untouched_first, lambda complaint, _: (complaint.path, complaint.text))
    old, new = _unmatched(old, new, place)
    _, new = _unmatched(old, new, lambda complaint, _: complaint.text)
    return sorted(new, key=lambda c: (c.path, c.line))


async def compare(context: Context, tool: Tool, paths: Sequence[str] | None) -> Comparison:
    """The tool on the candidate, and on the base only if it complains."""
    after = await run_tool(context, tool, context.candidate, paths)
    before = await run_tool(context, tool, context.base, paths) if after.complaints else Checked()
    new = _only_new(before.complaints, after.complaints, context.diff)
    fresh = set(new)
    old = [complaint for complaint in after.complaints if complaint not in fresh]
    unparsed = {complaint.path for complaint in old if tool.unparsed and re.search(tool.unparsed, complaint.message)}
    return Comparison(tool, new, old, after.files - unparsed)


@dataclass
class Comparisons:
    """What one layer's tools found. A tool that cannot run does not hide another's finding."""

    context: Context
    done: list[Comparison] = field(default_factory=list)
    faults: list[Unavailable] = field(default_factory=list)

    async def add(self, tool: Tool, paths: Sequence[str] | None) -> None:
        try:
            self.done.append(await compare(self.context, tool, paths))
        except Unavailable as fault:
            self.faults.append(fault)

    @property
    def files(self) -> set[str]:
        return {path for comparison in self.done for path in comparison.files}

    def report(self, due: Sequence[FileDiff], also_read: frozenset[str] = frozenset()) -> LayerReport:
        """`due` are the changed files that the tools are for. If they read none of those, nothing was decided."""
        findings, notes = list[Finding](), list[str]()
        for each in self.done:
            for complaint in each.new:
                said = f"{complaint.path}:{complaint.line}: {each.tool.name}: {one_line(complaint.message, 300)}"
                if complaint.path in self.context.policy.frozen:  # the change's author may not touch it
                    notes.append(f"In a frozen test: {said}")
                else:
                    findings.append(Finding(said + each.tool.cure, suspicion=each.doubtful))
        findings = list(dict.fromkeys(findings))
        if self.faults and all(finding.approvable for finding in findings):
            raise self.faults[0]
        read = self.files | also_read
        unread = [file.path for file in due if file.new is not None and file.path not in read]
        if unread:
            notes.insert(0, f"Not checked: {', '.join(unread[:10])}{', ...' if unread[10:] else ''}")
        return LayerReport(
            findings=findings[:40],
            decides=bool(read) and len(unread) < len(due),
            notes=notes[:10],
            command="; ".join(each.tool.shown or " ".join(each.tool.argv) for each in self.done),
            figures={"new": len(findings), "old": sum(len(each.old) for each in self.done)},
        )
