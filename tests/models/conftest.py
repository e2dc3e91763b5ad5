import asyncio

import pytest

from tdr.models import caller
from tdr.models.config import Models
from tdr.models.meter import Budgets
from tests.support import impatience
from tests.support.model_server import ModelServer


class Ledger:
    """A Meter that remembers, and the way these tests ask a model."""

    def __init__(self):
        self.budget, self.charged, self.waits = 100, [], []
        self.events, self.reserved, self.settled, self.calls = [], [], [], []

    async def emit(self, event, **fields):
        self.events.append({"event": event, **fields})

    async def reserve(self, need):
        allowance = Budgets(self.budget, sum(self.charged), 1000, 0, 0, 0, 1).allow(need)
        self.reserved.append(allowance.usd)
        return str(len(self.reserved)), allowance

    async def settle(self, reservation, call):
        assert reservation == str(len(self.settled) + 1)
        self.settled.append(call.cost_usd if call and call.budgeted else 0)
        self.charged.append(call.charged_usd if call else 0)

    def named(self, event):
        return [record for record in self.events if record["event"] == event]

    def caller(self, executor, seconds=300, task="task-001"):
        models = Models.parse({"roles": {"executor": executor}, "timeouts": {"executor": seconds, "agent": seconds}})
        return caller.Caller("executor", "full", models, self, task, self.calls.append)

    def ask(self, executor, messages=None, *, seconds=300, task="task-001", read=lambda reply: reply.text, **keys):
        messages = messages or [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
        asking = self.caller(executor, seconds, task)
        return asyncio.run(asking.use(lambda model: model.chat(messages, step="code", read=read, **keys)))


@pytest.fixture
def ledger(monkeypatch):
    ledger = Ledger()
    ledger.waits = impatience.skip_waits(monkeypatch)
    return ledger


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
