"""Following the user's branch."""

import asyncio

import pytest

from tdr.errors import EnvironmentFault
from tdr.home import Home
from tdr.service.working_home import WorkingHome
from tests.support.repos import commit, git
from tests.support.rig import files


async def landing(project, files, message="Task\n\nTDR-Task: t\n"):
    branch = await project.branch()
    async with branch.lock():
        tip = await branch.follow_base()
        await asyncio.sleep(0.05)
        await branch.advance(await branch.mirror.amend(tip, files, message))


def land(rig, files):
    asyncio.run(landing(rig.project(), files))


def second_home(rig, folder, **settings):
    git(rig.repo, "worktree", "add", "--quiet", "-b", "other", folder)
    project = WorkingHome(Home(folder / ".tdr"))
    project.home.create()
    project.set(**settings)
    return project


def test_new_commits_are_taken_in_from_the_branch_that_the_home_was_made_on(rig):
    land(rig, {"a": "1"})
    commit(rig.repo, {"mine": "2"})
    git(rig.repo, "switch", "--quiet", "-c", "experiment")
    commit(rig.repo, {"experiment": "3"})
    land(rig, {"b": "4"})
    assert git(rig.repo, "ls-tree", "--name-only", "tdr/accepted").split() == ["a", "b", "calc.py", "mine", "tests"]


def test_a_squash_merge_is_recognised_though_both_sides_went_on(rig):
    land(rig, {"a": "1\n", "b": "1\n"})
    git(rig.repo, "merge", "--squash", "tdr/accepted")
    land(rig, {"a": "2\n"})
    commit(rig.repo, {}, "Squashed")
    commit(rig.repo, {"b": "mine\n"})
    land(rig, {"c": "3\n"})
    assert [rig.accepted(path) for path in "abc"] == ["2", "mine", "3"]


def test_what_the_user_amended_away_does_not_come_back(rig):
    regretted = commit(rig.repo, {"notes": "a regret\n"})
    land(rig, {"a": "1"})
    (rig.repo / "notes").write_text("better\n")
    git(rig.repo, "commit", "--quiet", "--amend", "--all", "--no-edit")
    assert rig.cli("merge").status == 0
    assert regretted not in git(rig.repo, "rev-list", "main")
    assert [(rig.repo / path).read_text() for path in ("notes", "a")] == ["better\n", "1"]


def test_a_title_closes_no_issue_when_its_commit_is_written_again(rig):
    commit(rig.repo, {"notes": "a regret\n"})
    asyncio.run(landing(rig.project(), {"a": "1"}, "Tidy, fixes #3\n\nCloses #4\n\nTDR-Task: t\nTDR-Run: r\n"))
    git(rig.repo, "commit", "--quiet", "--amend", "--message", "Reworded")
    assert rig.cli("merge").status == 0
    assert git(rig.repo, "log", "-1", "--format=%B").startswith("Tidy, fixes ref. #3\n\nCloses #4\n")


def test_a_conflict_with_the_base_pauses_the_queue_and_names_the_way_out(rig):
    land(rig, {"page.md": "theirs\n"})
    commit(rig.repo, {"page.md": "mine\n"})
    rig.task()
    ran = rig.cli("tick")
    assert (ran.status, rig.status(), rig.server.requests) == (0, "pending", [])
    assert all(words in rig.cli("status").out for words in ("paused", "page.md", "git merge tdr/accepted"))
    assert rig.cli("merge").status != 0
    assert git(rig.repo, "status", "--porcelain") == ""
    git(rig.repo, "merge", "--strategy-option=ours", "--no-edit", "tdr/accepted")
    rig.server.script("code", "BLOCKED: reached")
    rig.cli("tick")
    assert rig.status() == "blocked"


def test_the_branch_is_not_moved_under_a_checkout_of_it(rig):
    land(rig, {"a": "1"})
    git(rig.repo, "switch", "--quiet", "tdr/accepted")
    with pytest.raises(EnvironmentFault, match="checked out"):
        land(rig, {"b": "2"})


def test_two_homes_that_follow_one_base_land_in_turn(rig, tmp_path):
    async def both(other):
        await asyncio.gather(*(landing(project, {name: ""}) for project, name in ((rig.project(), "a"), (other, "b"))))

    asyncio.run(both(second_home(rig, tmp_path / "other", base="main")))
    assert git(rig.repo, "diff", "--name-only", "main", "tdr/accepted").split() == ["a", "b"]


def test_a_home_that_follows_another_base_is_kept_off_unmerged_work(rig, tmp_path):
    other = second_home(rig, tmp_path / "other")
    commit(tmp_path / "other", {"experiment": "1"})
    land(rig, {"a": "1"})
    with pytest.raises(EnvironmentFault, match=f"{rig.home.root} built on main, and this home follows other"):
        asyncio.run(landing(other, {"b": "2"}))
    assert git(rig.repo, "diff", "--name-only", "main", "tdr/accepted") == "a"

    rig.settings(base="other")  # one home may change its own mind
    land(rig, {"c": "3"})
    asyncio.run(landing(other, {"b": "2"}))
    assert git(rig.repo, "diff", "--name-only", "other", "tdr/accepted").split() == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["tdr", "tdr/accepted/old"])
def test_a_branch_whose_name_is_in_the_way_is_named_before_a_model_is_paid(rig, name):
    git(rig.repo, "branch", name)
    rig.task()
    ran = rig.cli("run", "1")
    assert (ran.status, rig.status(), rig.server.requests) == (3, "pending", [])
    git(rig.repo, *ran.err.rpartition("Rename that: git ")[2].split())
    land(rig, {"a": "1"})


def test_a_title_cannot_pass_for_a_trailer(rig):
    rig.server.script("code", files({"notes.md": "Notes.\n"}))
    rig.task(title="TDR-Run: 0123abcd", kind="docs")
    assert rig.cli("run", "1").status == 0
    assert rig.cli("revert", "1").status == 0

    async def landed(run):
        return await (await rig.project().branch()).landed(run)

    assert asyncio.run(landed("0123abcd")) is None
    assert git(rig.repo, "diff", "main", "tdr/accepted") == ""
