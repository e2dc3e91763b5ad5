"""A change that is verified and has not landed survives a kill."""

import pytest
from filelock import FileLock

from tdr.landing.branch import LOCK_FILE
from tdr.queue.records import TaskRecord
from tests.support.repos import commit, git
from tests.support.rig import files, until


def kill_before_landing(rig):
    """Holding the branch's lock keeps the task between its verification and its landing."""
    lock = FileLock(rig.repo / ".git" / LOCK_FILE, thread_local=False)

    def reply(request):
        lock.acquire()
        return files({"page.md": "Notes.\n"})

    rig.server.script("code", reply)
    rig.task(kind="docs")
    tick = rig.spawn("tick")
    until(lambda: rig.server.requests and TaskRecord.load(rig.home, "task-001").verified)
    tick.kill()
    tick.wait()
    lock.release()
    assert (rig.status(), rig.landed()) == ("verifying", [])
    return TaskRecord.load(rig.home, "task-001").verified.change


def test_it_lands_as_it_is_with_no_job_run(rig, monkeypatch):
    change = kill_before_landing(rig)
    monkeypatch.setattr("tdr.queue.task_run.TaskRun._run_job", None)
    rig.cli("tick")
    assert (rig.status(), git(rig.repo, "rev-parse", "tdr/accepted")) == ("completed", change.commit)
    assert (len(rig.server.requests), len(rig.events("verification_completed"))) == (1, 1)
    assert TaskRecord.load(rig.home, "task-001").verified is None


@pytest.mark.slow
@pytest.mark.parametrize("changed", ["base", "settings"])
def test_it_is_verified_again_if_its_ground_has_changed_but_no_model_is_called(rig, changed):
    kill_before_landing(rig)
    if changed == "base":
        commit(rig.repo, {"other.md": "Mine.\n"})
    else:
        rig.settings(protect=["secrets/"])
    rig.cli("tick")
    assert (rig.status(), rig.landed()) == ("completed", ["task-001"])
    assert git(rig.repo, "rev-parse", "tdr/accepted^") == git(rig.repo, "rev-parse", "HEAD")
    assert (len(rig.server.requests), len(rig.events("verification_completed"))) == (1, 2)


@pytest.mark.slow
def test_it_is_verified_again_if_the_mirror_has_lost_its_commit(rig):
    lost = kill_before_landing(rig).commit
    (rig.home.mirror / "objects" / lost[:2] / lost[2:]).unlink()
    ran = rig.cli("tick")
    assert (rig.status(), rig.landed()) == ("completed", ["task-001"]), ran.text
    assert (len(rig.server.requests), len(rig.events("verification_completed"))) == (1, 2)


@pytest.mark.slow
def test_it_does_not_land_once_its_task_is_cancelled_or_asks_for_something_else(rig):
    kill_before_landing(rig)
    rig.cli("cancel", "task-001")
    rig.cli("tick")
    assert (rig.status(), rig.landed()) == ("cancelled", [])
    rig.task(kind="docs", title="Write other.md")
    rig.server.script("code", files({"other.md": "Other notes.\n"}))
    rig.cli("tick")
    assert rig.landed() == ["task-001"]
    assert git(rig.repo, "diff", "--name-only", "HEAD", "tdr/accepted") == "other.md"
