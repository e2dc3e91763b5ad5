"""The queue when a provider is down, or fails one task's request alone."""

import json
import time

import pytest

from tdr.flow.job import NeedsPerson, Paused
from tdr.queue import outages
from tdr.queue.outages import Streak
from tests.support import impatience
from tests.support.impatience import tick_after_the_pause
from tests.support.model_server import Say
from tests.support.rig import files, until

DOWN = Paused("Overloaded.", 0, down=["m"])


@pytest.fixture
def queue(rig, monkeypatch):
    impatience.skip_waits(monkeypatch)
    rig.settings(workers=1)
    rig.server.script("code", lambda request: files({f"{request.task}.md": "Notes.\n"}))
    for stem in "ab":
        rig.task(stem, title=f"Write {stem}.md", kind="docs")
    return rig


def test_pauses_grow_with_the_outage_up_to_five_minutes():
    now, streak, pauses = 0, Streak(0, 0, ""), []
    while now < 8 * 3600:
        paused, streak = outages.pause_or_block(DOWN, streak, False, now)
        pauses.append(paused.until - now)
        now = paused.until
    assert 12 <= pauses[0] <= 15 and 240 <= pauses[-1] <= 300 and len(pauses) < 130
    assert "tdr doctor" in paused.reason and not paused.alone


def test_a_request_that_fails_while_others_are_answered_waits_alone_and_is_blocked_in_the_end():
    streak, outcomes = Streak(0, 0, ""), []
    for now in (20, 60, 600, 1800):
        outcome, streak = outages.pause_or_block(DOWN, streak, True, now)
        outcomes.append(outcome)
    assert [outcome.alone for outcome in outcomes[:3]] == [True] * 3 and isinstance(outcomes[3], NeedsPerson)


def test_an_outage_pauses_the_queue_and_fails_no_task(queue):
    queue.server.interfere = lambda request: Say("Overloaded", status=529)
    for _ in range(3):
        assert "Overloaded" in tick_after_the_pause(queue).out
    asked = len(queue.server.requests)
    assert "paused until" in queue.cli("tick").out and len(queue.server.requests) == asked == 21
    assert [(queue.status(stem), queue.read(stem)["current_iteration"]) for stem in "ab"] == [("pending", 0)] * 2
    assert queue.cli("status", "--json").json["paused"]["until"] < time.time() + 300

    ran = queue.cli("run", "a")
    assert ran.status == 3 and "Overloaded" in ran.text and "tdr run a" in ran.text

    queue.server.interfere = lambda request: None
    tick_after_the_pause(queue)
    assert sorted(queue.landed()) == ["a", "b"]


def test_one_tasks_request_does_not_hold_up_the_others(queue):
    queue.server.script("code", Say("It crashed", status=500), task="a")
    queue.cli("tick")
    tick_after_the_pause(queue)
    view = queue.cli("status", "--json").json
    assert (queue.landed(), view["paused"], view["tasks"][0]["status"]) == (["b"], None, "pending")
    assert "It crashed" in view["tasks"][0]["reason"]


@pytest.mark.slow
def test_the_daemon_resumes_by_itself(rig):
    rig.models({"roles": {"executor": rig.server.model()}})
    rig.server.script("code", Say(status=503, headers={"retry-after": "61"}), files({"a.md": "Notes.\n"}))
    rig.task(kind="docs")
    rig.spawn("daemon")
    until(lambda: rig.events("queue_paused"))
    pause = rig.home.state / "pause.json"
    until(pause.exists)
    data = json.loads(pause.read_text())
    pause.write_text(json.dumps(data | {"until": time.time() + 3}))
    rig.task("later", status="deferred")  # has it look at the pause again
    until(lambda: rig.landed() == ["task-001"])


@pytest.mark.slow
def test_a_paid_agent_whose_provider_is_down_pauses_the_queue_and_uses_up_no_budget(queue, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key-that-pays-by-the-token")
    program, report = tmp_path / "claude", {"type": "result", "is_error": True, "result": "API Error: 529 Overloaded"}
    program.write_text(f"#!/bin/sh\ncat >/dev/null; echo '{json.dumps(report)}'\n")
    program.chmod(0o755)
    queue.models({"roles": {"executor": {"model": "agent/claude", "program": str(program), "hosts": ["*"]}}})
    for _ in range(2):
        assert "paused until" in tick_after_the_pause(queue).out
    assert [queue.status(stem) for stem in "ab"] == ["pending"] * 2
    assert queue.cli("status", "--json").json["spend"]["today_usd"] < 2
