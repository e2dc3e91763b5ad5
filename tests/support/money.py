"""Putting calls into a home's ledger."""

import asyncio

from tdr.models.meter import Call, CostRange
from tdr.queue.ledger import Ledger, Payer
from tdr.settings import Settings


def need(usd):
    return CostRange(usd, usd, usd, Call(cost_usd=usd, charged_usd=usd, completed=False))


def paid(usd, **fields):
    """With None, a call of unknown cost."""
    return Call(**{"cost_usd": usd, "charged_usd": usd or 0} | fields)


def hold(home, usd, run="a", budget_usd=100):
    return asyncio.run(Ledger(home).reserve(need(usd), Payer(run, budget_usd), Settings()))[0]


def spend(home, usd, run="a", **fields):
    Ledger(home).settle(hold(home, 0, run, 10**9), paid(usd, **fields))
