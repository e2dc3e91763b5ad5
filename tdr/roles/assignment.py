"""What a role is asked to do, and the opening messages that ask it.

Users may replace the templates, so the name of every variable that a template is given must stay.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from tdr.documents import Json
from tdr.languages.guidance import all_guidance, guidance_for_project
from tdr.languages.parts.guidance import Guidance
from tdr.languages.stacks import Stack
from tdr.models.model import Model
from tdr.roles.outline import outline
from tdr.roles.prompts import Prompts
from tdr.roles.spec import Scenario
from tdr.roles.transcript import log
from tdr.roles.turn import Turn

T = TypeVar("T")
Writes = Literal["never", "may", "must"]

_OUTLINE_LINES = {"files": 200, "tools": 40, "agent": 40}  # a model that can look for itself needs fewer
_HEADINGS = {"system": "System", "user": "Prompt"}  # in the transcript


@dataclass(frozen=True, kw_only=True)
class Brief:
    """What every role is told about the task. Each field is a variable of every template."""

    task: str
    kind: str
    spec: str = ""
    scenarios: Sequence[Scenario] = ()
    notes: Sequence[str] = ()  # from people
    dependencies: Sequence[str] = ()  # approved and installed
    skills: Mapping[str, str] = field(default_factory=dict)
    references: Mapping[str, str] = field(default_factory=dict)
    test_command: str = ""
    stacks: Sequence[Stack] = ()  # the projects that the task is about; new tests go in the first

    @property
    def request(self) -> str:
        """All that people have said."""
        return "\n".join([self.task, *self.notes])


@dataclass(frozen=True, kw_only=True)
class Assignment(Generic[T]):
    template: str
    step: str  # for the X-TDR-Step header
    read: Callable[[str], T]  # makes the result of the model's last words, or raises UnreadableReply
    variables: Mapping[str, object] = field(default_factory=dict)
    writes: Writes = "never"
    schema: Json | None = None  # holds a small model to the reply's form
    focus: Sequence[str] = ()  # files or test ids to show first to a model without tools
    temperature: float | None = None  # for a small model, which otherwise repeats itself
    target: str | None = None  # the one file that a block with no path means

    @property
    def may_write(self) -> bool:
        return self.writes != "never"


@dataclass(frozen=True, kw_only=True)
class Opening(Generic[T]):
    """Writes the first messages of an assignment for one model, and logs them."""

    assignment: Assignment[T]
    brief: Brief
    model: Model
    prompts: Prompts
    turn: Turn
    paths: Sequence[str]  # of the repository
    guide: str | None  # the repository's instructions for agents

    def messages(self, files: Mapping[str, str], *, with_outline: bool = True) -> list[Json]:
        """`files` are shown whole, by path."""
        variables = {**vars(self.brief), **self.assignment.variables}
        variables |= {
            "template": self.assignment.template,
            "style": self.model.style,
            "writes": self.assignment.may_write,
            "target": self.assignment.target,
            "files": files,
            "language": self._language,
            "languages": all_guidance(),
        }
        if self.model.small:
            return [self._message("user", "small", variables)]
        variables["outline"] = outline(self.paths, _OUTLINE_LINES[self.model.style]) if with_outline else ""
        variables["guide"] = self.guide
        return [
            self._message("system", "system", variables),
            self._message("user", self.assignment.template, variables),
        ]

    @property
    def _language(self) -> Guidance:
        stacks = self.brief.stacks
        return stacks[0].guidance if stacks else guidance_for_project(self.paths)

    def _message(self, role: str, template: str, variables: Mapping[str, object]) -> Json:
        text = self.prompts.render(template, **variables)
        log(self.turn, _HEADINGS[role], text)
        return {"role": role, "content": text}
