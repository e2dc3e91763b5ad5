"""The ledger's sums for people."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from tdr.documents import Json
from tdr.queue import clock
from tdr.queue.ledger import Ledger, Spend
from tdr.service.project import OpenHome


@dataclass(frozen=True)
class Spending:
    days: dict[date, Spend]  # every day of the period, in order
    total: Spend = field(default_factory=Spend)
    roles: dict[str, Spend] = field(default_factory=lambda: defaultdict(Spend))
    models: dict[str, Spend] = field(default_factory=lambda: defaultdict(Spend))
    parts: dict[tuple[date, str], Spend] = field(default_factory=lambda: defaultdict(Spend))  # by day and role


def spending(project: OpenHome, days: int, now: float) -> Spending:
    """Of so many days up to today, in the home's time zone."""
    today = datetime.fromtimestamp(now, clock.zone(project.settings)).date()
    found = Spending({today - timedelta(days=ago): Spend() for ago in reversed(range(days))})
    for (name, role, model), spend in Ledger(project.home).sums(str(min(found.days)), str(today)).items():
        day = date.fromisoformat(name)
        for sum_ in (found.total, found.days[day], found.roles[role], found.models[model], found.parts[day, role]):
            sum_.add(spend)
    return found


def in_words(spend: Json) -> str:
    """The `spend` of the queue's overview."""
    budget, counted = f"${spend['day_usd']:.2f}", f"${spend['today_usd']:.2f}"
    unpriced, known = spend["unpriced_calls"], round(spend["today_usd"] - spend["ceiling_usd"], 6)
    calls = f"{unpriced} calls of unknown cost" if unpriced > 1 else "1 call of unknown cost"
    if not unpriced:
        words = f"{counted} of {budget}."
    elif spend["ceiling_usd"]:
        words = f"${known:.2f}, and {calls}." if known else f"{calls}."
        words += f" At the ceiling price that counts as {counted} of {budget}."
    else:
        words = f"{counted} of {budget}, and {calls}." if known else f"{calls}, outside the budget of {budget}."
    if spend["unbudgeted_usd"]:
        words += f" Agents on a subscription reported ${spend['unbudgeted_usd']:.2f} more."
    return f"Spent today: {words}"
