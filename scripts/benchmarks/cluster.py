"""How throughput grows with 1, 2 and 4 workers, on tasks that mostly wait for the model.

Each size works the same batch, on warm workers that share no mirror, environment or test result. Tasks that start
together finish together, which is the worst case for landing. The time is all of `tdr tick`: dispatching, verifying,
rebasing and landing. Give a number to change the wait.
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

TASKS = 4


def work(rig: Rig, name: str, workers: int, wait: float) -> float:
    """The seconds that a batch takes to land."""
    stems = [f"{name}_{n}" for n in range(TASKS)]
    rig.server.script("code", lambda request: Say(files(feature(request.task)), delay=wait))
    for stem in stems:
        rig.task(stem)
    started = time.monotonic()
    ran = rig.cli("tick", "--workers", workers)
    seconds = time.monotonic() - started
    assert sorted(rig.landed()[-TASKS:]) == stems and len(set(rig.landed())) == len(rig.landed()), ran.text
    return seconds


def holds(rig: Rig, name: str) -> list[float]:
    """For each task of the batch that was rebased, the seconds from the start of its last job to its landing."""
    started, landed = (
        {event["task_id"]: datetime.fromisoformat(event["timestamp"]) for event in rig.events(kind)}
        for kind in ("job_started", "task_landed")
    )
    rebased = {event["task_id"] for event in rig.events("task_rebased") if event["task_id"].startswith(name)}
    return [(landed[stem] - started[stem]).total_seconds() for stem in rebased]


def measure(rig: Rig, server: Temporal, workers: Workers, wait: float) -> tuple[float, list[str]]:
    def used() -> list[float]:
        cpu = [sum(psutil.Process(pid).cpu_times()[:4]) for pid in (None, server.process.pid)]
        return [*cpu, len(workers.workflows("WorkflowType='tdr.call'"))]

    count = len(workers.processes)
    name, before = f"timed{count}", used()
    seconds = work(rig, name, count, wait)
    coordinator, temporal, calls = ((new - old) / TASKS for old, new in zip(before, used(), strict=True))
    held = f"{statistics.median(times):.1f}" if (times := holds(rig, name)) else "none"
    return seconds, [held, f"{calls:.0f}", f"{coordinator:.2f}", f"{temporal:.2f}"]


def main() -> None:
    if not shutil.which("temporal"):
        return print("Skipped: there is no `temporal` on PATH.")
    wait = float(sys.argv[1]) if sys.argv[1:] else 30
    print(f"{TASKS} tasks, each with one model call of {wait:g} s. Calls and CPU seconds are a task's.\n")
    print("| Workers | Seconds | Of linear | Rebase and land, s | Calls | Coordinator CPU | Server CPU |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as name, ModelServer() as model:
        server = Temporal(folder := Path(name))
        rig, workers = Rig(make_repo(folder / "repo"), model), Workers(server.address, folder)
        try:
            rig.settings(cluster=workers.need(4).setting())
            work(rig, "warm", 4, wait=2)
            rows = {count: measure(rig, server, workers.need(count), wait) for count in (4, 2, 1)}
        finally:
            workers.close()
            server.kill()
    for count, (seconds, more) in sorted(rows.items()):
        print(f"| {count} | {seconds:.1f} | {rows[1][0] / count / seconds:.0%} | {' | '.join(more)} |")


if __name__ == "__main__":
    main()
