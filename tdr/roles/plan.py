"""What a planner concludes about a piece of work."""

from typing import Literal

import msgspec

from tdr.task import Flow, Kind

Level = Literal["low", "medium", "high"]
Size = Literal["small", "medium", "large"]
Files = Literal["1-2", "3-5", "6+"]
Reversibility = Literal["easy", "moderate", "hard"]
Urgency = Literal["urgent", "high", "normal", "low"]

PRIORITIES: dict[Urgency, str] = {"urgent": "P0", "high": "P1", "normal": "P2", "low": "P3"}
LINES: dict[Size, str] = {"small": "under 100 lines", "medium": "100-500 lines", "large": "over 500 lines"}


class Tokens(msgspec.Struct, frozen=True):
    input: int
    output: int


class PlannedSubtask(msgspec.Struct, frozen=True):
    id: int  # its place, from 0
    title: str
    description: str


# Guesses, not measurements: the Executor's effort for each size, and how many times that each flow takes in all.
_MINUTES = {"small": 2, "medium": 6, "large": 20}
_TOKENS = {"small": Tokens(40_000, 3_000), "medium": Tokens(200_000, 12_000), "large": Tokens(800_000, 40_000)}
_TIMES_THE_MINUTES = {Flow.SIMPLIFIED: 1, Flow.FULL: 2, Flow.ADVANCED: 3}
_TIMES_THE_TOKENS = {Flow.SIMPLIFIED: 1.0, Flow.FULL: 1.7, Flow.ADVANCED: 2.2}


class Recommendation(msgspec.Struct, frozen=True, kw_only=True):
    """Its fields are keys of a saved plan, and of `tdr plan --json`."""

    flow: Flow
    kind: Kind
    title: str
    size: Size
    files: Files
    coupling: Level
    risk: Level
    reversibility: Reversibility
    urgency: Urgency
    subtasks: tuple[PlannedSubtask, ...]  # empty where the work is one piece
    reasons: tuple[str, ...]

    @property
    def size_in_words(self) -> str:
        return LINES[self.size]

    def estimate_minutes(self) -> dict[Flow, int]:
        return {flow: _MINUTES[self.size] * times + len(self.subtasks) for flow, times in _TIMES_THE_MINUTES.items()}

    def estimate_tokens(self) -> dict[Flow, Tokens]:
        """Of all roles together."""
        tokens = _TOKENS[self.size]
        return {
            flow: Tokens(round(tokens.input * times), round(tokens.output * times))
            for flow, times in _TIMES_THE_TOKENS.items()
        }


def size_of(lines: int) -> Size:
    if lines < 100:
        return "small"
    return "medium" if lines <= 500 else "large"


def files_of(count: int) -> Files:
    if count < 3:
        return "1-2"
    return "3-5" if count < 6 else "6+"
