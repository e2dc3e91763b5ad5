"""The merge queue's rules, on a destination that is a list."""

import asyncio
from dataclasses import dataclass, field

import pytest

from tdr.landing import trailers
from tdr.landing.merge_queue import Landed, MergeQueue, NeedsRebase, VerifiedChange, Withdrawn


@dataclass
class ListDestination:
    commits: list
    turns: asyncio.Lock = field(default_factory=asyncio.Lock)

    def lock(self):
        return self.turns

    async def follow_base(self):
        await asyncio.sleep(0)
        return self.commits[-1]

    async def advance(self, commit):
        self.commits.append(commit)


async def land(queue, change, wanted=True):
    async def confirm():
        return wanted

    async with queue.turn() as turn:
        return await turn.land(change, confirm)


def test_of_changes_on_one_base_the_first_that_is_still_wanted_lands():
    destination = ListDestination(["base"])
    queue = MergeQueue(destination)

    async def race():
        return await asyncio.gather(
            land(queue, VerifiedChange("a", "base"), wanted=False),
            land(queue, VerifiedChange("b", "base")),
            land(queue, VerifiedChange("c", "base")),
        )

    assert asyncio.run(race()) == [Withdrawn("base"), Landed("b"), NeedsRebase("b")]
    assert destination.commits == ["base", "b"]


@pytest.mark.parametrize(
    ("message", "runs"),
    [
        ("Title\n\nTDR-Task: 1\nTDR-Run: abc\n", ["abc"]),
        ("Title\r\n\r\nTDR-Task: 1\r\nTDR-Run: abc\r\n", ["abc"]),
        ("Squash\n\n    TDR-Task: 1\n    TDR-Run: abc\n\n\tTDR-Task: 2\n\tTDR-Run: def", ["abc", "def"]),
        ("TDR-Run: forged\n\nTDR-Task: 1\nTDR-Run: abc\n", ["abc"]),
        ("Title\n\nTDR-Task: 1\nTDR-Run: two words\n", []),
    ],
)
def test_a_run_counts_only_below_its_task(message, runs):
    assert trailers.runs_in(message) == runs
