"""The ledger's sums for people."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

import msgspec

from tdr.errors import InputError
from tdr.queue import clock, repository
from tdr.queue.ledger import Ledger, Spend
from tdr.service.open_home import OpenHome


class DaySpend(msgspec.Struct, frozen=True):
    """Today's spend beside its budget, in dollars."""

    today_usd: float  # all that the budget counts, `ceiling_usd` included
    unpriced_calls: int
    ceiling_usd: float  # what the budget counts for the unpriced calls
    unbudgeted_usd: float  # what agents on a subscription reported
    day_usd: float  # the budget

    @property
    def known_usd(self) -> float:
        return round(self.today_usd - self.ceiling_usd, 6)


@dataclass(frozen=True)
class DayBudget:
    usd: float
    problem: str = ""  # what is wrong with the repository's tdr.json, if anything


@dataclass(frozen=True)
class Spending:
    days: dict[date, Spend]  # every day of the period, in order
    total: Spend = field(default_factory=Spend)
    roles: dict[str, Spend] = field(default_factory=lambda: defaultdict(Spend))
    models: dict[str, Spend] = field(default_factory=lambda: defaultdict(Spend))
    parts: dict[tuple[date, str], Spend] = field(default_factory=lambda: defaultdict(Spend))  # by day and role


async def day_budget(opened: OpenHome) -> DayBudget:
    """The home's budget for a day, which the repository's `tdr.json` may lower."""
    try:
        offered = await repository.settings_of_base(opened.home, opened.settings)
        return DayBudget(opened.settings.with_repository(offered).day_usd)
    except InputError as error:
        return DayBudget(opened.settings.day_usd, str(error))


def spending(opened: OpenHome, days: int, now: float) -> Spending:
    """The sums of so many days up to today, in the home's time zone."""
    today = datetime.fromtimestamp(now, clock.zone(opened.settings)).date()
    period = [today - timedelta(days=ago) for ago in reversed(range(days))]
    found = Spending({day: Spend() for day in period})
    sums = Ledger(opened.home).sums(str(period[0]), str(today))
    for (name, role, model), spend in sums.items():
        day = date.fromisoformat(name)
        found.total.add(spend)
        found.days[day].add(spend)
        found.roles[role].add(spend)
        found.models[model].add(spend)
        found.parts[day, role].add(spend)
    return found
