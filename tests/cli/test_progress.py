"""Long work shows progress, also in a pipe."""

import json
import re
import subprocess
import sys

import pytest

from tdr import activities
from tdr.activities import Activity, RunningCommand
from tdr.cli.progress import Pacer
from tests.support.repos import write


def test_work_is_mentioned_soon_and_then_ever_more_seldom():
    busy, waiting = Activity("installing packages", "", commands=1), Activity("checking lint", "")
    pacer, mentioned = Pacer(), []
    for second in range(1, 200):
        busy.since -= 1
        waiting.since -= 1
        mentioned += [(second, activity) for activity in pacer.due([busy, waiting])]
    assert {activity for _, activity in mentioned} == {busy}
    assert mentioned[0][0] <= 3 and 5 <= len(mentioned) <= 8


def test_of_a_commands_output_only_its_percentage_is_shown():
    with activities.for_task("task-007"), activities.doing("running tests"):
        command = RunningCommand()
        with command:
            command.printed(b"password=hunter2 ....   [  7%]\n.... [ 42%]\n..")
            [activity] = activities.under_way()
            assert re.fullmatch(r"task-007: running tests, \d+ s, 42%", str(activity))
            assert activity.commands == 1
        assert (activity.commands, activity.percent) == (0, None)
    assert activities.under_way() == []


@pytest.mark.slow
def test_a_long_suite_shows_progress_in_a_pipe_and_leaves_the_json_alone(repo):
    write(repo, {"tests/test_long.py": "import time\n\n\ndef test_long():\n    assert time.sleep(6) is None\n"})
    command = [sys.executable, "-c", "from tdr.cli import main; main()", "verify", "--tier", "1", "--json"]
    done = subprocess.run(command, cwd=repo, capture_output=True, text=True)
    assert re.search(r"(?m)^\.\.\. running pytest on [0-9a-f]{7}, \d+ s", done.stderr)
    assert json.loads(done.stdout)["verdict"] == "accepted"
