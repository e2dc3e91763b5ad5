"""Each thing that a job may ask a person to approve.

An approval is bound to a question's content, and not to the wording around it. So the content must hold all that the
text shows which matters. Decisions of the first stored format have only the text's hash: rewording voids those.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from tdr.digests import digest
from tdr.flow.decisions import ApprovalRequest, Decision, RequestKind
from tdr.flow.progress import FileAtBlob, Grants, LimitedRetry
from tdr.redaction import redact
from tdr.roles.prompts import fenced
from tdr.verify import Evidence, MutantRecord
from tdr.verify.markdown import inline


@dataclass(frozen=True, kw_only=True)
class Question:
    kind: RequestKind
    text: str  # what the person reads
    content: object = None  # what they approve; None if that is the text itself
    grants: Grants = field(default_factory=Grants)  # what their approval allows

    @property
    def request(self) -> ApprovalRequest:
        return ApprovalRequest(kind=self.kind, text=redact(self.text), subject=self._subject)

    @property
    def _subject(self) -> str:
        if self.content is None:
            return ""
        return digest(json.dumps(msgspec.to_builtins((self.kind, self.content, self.grants))))

    def answers_in(self, decisions: Sequence[Decision]) -> list[Decision]:
        """The decisions on this very question. A SPEC is answered as its file stands, which may hold a secret."""
        request = self.request
        marks = {request.subject, request.hash, digest(self.text)} - {""}
        return [decision for decision in decisions if (decision.subject or decision.hash) in marks]


def spec(text: str) -> Question:
    return Question(kind="spec", text=text)


def advanced_flow(task: str, why: str) -> Question:
    text = f"Work this task on the advanced flow, with the top models:\n\n{task}\n\nWhy: {why}\n"
    return Question(kind="flow", text=text, content=task)


def budget(task: str, usd: float) -> Question:
    text = f"Let this task spend up to ${usd:,.2f}:\n\n{task}\n"
    return Question(kind="budget", text=text, content=(task, float(usd)))


def commands(asked: list[str]) -> Question:
    text = "Let these exact commands run in the sandbox, with the network:\n\n" + "\n\n".join(asked) + "\n"
    return Question(kind="commands", text=text, content=asked, grants=Grants(commands=asked))


def is_only_about_files(evidence: Evidence) -> bool:
    """Whether the diff of the protected files is enough. A dependency or a suspicion may be about any file."""
    return not (evidence.dependencies or evidence.suspicions)


def change(evidence: Evidence, protected: list[FileAtBlob], diff: str) -> Question:
    """To accept a change in spite of what the verifier found."""
    scope = "the files that need approval" if is_only_about_files(evidence) else "the whole change"
    paragraphs = [
        "Accept this change although the verifier found:",
        list_reasons(evidence),
        f"The diff is of {scope}.",
        fenced(diff, "diff"),
    ]
    grants = Grants(protected=protected, dependencies=list(evidence.dependencies), suspicions=list(evidence.to_clear))
    return Question(kind=_kind_of_change(evidence), text="\n\n".join(paragraphs) + "\n", content=diff, grants=grants)


def _kind_of_change(evidence: Evidence) -> RequestKind:
    if evidence.protected:
        return "protected"
    return "dependencies" if evidence.dependencies else "suspicions"


def equivalent_mutants(mutants: Sequence[MutantRecord]) -> Question:
    paragraphs = ["Agree that these edits would not change what the code does:"]
    for mutant in mutants:
        paragraphs.append(f"{inline(mutant.path)}:{mutant.line}: {inline(mutant.reason)}")
        paragraphs.append(fenced(mutant.diff, "diff"))
    grants = Grants(equivalent=[mutant.id for mutant in mutants])
    return Question(kind="equivalent", text="\n\n".join(paragraphs) + "\n", content=mutants, grants=grants)


def no_clean_hostile_pass(used_up: LimitedRetry, reason: str, diff: str) -> Question:
    text = f"{reason} Accept this change without a clean hostile pass:\n\n{fenced(diff, 'diff')}\n"
    return Question(kind="findings", text=text, content=(used_up, diff))


def list_reasons(evidence: Evidence) -> str:
    """A message's further lines are indented, so that they read as a part of it."""
    items = [f"- {reason.layer}: {reason.message}" for reason in evidence.reasons]
    return "\n".join(item.replace("\n", "\n    ") for item in items)
