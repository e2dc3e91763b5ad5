"""Two competing processes work a queue with dependencies while they are killed at random moments."""

import json
import random
import subprocess
import time

import psutil
import pytest

from tests.support.repos import git
from tests.support.rig import until

AGENT = """cat >/dev/null; n=${TDR_TASK_ID#task-}
printf 'def value():\\n    return "%s"\\n' $n > m$n.py
printf 'from m%s import value\\n\\n\\ndef test_m%s():\\n    assert value() == "%s"\\n' $n $n $n > tests/test_m$n.py"""


@pytest.mark.parametrize(("tasks", "kills"), [(8, 5), pytest.param(200, 100, marks=pytest.mark.slow)])
def test_every_task_lands_exactly_once(rig, tmp_path, monkeypatch, tasks, kills):
    chance, stems = random.Random(4), [f"task-{number:03}" for number in range(1, tasks + 1)]
    needs = {stem: chance.sample(stems[:at], min(at, chance.choice([0, 1, 2]))) for at, stem in enumerate(stems)}
    rig.models({"roles": {"executor": {"command": ["sh", "-c", AGENT]}}})
    rig.settings(workers=3)
    for stem in stems:
        rig.task(stem, depends_on=needs[stem])
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))

    def start(command):
        return rig.spawn(command, stdout=subprocess.DEVNULL)

    rivals = {command: start(command) for command in ("daemon", "tick")}
    for kill in range(kills):
        until(lambda: len(rig.events("task_landed")) >= kill * tasks * 0.9 // kills, 180)  # noqa: B023
        time.sleep(chance.uniform(0, 1.5))
        victim = chance.choice([command for command, process in rivals.items() if process.poll() is None])
        rivals[victim].kill()
        rivals[victim].wait()
        rivals = {name: start(name) if process.poll() is not None else process for name, process in rivals.items()}
    rivals["tick"].wait(600)
    rivals["daemon"].terminate()
    rivals["daemon"].wait(60)
    assert start("tick").wait(600) == 0

    landed = rig.landed()
    assert sorted(landed) == stems
    assert all(landed.index(need) < landed.index(stem) for stem in stems for need in needs[stem])
    assert {rig.status(stem) for stem in stems} == {"completed"}
    assert all(isinstance(json.loads(file.read_bytes()), dict) for file in rig.home.root.rglob("*.json"))
    assert all("event" in json.loads(line) for line in rig.home.events.read_bytes().splitlines())
    assert not list(rig.home.tasks.glob("*.lock.d"))
    git(rig.repo, "fsck", "--strict")
    until(lambda: not [p for p in psutil.process_iter(["cmdline", "cwd"]) if str(tmp_path) in str(p.info)], 10)
