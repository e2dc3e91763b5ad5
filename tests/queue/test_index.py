"""The saved index says what the task files say."""

import subprocess
import sys

from tdr.queue import index
from tdr.queue.index import Index


def refreshed(home):
    fresh = Index(home)
    fresh.refresh()
    return fresh


def test_odd_rows_and_a_damaged_index_change_nothing(rig, monkeypatch):
    monkeypatch.setattr(index, "_WORTH_SAVING", 1)
    monkeypatch.setattr(index, "SETTLE_NS", -1)
    rig.task("plain", depends_on=["odd", 7])
    rig.task("huge", task_id=10**30)
    rig.task("odd", status="blocked", blocked_reason="Half a pair: \ud83d")
    first = refreshed(rig.home)
    assert Index(rig.home).rows["plain.json"] == first.rows["plain.json"]
    assert refreshed(rig.home).rows == first.rows
    for damage in (b"", b"[[1]]", b'[["\xff"]]'):
        first._file.write_bytes(damage)
        assert refreshed(rig.home).rows == first.rows


def test_an_idle_tick_loads_neither_the_parser_nor_what_runs_a_task(rig):
    rig.task(status="completed")
    rig.cli("tick")  # the day's upkeep
    script = "import sys; from tdr.cli import main; main(); print(*sys.modules)"
    argv = [sys.executable, "-c", script, "--home", str(rig.home.root), "tick"]
    said, *loaded = subprocess.check_output(argv, text=True).split()
    assert said == "HEARTBEAT_OK"
    assert not {"typer", "rich", "tdr.flow", "tdr.models", "tdr.verify", "tdr.languages", "tdr.landing"} & set(loaded)
