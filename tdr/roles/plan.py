"""What a planner concludes about a piece of work."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple, Self

from tdr.errors import InputError
from tdr.task import Flow, Kind, Subtask

Level = Literal["low", "medium", "high"]
Size = Literal["small", "medium", "large"]
Files = Literal["1-2", "3-5", "6+"]
Reversibility = Literal["easy", "moderate", "hard"]
Urgency = Literal["urgent", "high", "normal", "low"]

URGENCIES: tuple[Urgency, ...] = ("urgent", "high", "normal", "low")  # by priority, from P0
LINES: dict[Size, str] = {"small": "under 100 lines", "medium": "100-500 lines", "large": "over 500 lines"}


class Tokens(NamedTuple):
    input: int
    output: int


# Guesses, not measurements: the Executor's effort for each size, and how many times that each flow takes in all.
_MINUTES = {"small": 2, "medium": 6, "large": 20}
_TOKENS = {"small": Tokens(40_000, 3_000), "medium": Tokens(200_000, 12_000), "large": Tokens(800_000, 40_000)}
_TIMES_THE_MINUTES = {Flow.SIMPLIFIED: 1, Flow.FULL: 2, Flow.ADVANCED: 3}
_TIMES_THE_TOKENS = {Flow.SIMPLIFIED: 1.0, Flow.FULL: 1.7, Flow.ADVANCED: 2.2}


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    flow: Flow
    kind: Kind
    title: str
    size: Size
    files: Files
    coupling: Level
    risk: Level
    reversibility: Reversibility
    urgency: Urgency
    subtasks: tuple[Subtask, ...]  # empty where the work is one piece
    reasons: tuple[str, ...]

    @property
    def priority(self) -> int:
        """0 is the most urgent."""
        return URGENCIES.index(self.urgency)

    @property
    def minutes(self) -> dict[Flow, int]:
        return {flow: _MINUTES[self.size] * times + len(self.subtasks) for flow, times in _TIMES_THE_MINUTES.items()}

    @property
    def tokens(self) -> dict[Flow, Tokens]:
        """Of all roles together."""
        read, written = _TOKENS[self.size]
        return {flow: Tokens(round(read * times), round(written * times)) for flow, times in _TIMES_THE_TOKENS.items()}

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "version": 1,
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
            if data["version"] != 1:
                raise ValueError(f"version {data['version']}")
            return cls(
                **{
                    key: data[key] for key in ("title", "size", "files", "coupling", "risk", "reversibility", "urgency")
                },
                flow=Flow(data["flow"]),
                kind=Kind(data["kind"]),
                subtasks=tuple(Subtask(item["title"], item["description"]) for item in data["subtasks"]),
                reasons=tuple(data["reasons"]),
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f'The saved plan cannot be read ({error}). Make it again: tdr plan "TEXT"') from None


def size_of(lines: int) -> Size:
    if lines < 100:
        return "small"
    return "medium" if lines <= 500 else "large"


def files_of(count: int) -> Files:
    if count < 3:
        return "1-2"
    return "3-5" if count < 6 else "6+"
