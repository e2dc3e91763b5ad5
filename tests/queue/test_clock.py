from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tdr.errors import InputError
from tdr.queue import clock, recurring
from tdr.settings import Settings

BERLIN = ZoneInfo("Europe/Berlin")


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("cron", "after", "due"),
    [
        ("0 9 * * 1-5", "2026-01-02T10:00+01:00", "2026-01-05T09:00+01:00"),  # Friday to Monday
        ("0 0 13 * 5", "2026-01-03T00:00+01:00", "2026-01-09T00:00+01:00"),  # either day field
        ("30 2 * * *", "2026-03-29T00:00+01:00", "2026-03-29T03:00+02:00"),  # the hour that spring skips
        ("0 0 * * *", "2026-03-29T00:00+01:00", "2026-03-30T00:00+02:00"),
        ("30 2 * * *", "2026-10-25T02:10+01:00", "2026-10-26T02:30+01:00"),  # the hour that autumn repeats
    ],
)
def test_cron_has_its_true_meaning(cron, after, due):
    assert clock.next_due(cron, at(after), BERLIN) == at(due)


def test_working_hours_may_span_midnight():
    settings = Settings.parse({"hours": "22:00-6", "timezone": "Asia/Taipei"})
    times = ("21:59", "22:00", "05:59", "06:00")
    assert [clock.within_hours(settings, at(f"2026-01-01T{time}+08:00")) for time in times] == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("keys", [{"hours": "night"}, {"timezone": "../Mars"}, {"heartbeat": "0 0 31 2 *"}])
def test_a_bad_time_setting_is_named(keys):
    with pytest.raises(InputError, match=f'tdr.json: "{next(iter(keys))}" is wrong'):
        clock.check(Settings.parse(keys), "tdr.json")


def test_nothing_starts_outside_working_hours(rig):
    hour = datetime.now(BERLIN).hour
    rig.settings(hours=f"{(hour + 2) % 24}-{(hour + 3) % 24}", timezone="Europe/Berlin")
    rig.task()
    assert (rig.cli("tick").out, rig.server.requests) == ("HEARTBEAT_OK\n", [])
    assert "working hours" in rig.cli("status").out


def test_missed_runs_collapse_into_one_across_restarts(rig):
    def spawn(now):
        project = rig.project()
        return recurring.spawn(project.store, project.store.snapshot(), project.settings, at(now))[0]

    rig.settings(timezone="UTC")
    rig.task("nightly", schedule="0 3 * * *", created_at="2026-01-01T12:00:00Z", owner="ops")
    assert spawn("2026-01-02T02:59Z") == []
    assert spawn("2026-01-09T12:00Z") == ["nightly@20260102T030000Z.json"]
    assert rig.read("nightly@20260102T030000Z")["owner"] == "ops"
    assert spawn("2026-01-10T03:00Z") == []  # the last one has not run yet
    rig.cli("cancel", "nightly@20260102T030000Z")
    assert spawn("2026-01-10T12:00Z") == []
    assert spawn("2026-01-11T03:00Z") == ["nightly@20260111T030000Z.json"]
