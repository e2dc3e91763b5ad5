"""An event as the front doors show it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from tdr.documents import Json
from tdr.task import Status

_RUNNING = {status.value for status in Status if status.running}


@dataclass(frozen=True)
class EventView:
    """Any record of the log gives one: a field that is missing or null is empty, and every other becomes text."""

    name: str
    task_id: str  # empty if it is about no task
    texts: Mapping[str, str]  # every field, for filling in a sentence

    @classmethod
    def of(cls, record: Json) -> Self:
        texts = {key: _as_text(value) for key, value in record.items()}
        return cls(texts.get("event", ""), texts.get("task_id", ""), texts)

    @property
    def changes_status(self) -> bool:
        return self.name == "status_changed"

    @property
    def running_status(self) -> str:
        """The status that it gives to its task, if a task with that status is running."""
        status = self.texts.get("to", "")
        return status if self.changes_status and status in _RUNNING else ""

    @property
    def is_model_call(self) -> bool:
        return self.name == "model_called"


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)
