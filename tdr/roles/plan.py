"""What a planner concludes about a piece of work."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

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


def size_of(lines: int) -> Size:
    if lines < 100:
        return "small"
    return "medium" if lines <= 500 else "large"


def files_of(count: int) -> Files:
    if count < 3:
        return "1-2"
    return "3-5" if count < 6 else "6+"
