"""How long a task waits when its models are down, and whether it is the provider or the task that is at fault."""

import random
from dataclasses import dataclass, replace

from tdr.flow.job import NeedsPerson, Paused

# Seconds
SHORTEST_PAUSE, LONGEST_PAUSE = 15, 300
SUSPECT_AFTER = 600  # then the reason says that the address may be wrong
OWN_FAULT_AFTER = 1800
STRIKES = 3


@dataclass(frozen=True)
class Streak:
    """A task's stops for an outage, with no progress between them."""

    began: float  # Unix time
    last: float
    place: str  # of its checkpoint
    strikes: int = 0  # stops before which a model had answered


def pause_or_block(
    outcome: Paused, streak: Streak, others_answered: bool, now: float
) -> tuple[Paused | NeedsPerson, Streak]:
    """The pause is half as long as the outage has been, so a short one costs little and a long one few requests."""
    streak = replace(streak, began=min(streak.began, now), last=now, strikes=streak.strikes + others_answered)
    lasted = now - streak.began
    if streak.strikes >= STRIKES and lasted >= OWN_FAULT_AFTER:
        why = f"For {lasted / 60:.0f} minutes it has got no usable reply, although not every call fails."
        remedy = "Its work is kept. Reword it or give the role a fallback, then retry it."
        return NeedsPerson(f"{why} {outcome.reason}\n{remedy}"), streak
    seconds = min(max(lasted / 2, SHORTEST_PAUSE), LONGEST_PAUSE)
    seconds *= random.uniform(0.8, 1)  # so that the tasks do not all try at once
    advice = "TDR tries again by itself."
    if lasted >= SUSPECT_AFTER:
        advice = f"It has been so for {lasted / 60:.0f} minutes. TDR keeps trying. To check the address: tdr doctor"
    until = max(outcome.until, now + seconds)
    return replace(outcome, reason=f"{outcome.reason}\n{advice}", until=until, alone=others_answered), streak
