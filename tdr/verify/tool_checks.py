"""What the layers `lint` and `types` share: running tools on both commits, and reporting what is new."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from tdr.findings import Finding, Unavailable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.language import Language
from tdr.languages.shared.check_tool import CheckTool, Complaint, ToolRunner
from tdr.languages.shared.checker import CheckedFiles, ToolVerdict
from tdr.text import one_line
from tdr.verify.layer import LayerReport
from tdr.verify.new_complaints import new_complaints
from tdr.verify.unread import notes_on

_MOST_FINDINGS = 40
_MOST_NOTES = 10


def files_by_language(change: Change) -> dict[Language, list[FileDiff]]:
    groups: dict[Language, list[FileDiff]] = {}
    for file in change.files:
        if file.language:
            groups.setdefault(file.language, []).append(file)
    return groups


@dataclass
class ToolChecks:
    """What one layer's tools found. A tool that cannot run does not hide another's finding."""

    runner: ToolRunner
    kind: str  # of its findings
    frozen: Collection[str]  # tests that the change's author may not touch
    due: list[FileDiff] = field(default_factory=list)
    _without_tool: list[FileDiff] = field(default_factory=list)
    _files_read: set[str] = field(default_factory=set)
    _commands: list[str] = field(default_factory=list)
    _findings: list[Finding] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)
    _faults: list[Unavailable] = field(default_factory=list)
    _old_count: int = 0

    async def check(self, tool: CheckTool, paths: Sequence[str] | None) -> ToolVerdict:
        try:
            return await self._compare(tool, paths)
        except Unavailable as fault:
            self._faults.append(fault)
            return ToolVerdict(frozenset(), is_clean=False)

    def add(self, checked: CheckedFiles) -> None:
        """Take a language's account of its files."""
        self.due += checked.due
        self._files_read |= checked.also_read

    def pass_over(self, files: Sequence[FileDiff]) -> None:
        """Note files of a language that has no such tool."""
        self._without_tool += files

    @property
    def has_run(self) -> bool:
        return bool(self._commands)

    def report(self) -> LayerReport:
        """If the tools read none of the files that are due, nothing was decided. A dependant has none that are."""
        findings = list(dict.fromkeys(self._findings))
        if self._faults and self.due and all(finding.approvable for finding in findings):
            raise self._faults[0]
        unread = self._unread(self.due)
        notes = notes_on(unread + self._unread(self._without_tool), "Not checked") + self._notes
        return LayerReport(
            findings=findings[:_MOST_FINDINGS],
            decides=bool(self._files_read) and (len(unread) < len(self.due) or not self.due),
            notes=notes[:_MOST_NOTES],
            command="; ".join(self._commands),
            figures={"new": len(findings), "old": self._old_count},
        )

    async def _compare(self, tool: CheckTool, paths: Sequence[str] | None) -> ToolVerdict:
        """Run the tool on the candidate, and on the base only if it complains."""
        change = self.runner.change
        after = await tool.run(self.runner, change.candidate, paths)
        new = []
        if after.complaints:
            before = await tool.run(self.runner, change.base, paths)
            new = new_complaints(before.complaints, after.complaints, [*change.files, *self.runner.upstream])
        fresh = set(new)
        old = tool.review_old([each for each in after.complaints if each not in fresh], new)
        files_read = after.files_read - {each.path for each in old if each.is_fatal}
        self._files_read |= files_read
        self._old_count += len(old)
        self._commands.append(tool.shown or " ".join(tool.argv))
        for complaint in new:
            self._record(tool, complaint)
        return ToolVerdict(files_read, is_clean=not new)

    def _record(self, tool: CheckTool, complaint: Complaint) -> None:
        subject = f"{tool.name}: {one_line(complaint.message, 300)}"
        said = f"{complaint.path}:{complaint.line}: {subject}"
        if complaint.path in self.frozen:
            self._notes.append(f"In a frozen test: {said}")
            return
        finding = Finding(
            said + tool.advice,
            kind=self.kind,
            path=complaint.path,
            line=complaint.line,
            subject=subject,
            suspicion=tool.doubtful,
        )
        self._findings.append(finding)

    def _unread(self, files: Sequence[FileDiff]) -> list[FileDiff]:
        return [file for file in files if file.new is not None and file.path not in self._files_read]
