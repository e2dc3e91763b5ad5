"""The queue's speed, each figure beside its baseline in the same run. Name parts to run only those.

Tasks are real: a scripted model answers over loopback, and each change is verified in the sandbox and landed.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil

from scripts.benchmarks.peers import install
from tdr.service import running
from tests.support.model_server import ModelServer, Say
from tests.support.repos import commit, make_repo
from tests.support.rig import Rig, feature, files, until

TDR = str(Path(sys.executable).with_name("tdr"))
READ_ALL = "import json, os, sys\nfor entry in os.scandir(sys.argv[1]):\n    json.loads(open(entry, 'rb').read())"
HUEY = """import sys, time
from huey import SqliteHuey
huey = SqliteHuey(filename="huey.db")
@huey.task()
def started():
    return time.time()
def measure():
    for _ in range(30):
        sent = time.time()
        print(started().get(blocking=True, timeout=60, max_delay=0.05) - sent)
"""


@contextmanager
def queue(count: int = 0, delay: float = 0, **fields: object) -> Iterator[Rig]:
    """A home with `count` task files of 3 KB, whose model writes one new module and its test for each task."""
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        rig = Rig(make_repo(Path(folder, "repo")), server)
        server.script("code", lambda request: Say(files(feature(request.task)), delay=delay))
        for number in range(1, count + 1):
            task = {"task_id": number, "title": "Task", "description": "x" * 2900, "status": "completed"} | fields
            (rig.home.tasks / f"task-{number:03}.json").write_text(json.dumps(task))
        try:
            yield rig
        finally:
            rig.close()


def process(*argv: object) -> tuple[float, float]:
    """Seconds and peak megabytes. A small launcher starts it, as a child's peak begins at its parent's size."""
    launcher = (
        "import os, sys, time\nstart = time.perf_counter()\n"
        "_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)\n"
        "assert not status\nprint(time.perf_counter() - start, used.ru_maxrss / 1024)"
    )
    done = subprocess.run([sys.executable, "-c", launcher, *map(str, argv)], capture_output=True, check=True)
    seconds, megabytes = done.stdout.splitlines()[-1].split()
    return float(seconds), float(megabytes)


def idle() -> Iterator[str]:
    times = {}
    waiting = {"status": "queued", "depends_on": ["held"]}
    for count, fields in ((10_000, {}), (10_000, waiting), (100_000, {})):
        with queue(count, **fields) as rig:
            rig.task("held", status="deferred")
            tick, bare = (TDR, "--home", rig.home.root, "tick"), (sys.executable, "-c", READ_ALL, rig.home.tasks)
            first, peak = process(*tick)
            rounds = [(process(*tick), process(*bare)) for _ in range(7)]
        ours, theirs = (median(run[side][0] for run in rounds) for side in (0, 1))
        times.setdefault(count, ours)
        growth = f"{ours / times[10_000]:.1f}x the time of 10,000, " * (count > 10_000)
        size = f"{growth}{rounds[-1][0][1]:.0f} MB; the first tick, which reads all, {first:.0f} s and {peak:.0f} MB"
        name = f"idle tick, {count:,} files{', all waiting' * bool(fields)}"
        yield f"{name} | {ours:.2f} s ({size}) | {theirs:.2f} s | {ours / theirs:.2f}"


def wake() -> Iterator[str]:
    with queue(10_000) as rig:
        rig.server.script("code", "BLOCKED: only the start is measured")
        daemon = psutil.Process(rig.spawn("daemon", stdout=subprocess.DEVNULL).pid)
        until(lambda: rig.events("heartbeat_completed"), 120)
        time.sleep(2)
        before = sum(daemon.cpu_times()[:2])
        time.sleep(30)
        share = (sum(daemon.cpu_times()[:2]) - before) / 30
        waits = []
        for number in range(30):
            file = rig.task(f"new{number}", status="pending")
            dropped = time.perf_counter()
            while b'"pending"' in file.read_bytes():
                time.sleep(0.001)
            waits.append(time.perf_counter() - dropped)
            until(lambda: b'"blocked"' in file.read_bytes())  # noqa: B023
            time.sleep(0.3)
    ours, theirs = median(waits), huey()
    yield f"a dropped file's first status change, 10,000 present | {ours * 1000:.0f} ms | huey {theirs * 1000:.0f} ms | {ours / theirs:.2f}"  # noqa: E501
    yield f"idle daemon, 10,000 files | {share:.2%} of a core | |"


def huey() -> float:
    """Its median from enqueue to start, on its defaults, when each task follows the last at once (its best case)."""
    python = install("huey", "huey") / "bin/python"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "jobs.py").write_text(HUEY)
        place = {"cwd": folder, "env": os.environ | {"PYTHONPATH": folder}}
        consumer = subprocess.Popen([python, "-m", "huey.bin.huey_consumer", "jobs.huey", "-q"], **place)
        try:
            waits = subprocess.check_output([python, "-c", "import jobs; jobs.measure()"], **place)
        finally:
            consumer.kill()
            consumer.wait()
    return median(map(float, waits.split()))


def drain(rig: Rig, names: list[str], workers: int, **fields: object) -> float:
    for name in names:
        rig.task(name, **fields)
    start = time.perf_counter()
    asyncio.run(running.tick(rig.project(), workers, lambda stop: None))
    seconds = time.perf_counter() - start
    assert all(rig.status(name) == "completed" for name in names)
    return seconds


def overhead() -> Iterator[str]:
    names, salt = [f"m{number}" for number in range(20)], {"salt.txt": str(time.time())}  # so that no run is cached
    with queue() as rig:
        commit(rig.repo, salt)
        drain(rig, ["warm"], 1)
        ours = drain(rig, names, 1)
        repo, start = make_repo(rig.repo.with_name("bare")), time.perf_counter()
        plain = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}  # TDR's own plugins would slow the baseline
        for name in names:
            commit(repo, feature(name))
            subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=repo, env=plain, check=True, capture_output=True)
        theirs = time.perf_counter() - start
    yield f"20 simplified tasks, one worker | {ours:.1f} s | write, pytest, commit {theirs:.1f} s | {ours / theirs:.2f}"


def workers() -> Iterator[str]:
    times = []
    for count in (8, 1):
        with queue(delay=10) as rig:
            commit(rig.repo, {"salt.txt": str(time.time())})
            asyncio.run(rig.project().warm_up())
            times.append(drain(rig, [f"m{number}" for number in range(16)], count))
    yield f"16 tasks whose model takes 10 s, 8 workers | {times[0]:.0f} s | 1 worker {times[1]:.0f} s | {times[1] / times[0]:.1f}x faster"  # noqa: E501


def memory() -> Iterator[str]:
    with queue() as rig:
        commit(rig.repo, {"calc.py": None, "tests/test_calc.py": None})
        rig.settings(workers=1)
        rig.server.script("code", lambda request: files({"notes.md": f"{request.task}\n"}))
        daemon, sizes = psutil.Process(rig.spawn("daemon", stdout=subprocess.DEVNULL).pid), []
        for batch in range(10):
            last = [rig.task(f"n{batch}{number:02}", kind="docs") for number in range(100)][-1]
            until(lambda: b'"completed"' in last.read_bytes(), 600)  # noqa: B023
            sizes.append(daemon.memory_info().rss / 2**20)
        assert len(rig.landed()) == 1000
    yield f"the daemon's memory after 1,000 docs tasks | {sizes[-1]:.0f} MB | after 100, {sizes[0]:.0f} MB | {sizes[-1] / sizes[0]:.2f}"  # noqa: E501


def main() -> None:
    print("| Measure | TDR | Baseline | Ratio |\n| --- | --- | --- | --- |")
    for part in (idle, wake, overhead, workers, memory):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            for row in part():
                print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
