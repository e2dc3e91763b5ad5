"""Following the user's branch."""

import asyncio

import pytest

from tdr.errors import EnvironmentFault
from tests.support.repos import commit, git


def land(rig, files):
    async def main():
        branch = await rig.project().branch()
        async with branch.landing():
            tip = await branch.tip(landing=True)
            await branch.advance(await branch.mirror.amend(tip, files, "Task\n\nTDR-Task: t\n"))

    asyncio.run(main())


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
