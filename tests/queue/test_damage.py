"""TDR's own files are damaged or gone: it goes on, keeps what was damaged, and says what was lost."""

import json
import shutil

import pytest

from tdr.errors import OverBudget
from tdr.queue.ledger import Ledger
from tdr.queue.records import TaskRecord, checkpoint_files
from tdr.settings import Settings
from tests.support import money
from tests.support.repos import git
from tests.support.rig import feature, files

slow = pytest.mark.slow


def problems(rig):
    view = rig.cli("status", "--json").json
    assert view["tasks"]
    return "\n".join(problem["message"] for problem in view["problems"])


def kept(rig):
    return [file.read_bytes() for file in rig.home.state.rglob("*") if ".damaged-" in str(file) and file.is_file()]


def steps(rig):
    return [event["step"] for event in rig.events("model_called")]


def asking_for_its_spec(rig):
    rig.settings(spec_approval="always")
    rig.task(flow="full")
    rig.script_full()
    rig.cli("tick")
    assert rig.status() == "blocked"


def asking_for_its_change(rig):
    rig.task(max_iterations=1)
    rig.server.script("code", files(feature("double") | {"conftest.py": "# shared\n"}))
    rig.cli("tick")
    assert rig.cli("show", "1", "--json").json["request"]["kind"] == "protected"


def approve_and_land(rig):
    assert rig.cli("approve", "1").status == 0
    rig.cli("tick")
    assert rig.status() == "completed", rig.read()


LEDGERS = {
    "garbage": lambda data: b"garbage" * 100,
    "cut": lambda data: data[:5000],
    "pages": lambda data: data[:4096] + b"\xff" * len(data[4096:]),
    "empty": lambda data: b"",
    "deleted": lambda data: None,
}


def test_a_lost_ledger_is_counted_again_and_budgets_hold(rig):
    asking_for_its_spec(rig)
    file, spend = rig.home.state / "spend.db", rig.cli("status", "--json").json["spend"]
    run, usd = TaskRecord.load(rig.home, "task-001").run_id, spend["today_usd"]
    assert usd > 0
    for name, harm in LEDGERS.items():
        shutil.rmtree(rig.home.state / "damage", ignore_errors=True)
        damaged = harm(file.read_bytes())
        file.unlink() if damaged is None else file.write_bytes(damaged)
        assert rig.cli("status", "--json").json["spend"] == spend, name
        assert "spend.db" in problems(rig)
        assert damaged is None or damaged in kept(rig)
        with pytest.raises(OverBudget, match="budget_usd"):
            money.hold(rig.home, usd, run, usd * 1.5)


def test_a_call_under_way_when_the_ledger_is_lost_still_counts(rig):
    ledger = Ledger(rig.home)
    first = money.hold(rig.home, 1)
    (rig.home.state / "spend.db").write_text("garbage")
    money.spend(rig.home, 0.25, "b")
    ledger.settle(first, money.paid(2))
    assert ledger.today(Settings()).usd == 2.25


MIRRORS = {
    "empty ref": ("refs/tdr/tip", ""),
    "ref to nothing": ("refs/tdr/followed", "1" * 40 + "\n"),
    "garbage ref": ("refs/tdr/fetched", "\0\0\0"),
    "head": ("HEAD", ""),
    "config": ("config", "[[["),
    "packed refs": ("packed-refs", "garbage"),
}


def test_a_damaged_mirror_is_mended_with_its_work(rig):
    asking_for_its_change(rig)
    diff = rig.cli("show", "1", "--json").json["diff"]
    for name, (path, content) in MIRRORS.items():
        (rig.home.mirror / path).write_text(content)
        assert "mended when" in problems(rig), name
        assert rig.cli("init").status == 0
        assert "mended when" not in problems(rig), name
        assert content.encode() in kept(rig)
        assert rig.cli("show", "1", "--json").json["diff"] == diff
    approve_and_land(rig)
    assert steps(rig) == ["code"]


@pytest.mark.parametrize("gone", [".", pytest.param("objects", marks=slow)])
def test_work_that_was_lost_with_the_mirror_is_named_and_done_again(rig, gone):
    asking_for_its_change(rig)
    shutil.rmtree(rig.home.mirror / gone)
    assert "mirror.git" in problems(rig)
    assert rig.cli("show", "1").status == 0
    rig.server.script("code", files(feature("double")))
    approve_and_land(rig)
    assert "code and tests of task-001" in problems(rig)


@slow
def test_an_approved_spec_outlives_the_mirror(rig):
    asking_for_its_spec(rig)
    shutil.rmtree(rig.home.mirror)
    approve_and_land(rig)
    assert steps(rig).count("spec") == 1
    assert "code and tests" not in problems(rig)


def test_unknown_keys_in_saved_state_cost_nothing(rig):
    asking_for_its_change(rig)
    for file in (rig.home.state / "tasks/task-001").glob("*.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"colour": "red"}))
    assert problems(rig).count("colour") == 2
    approve_and_land(rig)
    assert (steps(rig), len(kept(rig))) == (["code"], 2)


@pytest.mark.parametrize("content", ["{", pytest.param('{"decisions": 3}', marks=slow), pytest.param("", marks=slow)])
def test_a_damaged_record_keeps_its_run_and_asks_again(rig, content):
    asking_for_its_change(rig)
    run = TaskRecord.load(rig.home, "task-001").run_id
    (rig.home.state / "tasks/task-001/run.json").write_text(content)
    assert "approvals are lost" in problems(rig)
    assert rig.cli("retry", "1").status == 0
    rig.cli("tick")
    approve_and_land(rig)
    assert (steps(rig), rig.read()["result"]["run"], kept(rig)) == (["code"], run, [content.encode()])


def test_a_damaged_checkpoint_starts_the_work_again(rig):
    asking_for_its_change(rig)
    [file] = checkpoint_files(rig.home, "task-001")
    file.write_text('{"step": "nowhere"}')
    assert "progress of task-001 is lost" in problems(rig)
    assert rig.cli("show", "1").status == 0
    rig.server.script("code", files(feature("double")))
    approve_and_land(rig)


@pytest.mark.parametrize("content", ["", "[]", '{"last": 3, "base": 3, "reason": "x", "until": "soon"}'])
def test_the_small_files_of_state_stop_nothing(rig, content):
    rig.task(schedule="0 0 1 1 *")
    for name in ("repository.json", "schedules.json", "pause.json", "quiet.json", "ids.json", "reported"):
        (rig.home.state / name).write_text(content)
    assert rig.cli("tick").status == 0
    assert rig.cli("add", "Add a flag", "--json").json["task_id"] == "task-002"
    assert "schedules.json" in problems(rig)
    assert "repository.json" in problems(rig)


def test_a_retry_keeps_the_work_and_the_question(rig):
    asking_for_its_change(rig)
    asked = rig.cli("show", "1", "--json").json
    for first in (["status"], ["cancel", "1"]):
        rig.cli(*first)
        assert rig.cli("retry", "1", "--note", f"after {first[0]}").status == 0
        rig.cli("tick")
        shown = rig.cli("show", "1", "--json").json
        assert (shown["status"], shown["request"], shown["diff"]) == ("blocked", asked["request"], asked["diff"])
    approve_and_land(rig)
    assert steps(rig) == ["code"]
    assert TaskRecord.load(rig.home, "task-001").decisions[0].note == "after status\nafter cancel"
    assert git(rig.repo, "show", "tdr/accepted:conftest.py") == "# shared"


def test_a_retry_after_an_edit_drops_a_needless_question(rig):
    asking_for_its_change(rig)
    (rig.home.tasks / "task-001.json").write_text(json.dumps(rig.read() | {"unprotect": ["conftest.py"]}))
    rig.cli("retry", "1")
    rig.cli("tick")
    assert (rig.status(), steps(rig)) == ("completed", ["code"])
