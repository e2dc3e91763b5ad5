"""How throughput grows with 1, 2 and 4 workers, on tasks that mostly wait for the model.

Each warm worker gets one task, and all finish at once, which is the worst case for landing. The time runs from the
start of `tdr tick` to its end, so it includes dispatching, verifying, rebasing and landing. Give a number to change
the wait.
"""

import shutil
import statistics
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import psutil

from tests.support.model_server import ModelServer, Say
from tests.support.repos import make_repo
from tests.support.rig import Rig, feature, files
from tests.support.temporal import Temporal, Workers


def work(rig: Rig, stems: list[str], workers: int, wait: float) -> float:
    rig.server.script("code", lambda request: Say(files(feature(request.task)), delay=wait))
    for stem in stems:
        rig.task(stem)
    started = time.monotonic()
    ran = rig.cli("tick", "--workers", workers)
    seconds = time.monotonic() - started
    assert [rig.landed().count(stem) for stem in stems] == [1] * len(stems), ran.text
    return seconds


def holds(rig: Rig, stems: list[str]) -> list[float]:
    """For each task that was rebased, the seconds from the start of its last job to its landing."""
    started, landed = (
        {event["task_id"]: datetime.fromisoformat(event["timestamp"]) for event in rig.events(name)}
        for name in ("job_started", "task_landed")
    )
    rebased = {event["task_id"] for event in rig.events("task_rebased")}.intersection(stems)
    return [(landed[stem] - started[stem]).total_seconds() for stem in rebased]


def measure(rig: Rig, server: Temporal, workers: Workers, count: int, wait: float) -> tuple[float, list[str]]:
    def used() -> list[float]:
        cpu = [sum(psutil.Process(pid).cpu_times()[:4]) for pid in (None, server.process.pid)]
        return [*cpu, len(workers.workflows("WorkflowType='tdr.call'"))]

    stems, before = [f"timed_{count}_{n}" for n in range(count)], used()
    seconds = work(rig, stems, count, wait)
    coordinator, temporal, calls = ((new - old) / count for old, new in zip(before, used(), strict=True))
    held = f"{statistics.median(times):.1f}" if (times := holds(rig, stems)) else "none"
    return seconds, [held, f"{calls:.0f}", f"{coordinator:.2f}", f"{temporal:.2f}"]


def main() -> None:
    if not shutil.which("temporal"):
        return print("Skipped: there is no `temporal` on PATH.")
    wait = float(sys.argv[1]) if sys.argv[1:] else 80
    print(f"One task for each worker, with one model call of {wait:g} s. Calls and CPU seconds are a task's.\n")
    print("| Workers | Seconds | Of linear | Rebase and land, s | Calls | Coordinator CPU | Server CPU |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as name, ModelServer() as model:
        server = Temporal(folder := Path(name))
        rig, workers, rows = Rig(make_repo(folder / "repo"), model), Workers(server.address, folder), {}
        try:
            rig.settings(cluster=workers.need(4).setting())
            work(rig, [f"warm_{n}" for n in range(4)], 4, wait=2)
            for count in (4, 2, 1):
                rows[count] = measure(rig, server, workers.need(count), count, wait)
        finally:
            workers.close()
            server.kill()
    for count, (seconds, more) in sorted(rows.items()):
        print(f"| {count} | {seconds:.1f} | {rows[1][0] / seconds:.0%} | {' | '.join(more)} |")


if __name__ == "__main__":
    main()
