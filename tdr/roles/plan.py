"""What a planner concludes about a piece of work."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple, Self

from tdr.errors import InputError
from tdr.task import Flow, Kind, Subtask

Level = Literal["low", "medium", "high"]
Size = Literal["small", "medium", "large"]
Files = Literal["1-2", "3-5", "6+"]

VERSION = 1
LINES: dict[Size, str] = {"small": "under 100 lines", "medium": "100-500 lines", "large": "over 500 lines"}


class Tokens(NamedTuple):
    input: int
    output: int


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    flow: Flow  # the recommendation
    kind: Kind
    title: str
    size: Size  # LINES has the words
    files: Files
    coupling: Level
    risk: Level
    reversibility: Literal["easy", "moderate", "hard"]
    urgency: Literal["urgent", "high", "normal", "low"]
    priority: int  # 0 is the most urgent; "P0" in JSON, as in a task file
    minutes: Mapping[Flow, int]  # a rough guess for each flow
    tokens: Mapping[Flow, Tokens]  # likewise, all roles together
    subtasks: tuple[Subtask, ...]  # empty where the work is one piece
    reasons: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "version": VERSION,
            "flow": self.flow.value,
            "kind": self.kind.value,
            "priority": f"P{self.priority}",
            "minutes": {flow.value: minutes for flow, minutes in self.minutes.items()},
            "tokens": {flow.value: tokens._asdict() for flow, tokens in self.tokens.items()},
            "subtasks": [
                {"id": number, "title": subtask.title, "description": subtask.description}
                for number, subtask in enumerate(self.subtasks)
            ],
            "reasons": list(self.reasons),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `as_json`. Other keys, such as `plan_id`, are ignored."""
        try:
            if data["version"] != VERSION:
                raise ValueError(f"version {data['version']}")
            return cls(
                **{
                    key: data[key] for key in ("title", "size", "files", "coupling", "risk", "reversibility", "urgency")
                },
                flow=Flow(data["flow"]),
                kind=Kind(data["kind"]),
                priority=int(data["priority"].removeprefix("P")),
                minutes={flow: int(data["minutes"][flow]) for flow in Flow},
                tokens={flow: Tokens(**data["tokens"][flow]) for flow in Flow},
                subtasks=tuple(Subtask(item["title"], item["description"]) for item in data["subtasks"]),
                reasons=tuple(data["reasons"]),
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f'The saved plan cannot be read ({error}). Make it again: tdr plan "TEXT"') from None
