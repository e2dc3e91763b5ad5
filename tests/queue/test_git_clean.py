"""A home survives `git clean -xfd`, and git and TDR still see the checkout as it is."""

import json
import shutil
import subprocess

import pytest

from tdr.home import Home, repository_root
from tests.support.repos import git, make_repo, write
from tests.support.rig import cli, feature, files


def queue(*options):
    return {task["task_id"]: task["status"] for task in cli(*options, "status", "--json").json["tasks"]}


def test_a_night_survives_at_its_paths(rig):
    rig.settings(workers=1)
    rig.task()
    rig.server.script("code", files(feature("double")))
    assert rig.cli("tick").status == 0
    before = rig.cli("status", "--json").json
    git(rig.repo, "clean", "-xfd")
    assert (rig.status(), "accepted" in rig.page("EVIDENCE.md")) == ("completed", True)
    assert rig.cli("status", "--json").json == before
    assert before["spend"]["today_usd"] > 0
    git(rig.repo, "add", "-A")
    assert git(rig.repo, "status", "--porcelain") == ""


@pytest.mark.parametrize("command", [["tick"], ["cancel", "1"], ["add", "Add a flag"]], ids=lambda words: words[0])
def test_any_write_protects_a_home_that_was_not(rig, command):
    rig.task(status="deferred")
    assert rig.cli(*command).status == 0
    git(rig.repo, "clean", "-xfd")
    assert rig.read()["title"] == "Add double(n)"


def test_the_marker_is_nobodys_repository(repo, monkeypatch):
    monkeypatch.chdir(repo)
    cli("add", "Add a flag")
    inside = repo / ".tdr/tasks"
    assert (repository_root(inside), Home.find(start=inside).root) == (repo, repo / ".tdr")
    for words in (["rev-parse", "--show-toplevel"], ["clean", "-xfd"]):
        assert subprocess.run(["git", *words], cwd=inside, capture_output=True).returncode
    assert queue() == {"task-001": "pending"}


def test_a_home_in_a_linked_worktree_under_an_odd_name_is_protected(repo, tmp_path):
    git(repo, "worktree", "add", "-q", "-b", "other", str(tmp_path / "other"))
    home = tmp_path / "other/a [b]*\n/.tdr"
    assert cli("--home", home, "add", "Add a flag").status == 0
    git(tmp_path / "other", "clean", "-xfd")
    assert (home / "tasks/task-001.json").exists()
    assert git(tmp_path / "other", "status", "--porcelain") == ""


@pytest.mark.parametrize("place", [".", ".tdr", "ops/queue"])
@pytest.mark.parametrize(
    "tracked", [(), ("config/tdr.json", "tasks/kept.json"), ("state/note", "logs/.keep", "config/models.json")], ids=len
)
def test_a_home_that_git_tracks_or_sees_is_put_back(repo, monkeypatch, place, tracked):
    home = repo / place
    settings = json.dumps({"repo": str(repo), "budget": {"day_usd": 7}})
    kept = json.dumps({"title": "Kept", "status": "deferred"})
    contents = {"config/tdr.json": settings, "config/models.json": "{}", "tasks/kept.json": kept, "state/note": ""}
    write(home, contents | {"logs/kept/EVIDENCE.md": "proof", "logs/.keep": ""})
    for name in tracked:
        git(repo, "add", "-f", str(home / name))
    git(repo, "commit", "-qm", "Track", "--allow-empty")
    monkeypatch.chdir(home)
    cli("trust")
    for text in ("Add a flag", "Add another"):
        assert cli("add", text).status == 0
    (home / "tasks/task-002.json").unlink()
    cli("cancel", "1")

    git(repo, "clean", "-xfd")
    assert git(repo, "status", "--porcelain") == ""
    assert queue() == {"task-001": "cancelled", "kept": "deferred"}
    assert cli("status", "--json").json["spend"]["day_usd"] == 7
    assert (home / "logs/kept/EVIDENCE.md").read_text() == "proof"
    assert [event["event"] for event in cli("log", "--json").json].count("task_created") == 2
    git(repo, "add", "-A")
    assert "spare" not in git(repo, "ls-files")


def test_a_home_that_a_pull_begins_to_track_stays_protected(repo, tmp_path, monkeypatch):
    other = make_repo(tmp_path / "other")
    write(other, {".tdr/config/tdr.json": "{}"})
    git(other, "add", "-A")
    git(other, "commit", "-qm", "Share the settings")
    monkeypatch.chdir(repo)
    cli("add", "Add a flag")
    git(repo, "fetch", "-q", str(other))
    git(repo, "reset", "-q", "--hard", "FETCH_HEAD")
    cli("cancel", "1")
    git(repo, "clean", "-xfd")
    assert queue() == {"task-001": "cancelled"}
    shutil.rmtree(repo / ".tdr")
    assert queue() == {}


def test_a_gitignore_that_takes_folders_back_in_still_lets_git_add(repo, monkeypatch):
    write(repo, {".gitignore": "!*/\n"})
    git(repo, "add", "-A")
    monkeypatch.chdir(repo)
    cli("add", "Add a flag")
    git(repo, "add", "-A")
    git(repo, "clean", "-xfd")
    assert queue() == {"task-001": "pending"}
    git(repo, "add", "-A")
    assert ".tdr" not in git(repo, "ls-files")
