"""A role's turn as far as it has come, so that after a pause, a stop or a kill no completed call is paid for again."""

from dataclasses import dataclass, field
from typing import Literal

from tdr.documents import Json
from tdr.models.reply import ToolCall


@dataclass(frozen=True)
class SavedFile:
    kind: Literal["file", "program", "link"]
    content: str  # any bytes, as surrogate escapes; with marks for secrets, since it may go to another machine


@dataclass(kw_only=True)
class Turn:
    """It is saved with the job's checkpoint, and so never enters the mirror."""

    key: str = ""  # a hash of what it was asked
    step: str = ""  # of the job
    notes: int = 0  # how many of people's notes it has been told
    page: int = 0  # the number of its transcript, once that is published
    transcript: list[str] = field(default_factory=list)
    words: str | None = None  # the model's last, once it has finished

    # The conversation of a model that uses tools
    messages: list[Json] = field(default_factory=list)
    unanswered: list[ToolCall] = field(default_factory=list)  # of the last reply
    steps: int = 0  # replies so far
    tokens: int = 0  # sent so far
    asked: list[str] = field(default_factory=list)  # commands that lacked an approval

    # The files
    edits: dict[str, SavedFile | None] = field(default_factory=dict)  # by path; None for a file that is gone
    not_kept: list[str] = field(default_factory=list)  # edited files that are too large for `edits`
    unseen: list[str] = field(default_factory=list)  # files to show to a model that would have wiped them out
    mishaps: list[str] = field(default_factory=list)  # why files of a reply could not be written

    @property
    def is_finished(self) -> bool:
        return self.words is not None

    @property
    def is_paid_for(self) -> bool:
        """Whether it holds anything that it would cost money to do again."""
        return self.is_finished or bool(self.steps or self.unseen or self.edits)

    def can_stand_for(self, new: "Turn") -> bool:
        """Whether it was asked the same. One that has finished can no longer be told of a new note."""
        return self.key == new.key and (not self.is_finished or self.notes == new.notes)
