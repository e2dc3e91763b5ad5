import json
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from tdr import events
from tdr.service.journal import Journal, Spend

NOW = datetime(2030, 3, 2, 12, tzinfo=UTC).timestamp()


def call(at="2030-03-02T01:00:00.000Z", **fields):
    usual = {"timestamp": at, "event": "model_called", "role": "executor", "model": "m", "tokens": 10, "cost_usd": 1}
    return json.dumps(usual | fields) + "\n"


def test_spend_is_summed_by_local_day_role_and_model(tmp_path):
    log = tmp_path / "events.log"
    rows = [call("2030-03-01T15:59:00.000Z"), call("2030-03-01T16:00:00.000Z", role="auditor", cost_usd=2)]
    rows += [call(model="own", cost_usd=None), call(model="agent", budgeted=False, cost_usd=4)]
    log.write_text("".join([*rows, call("2030-01-01T00:00:00.000Z"), call("never"), "not JSON\n"]))
    found = Journal(log, ZoneInfo("Asia/Taipei")).spending(2, NOW)
    assert {day: spend.usd for day, spend in found.days.items()} == {date(2030, 3, 1): 1, date(2030, 3, 2): 6}
    assert found.total == Spend(usd=7, calls=4, unpriced=1, tokens=40, unbudgeted_usd=4)
    assert (found.roles["auditor"].usd, found.models["m"].usd, found.models["own"].unpriced) == (2, 3, 1)


def test_each_line_counts_once_also_when_half_written_or_rotated(tmp_path):
    log = tmp_path / "events.log"
    journal = Journal(log, UTC)

    def total_with(text):
        log.write_text(text)
        return journal.spending(1, NOW).total.usd

    assert total_with(call() + call()[:30]) == 1
    assert total_with(call() * 2) == 2
    assert total_with(call() + call(cost_usd=9) + call()) == 3  # what was read is not read again
    assert total_with(call(cost_usd=5) * 4) == 20
    assert total_with("") == 0


def test_a_timeline_has_one_tasks_events_in_any_spelling(tmp_path):
    log = tmp_path / "events.log"
    journal = Journal(log, UTC)
    for name, task_id in [("task_created", 1), ("task_created", 2), ("status_changed", 1), ("task_landed", "task-001")]:
        events.append(log, name, task_id=task_id)
        with log.open("a") as file:
            file.write("broken\n")
        journal.timeline(1)
    assert [event["event"] for event in journal.timeline("1")] == ["task_created", "task_landed"]
