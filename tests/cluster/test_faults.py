"""Whatever dies or stalls, each task lands exactly once and no finished step is paid for again."""

import signal
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing

import pytest

from tests.support.model_server import tool
from tests.support.rig import DOUBLE, files, until
from tests.support.temporal import KEY_NAME, Temporal, Workers
from tests.support.waiting import CEILING

LATE = DOUBLE + "\n\n# the late worker's\n"


@pytest.fixture
def reply():
    """Set it to let the model answer the first request for code."""
    event = threading.Event()
    yield event
    event.set()


def stall_at_code(rig, reply, first=LATE):
    """Start a daemon on a full task; give it and the worker's pid once the SPEC and the tests are done."""
    rig.script_full(code=[lambda _: reply.wait(CEILING) and files({"double.py": first}), files({"double.py": DOUBLE})])
    rig.task(flow="full")
    daemon = rig.spawn("daemon")
    until(lambda: rig.server.asked("code") or daemon.poll() is not None, 120)
    assert daemon.poll() is None, daemon.stdout.read()
    return daemon, int(rig.events("job_started")[-1]["worker"].split("@")[0])


def assert_landed_once(rig, code_calls=2):
    until(lambda: rig.status() in ("completed", "blocked", "failed") and rig.events("queue_drained"), 180)
    assert rig.landed() == ["task-001"], rig.read()
    assert rig.accepted("double.py") == DOUBLE.strip()
    assert (len(rig.events("task_landed")), rig.read()["current_iteration"]) == (1, 0)
    assert Counter(request.step for request in rig.server.requests) == Counter(
        spec=1, tests=1, code=code_calls, audit=1
    )


def test_a_frozen_worker_that_returns_late_changes_nothing(cluster, workers, reply):
    rig, thawed = cluster, threading.Event()
    rig.settings(cluster=workers.setting(heartbeat_seconds=4))
    _, pid = stall_at_code(rig, reply)
    rig.server.script("code", lambda _: thawed.wait(CEILING) and files({"double.py": DOUBLE}))
    workers.signal(pid, signal.SIGSTOP)
    try:
        until(lambda: len(rig.server.asked("code")) == 2, 120)
        reply.set()
    finally:
        workers.signal(pid, signal.SIGCONT)
    until(lambda: not workers.log(pid).endswith("started\n"))  # it came back while its successor was at work
    thawed.set()

    assert_landed_once(rig)
    assert len(rig.events("execution_completed")) == 1


def test_a_restarted_coordinator_ends_the_orphan_and_goes_on(cluster, workers, reply):
    rig = cluster
    daemon, pid = stall_at_code(rig, reply)
    stops = workers.log(pid).count("stopped")
    daemon.kill()
    daemon.wait()
    rig.spawn("daemon")

    until(lambda: workers.log(pid).count("stopped") > stops)
    assert_landed_once(rig)
    until(lambda: not workers.workflows(f"TaskQueue='{workers.queue}' and ExecutionStatus='Running'"))


@pytest.mark.parametrize("how", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_another_worker_takes_over_from_one_that_is_killed(cluster, workers, reply, how):
    rig = cluster
    rig.settings(cluster=workers.setting(heartbeat_seconds=4 if how == signal.SIGKILL else 600))
    _, pid = stall_at_code(rig, reply)
    workers.signal(pid, how)

    assert_landed_once(rig)
    assert not rig.events("job_started")[-1]["worker"].startswith(f"{pid}@")
    assert workers.processes[pid].wait(30) == (-how if how == signal.SIGKILL else 130)
    with closing(sqlite3.connect(rig.home.state / "spend.db")) as ledger:  # its hold is spent, and blocks nobody
        assert ledger.execute("select count(*), total(holder), min(usd) > 0 from spend").fetchone() == (5, 0, 1)


@pytest.mark.parametrize(("heartbeat", "outage"), [(120, 0), pytest.param(4, 10, marks=pytest.mark.slow)])
def test_a_job_outlives_a_restart_of_the_server(temporal_installed, rig, reply, tmp_path, heartbeat, outage):
    """An outage shorter than the heartbeat costs nothing. After a longer one the job starts again.

    That costs the step that was under way, unless its result reaches the coordinator before the new start does.
    """
    server = Temporal(tmp_path)
    workers = Workers(server.address, tmp_path)
    try:
        rig.settings(cluster=workers.need(1).setting(heartbeat_seconds=heartbeat))
        _, pid = stall_at_code(rig, reply, first=DOUBLE)
        server.kill()
        reply.set()
        time.sleep(outage)
        workers.signal(pid, signal.SIGSTOP)  # or its heartbeat could reach the server before the overdue timer fires
        server.start()
        until(lambda: not outage or workers.has_timed_out(), 120)
        workers.signal(pid, signal.SIGCONT)
        until(lambda: rig.events("task_landed"), 180)
        names = [event["event"] for event in rig.events()]
        code_was_lost = names[: names.index("execution_completed")].count("job_started") > 1
        assert (names.count("job_started") > 1) == bool(outage)
        assert_landed_once(rig, code_calls=2 if code_was_lost else 1)
    finally:
        workers.close()
        server.kill()


@pytest.mark.slow
def test_a_job_ends_when_its_coordinator_never_comes_back(cluster, workers, reply):
    cluster.settings(cluster=workers.setting(heartbeat_seconds=4))
    daemon, pid = stall_at_code(cluster, reply)
    daemon.kill()
    until(lambda: workers.log(pid).endswith("stopped\n"))
    assert cluster.landed() == []


@pytest.mark.slow
def test_a_large_conversation_goes_on_with_another_worker(cluster, workers, reply):
    rig, page = cluster, "A line of the manual.\n" * 120_000
    rig.settings(cluster=workers.setting(heartbeat_seconds=4))
    rig.models(rig.server.models(style="tools", price={"input": 1, "output": 1}, api_key_env=KEY_NAME))
    write_it = tool("run", command="yes 'A line of the manual.' | head -120000 >> manual.md")
    rig.server.script("code", write_it, tool("read", path="."), lambda _: reply.wait(CEILING) and "Late.", "Done.")
    rig.task(title="Write manual.md", kind="docs")
    rig.spawn("daemon")
    until(lambda: len(rig.server.requests) == 3, 120)
    workers.signal(int(rig.events("job_started")[-1]["worker"].split("@")[0]), signal.SIGKILL)

    until(lambda: rig.status() in ("completed", "blocked", "failed"), 180)
    assert len(page) > 2 * 2**20 and rig.accepted("manual.md") == page.strip(), rig.read()
    assert len(rig.server.requests) == 4 and rig.server.requests[3].messages == rig.server.requests[2].messages
    assert [event["completed"] for event in rig.events("model_called")] == [True, True, False, True]
    assert rig.read()["result"]["cost_usd"] == rig.cli("status", "--json").json["spend"]["today_usd"]
