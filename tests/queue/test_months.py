"""A home after long use: logs, caches and the mirror stay small, ids stay unique, and a wrong clock is got over."""

import asyncio
import json
import os
import subprocess
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from tdr import events
from tdr.queue import daemon, locks, recurring
from tdr.queue.ledger import Ledger
from tdr.queue.pause import Pause
from tdr.queue.records import TaskRecord, read_checkpoint
from tdr.queue.scheduler import Scheduler
from tdr.service import journal
from tdr.settings import Settings
from tdr.workspace import cache
from tests.support import money
from tests.support.repos import git, write
from tests.support.rig import feature, files

DAY = 86400


def age(folder, days):
    then = time.time() - days * DAY
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (then, then), follow_symlinks=False)


def ahead(days):
    return mock.patch("time.time", return_value=time.time() + days * DAY)


@pytest.mark.parametrize("forgotten", [(), ("state/ids.json",), ("logs/events.log",)])
def test_a_deleted_tasks_id_is_not_given_again(rig, forgotten):
    rig.cli("add", "Add a flag")
    for name in ("tasks/task-001.json", *forgotten):
        (rig.home.root / name).unlink()
    assert rig.cli("add", "Add another", "--json").json["task_id"] == "task-002"
    file = rig.task("by-hand", task_id=7)
    rig.cli("cancel", "7")
    file.unlink()
    assert rig.cli("add", "Add a third", "--json").json["task_id"] == "task-008"


def test_no_event_is_lost_or_repeated_as_the_log_rotates(rig, monkeypatch):
    monkeypatch.setattr(events, "ROTATE_BYTES", 2000)
    log, diary = rig.home.events, journal.Journal(rig.home.events)
    events.append(log, "task_landed", task_id=1, n=-1)
    following = journal.follow_log(rig.home, forever=True)
    assert (next(following)["n"], len(journal.unreported(rig.home)), len(diary.timeline(1))) == (-1, 1, 1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: events.append(log, "task_landed", task_id=n % 2, n=n), range(200)))
    events.compress(log)
    assert log.stat().st_size < 2100
    assert len(list(rig.home.logs.glob("events.log.*.gz"))) > 5
    assert sorted(next(following)["n"] for _ in range(200)) == list(range(200))
    assert sorted(event["n"] for event in journal.unreported(rig.home)) == list(range(200))
    assert sorted(event["n"] for event in diary.timeline(1)) == list(range(-1, 200, 2))
    assert len(rig.cli("log", "--json").json) == 201


def test_following_goes_on_after_another_tool_replaced_the_log(rig):
    events.append(rig.home.events, "old")
    following = journal.follow_log(rig.home, forever=True)
    next(following)
    rig.home.events.rename(rig.home.logs / "events.log.1")
    for name in ("first", "second"):
        events.append(rig.home.events, name)
    assert next(following)["event"] == "first"


def test_the_log_is_printed_without_being_held(rig):
    rig.home.events.write_text((json.dumps({"event": "said", "text": "x" * 2000}) + "\n") * 5000)
    rig.cli("log", "--help")
    with mock.patch("builtins.print", lambda *words, **options: None):
        rig.cli("status")
        tracemalloc.start()
        status = rig.cli("log", "--json").status
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert (status, peak < rig.home.events.stat().st_size / 4) == (0, True)


def test_the_cache_loses_only_what_is_old(tmp_path, monkeypatch):
    monkeypatch.setenv("TDR_CACHE", str(tmp_path))
    old = ["runs/a.json", "evidence/a/EVIDENCE.md", "mirrors/a.git/HEAD", "downloads/uv/a", "indexes/a.json"]
    write(tmp_path, dict.fromkeys([*old, "models/m.gguf", "mirrors/b.git/HEAD", "mirrors/b.git/refs/old"], "x"))
    age(tmp_path, 31)
    write(tmp_path, dict.fromkeys(["runs/b.json", "mirrors/b.git/refs/old", "downloads/npm/a"], "x"))
    cache.prune_cache()
    left = {str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*") if file.is_file()}
    assert left == {"models/m.gguf", "mirrors/b.git/HEAD", "mirrors/b.git/refs/old", "runs/b.json", "downloads/npm/a"}
    monkeypatch.setattr(cache, "MOST_DOWNLOAD_BYTES", 0)
    age(tmp_path / "downloads", 1)
    cache.prune_cache()
    assert not list((tmp_path / "downloads").iterdir())


def test_upkeep_drops_old_attempts_and_keeps_evidence_and_unlanded_work(rig, monkeypatch):
    rig.settings(workers=1)
    rig.task()
    rig.task("task-002", title="Add triple(n)", max_iterations=1)
    broken = feature("triple", 3) | {"triple.py": "def times(n):\n    return 0\n"}
    rig.server.script("code", [files(feature("double")), files(broken)])
    rig.cli("tick")
    assert (rig.status(), rig.status("task-002")) == ("completed", "failed")
    attempt = read_checkpoint(rig.home, "task-001", TaskRecord.load(rig.home, "task-001").run_id).head
    rig.task(**rig.read() | {"updated_at": "2020-01-01T00:00:00Z"})
    before = [rig.cli("show", id_).out for id_ in "12"]
    monkeypatch.setattr(events, "ROTATE_BYTES", 1000)
    (rig.home.logs / "cron.log").write_text("HEARTBEAT_OK\n" * 1000)
    age(rig.home.root, 100)

    assert rig.cli("tick").status == 0
    assert [rig.cli("show", id_).out for id_ in "12"] == before
    assert subprocess.run(["git", "-C", rig.home.mirror, "cat-file", "-e", attempt]).returncode == 1
    assert git(rig.home.mirror, "count-objects").startswith("0 objects")
    assert (rig.home.logs / "cron.log").stat().st_size == 0
    assert len(rig.events("task_landed")) == len(list(rig.home.logs.glob("events.log.*.gz"))) == 1


def test_a_pause_that_was_timed_by_a_clock_that_was_ahead_is_over(rig):
    with ahead(3):
        Pause.begin(rig.home, "limited", time.time() + 600, "")
        assert Pause.load(rig.home).holds(rig.home, time.time())
    assert not Pause.load(rig.home).holds(rig.home, time.time())
    undated = vars(Pause.load(rig.home)) | {"began": 0}
    assert not Pause(**undated).holds(rig.home, time.time())
    assert Pause(**undated | {"until": time.time() + 600}).holds(rig.home, time.time())


def test_a_schedule_goes_by_the_corrected_clock(rig):
    rig.task(schedule="0 3 * * *", status="scheduled")
    store = rig.project().store
    with ahead(400):
        [name], due = recurring.spawn(store, store.snapshot(), Settings(), time.time())
        (rig.home.tasks / name).unlink()
    made, due = recurring.spawn(store, store.snapshot(), Settings(), time.time())
    assert (made, due < time.time() + 1.1 * DAY) == ([], True)
    assert len(recurring.spawn(store, store.snapshot(), Settings(), due)[0]) == 1


def test_the_daemon_looks_again_when_the_clock_is_put_back(rig, monkeypatch):
    monkeypatch.setattr(daemon, "_CLOCK_SECONDS", 0.01)
    project = rig.project()
    scheduler, woken = Scheduler(project.store, project), asyncio.Event()

    async def put_back(*, forever):
        with ahead(3):
            await asyncio.sleep(0.05)
            monkeypatch.setattr(scheduler, "wake", woken.set)
        await asyncio.wait_for(woken.wait(), 60)

    monkeypatch.setattr(scheduler, "run", put_back)
    monkeypatch.setattr(daemon, "awatch", mock.Mock(side_effect=OSError))  # so that nothing else wakes it
    asyncio.run(daemon.serve_queue(scheduler, mock.AsyncMock()))
    assert woken.is_set()


def test_spend_and_locks_that_were_dated_ahead_hold_up_no_day(rig):
    ledger, lock = Ledger(rig.home), rig.home.tasks / "task-001.lock.d"
    with ahead(3):
        money.spend(rig.home, 100)
    money.spend(rig.home, 1, "b")
    with ahead(3):
        assert ledger.today(Settings()).calls == 0
    write(lock, {"pid": "1", "timestamp": "2999-01-01T00:00:00Z"})
    assert not locks.is_held(lock)
