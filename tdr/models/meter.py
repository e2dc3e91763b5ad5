"""The seam between a model call and whoever keeps the money, and the rule by which a budget is shared out."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Protocol, Self

from tdr.documents import Json
from tdr.errors import OverBudget
from tdr.wording import dollars

DAY_ADVICE = (
    'To go on today, raise "budget.day_usd" in config/tdr.json, and in the repository\'s tdr.json if that sets it.'
)


@dataclass(frozen=True, kw_only=True)
class Call:
    """One line of the ledger."""

    role: str = "unknown"
    step: str = ""
    model: str = "unknown"
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    seconds: float = 0
    cost_usd: float | None = None  # None if it is unknown
    charged_usd: float = 0  # what the budgets count: the cost, or where that is unknown, the ceiling
    budgeted: bool = True  # False for an agent on a subscription
    completed: bool = True  # False if it timed out, broke off, was cancelled or was killed

    def as_event(self) -> Json:
        """The fields of `model_called`."""
        return asdict(self) | {"tokens": self.input_tokens + self.output_tokens}

    def at_most(self, usd: float) -> Self:
        """The same call, counted at no more than `usd`."""
        cost = self.cost_usd and min(self.cost_usd, usd)
        return replace(self, cost_usd=cost, charged_usd=min(self.charged_usd, usd))


def total_cost(costs: Iterable[float | None]) -> float | None:
    """None if any is unknown."""
    total = 0.0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return round(total, 6)


@dataclass(frozen=True)
class CostRange:
    """The dollars that a call asks for."""

    least: float  # with less it is not worth making
    usual: float  # enough for most replies; for less, it waits until other calls have ended
    most: float  # enough for the longest reply
    if_killed: Call  # what stands in the ledger if nobody lives to settle


@dataclass(frozen=True)
class Allowance:
    """The dollars that a call may spend."""

    usd: float
    bound: Literal["", "task", "day", "share"] = ""  # what allowed no more. A share leaves room for other workers
    day_ends: float | None = None  # Unix time


@dataclass(frozen=True)
class Budgets:
    """The task's budget and the day's, at one moment."""

    task_usd: float
    task_spent: float
    day_usd: float
    day_spent: float
    day_ends: float
    held: float  # by the calls under way
    workers: int

    def allow(self, need: CostRange) -> Allowance | None:
        """What a call may spend. None if it must wait for other calls to end. Raises OverBudget if no wait helps."""
        task_left = round(self.task_usd - self.task_spent, 8)
        day_left = round(self.day_usd - self.day_spent, 8)
        if need.least > task_left:
            raise OverBudget(
                f"It has spent {dollars(self.task_spent)} of its budget of {dollars(self.task_usd)}, and the next call "
                f'may cost {dollars(need.least)}. Its work is kept. Raise "budget_usd" in its file.'
            )
        if need.least > day_left:
            raise OverBudget(
                f"{dollars(self.day_spent)} of the day's budget of {dollars(self.day_usd)} is spent, and the next call "
                f"may cost {dollars(need.least)}. {DAY_ADVICE}",
                until=self.day_ends,
            )
        whole = min(need.most, task_left, day_left)
        free = round(day_left - self.held, 8)
        if free < min(need.usual, whole):
            return None
        share = min(max(day_left / self.workers, need.usual), free)
        if share < whole:
            return Allowance(share, "share")
        if whole == need.most:
            return Allowance(whole)
        if whole == task_left:
            return Allowance(whole, "task")
        return Allowance(whole, "day", self.day_ends)


class Meter(Protocol):
    async def emit(self, event: str, **fields: Any) -> None: ...

    async def reserve(self, need: CostRange) -> tuple[str, Allowance]:
        """Hold money for one call, and name the hold. Raises OverBudget."""

    async def settle(self, reservation: str, call: Call | None) -> None:
        """Replace the hold by the call; None if the provider took on nothing that it would bill."""
