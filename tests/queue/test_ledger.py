"""One ledger behind every figure."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from tdr import events
from tdr.queue import clock
from tdr.queue.ledger import Ledger, Spend
from tdr.service import spending
from tdr.settings import Settings
from tests.support import impatience, money
from tests.support.model_server import Say, failure
from tests.support.rig import files, until


def test_a_call_that_broke_off_is_in_every_figure(rig, monkeypatch):
    impatience.skip_waits(monkeypatch)
    rig.models(rig.server.models(price={"input": 100, "output": 100}))
    rig.server.script("code", failure("stream_drop"), Say(status=529), files({"a.md": "A\n"}))
    rig.task(kind="docs")
    rig.cli("tick")

    logged = rig.events("model_called")
    assert [event["completed"] for event in logged] == [False, True] and logged[0]["cost_usd"] > 0
    view = rig.cli("status", "--json").json
    figures = [
        view["spend"]["today_usd"],
        view["tasks"][0]["cost_usd"],
        rig.cli("show", "1", "--json").json["cost_usd"],
    ]
    figures += [rig.read()["result"]["cost_usd"], json.loads(rig.page("evidence.json"))["task"]["cost_usd"]]
    figures += [spending.spending(rig.project(), 7, time.time()).total.usd]
    assert figures == [pytest.approx(sum(event["cost_usd"] for event in logged))] * 6


def test_sums_tell_known_unknown_and_unbudgeted_costs_apart(rig):
    money.spend(rig.home, 1, role="executor", model="m", input_tokens=7, output_tokens=3)
    money.spend(rig.home, None, role="auditor", model="new", charged_usd=0.5)
    money.spend(rig.home, 4, role="executor", model="agent", charged_usd=0, budgeted=False)
    under_way = money.hold(rig.home, 9)
    found = spending.spending(rig.project(), 2, time.time())
    assert found.total == Spend(usd=5, calls=3, unpriced=1, tokens=10, unbudgeted_usd=4, ceiling_usd=0.5)
    assert (found.roles["executor"].usd, found.models["m"].usd, found.models["new"].unpriced) == (5, 1, 1)
    assert rig.cli("status").out.splitlines()[-1] == (
        "Spent today: $1.00, and 1 call of unknown cost. At the ceiling price that counts as $1.50 of $100.00. "
        "Agents on a subscription reported $4.00 more."
    )
    Ledger(rig.home).settle(under_way, None)


def test_a_ledger_of_the_first_version_keeps_each_dollar_and_gains_the_events_details(rig):
    day, _ = clock.day_of(time.time(), clock.zone(Settings()))
    rows = [(0.25, 0), (0, 0), (0.125, 0), (None, 0), (0.5, 99999)]  # answered, refused, timed out, unpriced, killed
    with closing(sqlite3.connect(rig.home.state / "spend.db")) as old, old:
        old.execute(
            "create table spend (id integer primary key, day text, run text, usd real, holder integer, at real)"
        )
        old.executemany("insert into spend values (null, ?, 'r', ?, ?, 1)", [(day, *row) for row in rows])
        old.execute("pragma user_version = 1")
    for cost in (0.25, None):
        events.append(rig.home.events, "model_called", role="executor", model="m", input_tokens=9, cost_usd=cost)

    calls = [(call.model, call.cost_usd, call.completed) for call in Ledger(rig.home).calls("r")]
    assert calls == [("m", 0.25, True), ("unknown", 0.125, False), ("m", None, True), ("unknown", 0.5, False)]
    view = rig.cli("status", "--json").json
    assert (view["spend"]["today_usd"], view["spend"]["unpriced_calls"], view["problems"]) == (0.875, 1, [])


def test_workers_share_a_tight_day_and_a_long_reply_then_gets_all_that_is_left(rig):
    rig.models(rig.server.models(price={"input": 0, "output": 100}))
    rig.settings(budget={"day_usd": 4}, workers=3)

    def answer(request):
        until(lambda: len(rig.server.requests) >= 3)  # no hold keeps another worker from starting
        return Say(files({f"{request.task}.md": "x\n"}), output_tokens=20_000 if request.task == "a" else 10)

    rig.server.script("code", answer)
    for stem in "abc":
        rig.task(stem, kind="docs")
    rig.cli("tick")
    assert sorted(rig.landed()) == ["a", "b", "c"]
    assert 3.3 < rig.cli("status", "--json").json["spend"]["today_usd"] <= 4
