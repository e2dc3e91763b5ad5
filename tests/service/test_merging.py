"""`tdr merge` keeps the user's files, and leaves a green branch green."""

import os
import subprocess

import pytest

from tdr.landing.merged_tests import MergedTests
from tests.landing.test_branch import land
from tests.support.repos import commit, git, write
from tests.support.rig import feature, files

RENAMED = {
    "calc.py": "def plus(a, b):\n    return a + b\n",
    "tests/test_calc.py": "from calc import plus\n\n\ndef test_add():\n    assert plus(2, 3) == 5\n",
}
CALLER = {
    "total.py": "from calc import add\n\n\ndef total(a, b):\n    return add(a, b)\n",
    "tests/test_total.py": "from total import total\n\n\ndef test_total():\n    assert total(1, 2) == 3\n",
}
MODULE_COUNT = "from pathlib import Path\n\n\ndef test_modules():\n    assert len(list(Path().glob('*.py'))) == 1\n"
RED = {"tests/test_red.py": "def test_red():\n    assert 1 == 2\n"}


def state(repo):
    """The refs, the index and every file of the checkout."""
    paths = [path for path in repo.rglob("*") if path.relative_to(repo).parts[0] not in (".git", ".tdr")]
    contents = {path: os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes() for path in paths}
    return git(repo, "show-ref", "--head"), git(repo, "ls-files", "-sv"), contents


def refused(rig, *options, status=1):
    before = state(rig.repo)
    ran = rig.cli("merge", *options)
    assert (ran.status, state(rig.repo)) == (status, before), ran.text
    return ran


def ignore(rig, *patterns):
    write(rig.repo, {".git/info/exclude": "".join(f"{pattern}\n" for pattern in patterns)})


def task_ids(rig):
    return sorted(path.stem for path in rig.home.tasks.glob("*.json"))


@pytest.mark.parametrize(
    ("added", "mine"),
    [(".env", ".env"), ("data", "data/deep/only copy"), ("data/new.txt", "data"), ("設定/a b", "設定/a b")],
)
@pytest.mark.parametrize("branch", ["main", "other"])
def test_an_ignored_file_in_the_way_is_named_and_kept(rig, added, mine, branch):
    land(rig, {added: "theirs\n"})
    git(rig.repo, "switch", "--quiet", "-C", branch)
    commit(rig.repo, {".gitignore": f"/{mine.partition('/')[0]}\n"})
    write(rig.repo, {mine: "mine\n"})
    assert f"  {mine}\n" in refused(rig, "--untested").err
    (rig.repo / mine).unlink()
    assert rig.cli("merge", "--untested").status == 0
    assert (rig.repo / added).read_text() == "theirs\n"


@pytest.mark.parametrize("target", ["nowhere", "tests"])
def test_an_excluded_link_in_a_folders_place_is_kept(rig, target):
    land(rig, {"data/new.txt": "theirs\n"})
    ignore(rig, "data")
    (rig.repo / "data").symlink_to(target)
    assert "  data\n" in refused(rig).err


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged", "--no-skip-worktree"])
@pytest.mark.parametrize("change", ["theirs\n", None])
def test_an_edit_is_kept_though_git_was_told_to_overlook_it(rig, mark, change):
    commit(rig.repo, {"local.cfg": "shared\n"})
    land(rig, {"local.cfg": change})
    git(rig.repo, "update-index", mark, "local.cfg")
    git(rig.repo, "config", "merge.autoStash", "true")
    write(rig.repo, {"local.cfg": "secret\n"})
    assert "  local.cfg\n" in refused(rig).err


def test_a_folder_that_becomes_a_file_may_hold_only_what_is_committed(rig):
    commit(rig.repo, {"notes/a": "a\n", "plan": "p\n"})
    land(rig, {"notes/a": None, "notes": "all\n", "plan": None, "plan/a": "p\n"})
    ignore(rig, "*.key")
    write(rig.repo, {"notes/my.key": "mine\n"})
    assert "  notes/my.key\n" in refused(rig).err
    (rig.repo / "notes/my.key").unlink()
    assert rig.cli("merge", "--untested").status == 0


def test_files_that_are_not_in_the_way_stop_nothing(rig):
    commit(rig.repo, {".gitattributes": "*.txt text eol=crlf\n", "a.txt": "one\r\n"})
    land(rig, {"a.txt": "two\n", "data/new": "theirs\n"})
    ignore(rig, "*.key")
    mine = {"data/my.key": "mine\n", "draft": "mine\n", "calc.py": "unsaved\n"}
    write(rig.repo, mine)
    assert rig.cli("merge", "--untested").status == 0
    assert {path: (rig.repo / path).read_text() for path in mine} == mine
    assert (rig.repo / "a.txt").read_bytes() == b"two\r\n"


def test_a_name_that_differs_by_case_is_in_the_way_only_where_it_is_the_same_file(rig):
    land(rig, {"Secrets": "theirs\n"})
    ignore(rig, "secrets")
    write(rig.repo, {"secrets": "mine\n"})
    same_file = (rig.repo / "Secrets").exists()
    assert rig.cli("merge", "--untested").status == (1 if same_file else 0)
    assert (rig.repo / "secrets").read_text() == "mine\n"


@pytest.mark.parametrize(
    ("operation", "script"),
    [
        ("rebase", "git rebase --exec false HEAD~"),
        ("rebase", "git rebase --apply side"),
        ("git am", "git format-patch -1 --stdout side | git am"),
        ("merge", "git merge --no-commit --strategy=ours side"),
        ("cherry-pick", "git cherry-pick side"),
        ("cherry-pick", "git cherry-pick side~ side; git commit -am Mine"),
        ("revert", "git revert --no-commit HEAD"),
        ("bisect", "git bisect start"),
        ("conflicts", "git merge --squash side"),
    ],
)
def test_nothing_is_merged_in_the_middle_of_another_operation(rig, operation, script):
    land(rig, {"a": "1"})
    git(rig.repo, "switch", "--quiet", "-c", "side")
    commit(rig.repo, {"page": "first\n"})
    commit(rig.repo, {"page": "second\n"})
    git(rig.repo, "switch", "--quiet", "main")
    commit(rig.repo, {"page": "mine\n"})
    git(rig.repo, "config", "user.name", "Test")
    git(rig.repo, "config", "user.email", "test@localhost")
    subprocess.run(script, shell=True, cwd=rig.repo, capture_output=True)
    assert operation in refused(rig).err


def test_a_red_merge_changes_nothing_and_its_repair_is_queued_once(rig):
    land(rig, RENAMED)
    commit(rig.repo, CALLER)
    assert "tdr run task-001" in refused(rig).err
    again = refused(rig, "--json").json
    assert (again["failing"], again["repair"], task_ids(rig)) == (["tests/test_total.py"], "task-001", ["task-001"])

    rig.server.script("code", files({"total.py": CALLER["total.py"].replace("add", "plus")}))
    ran = rig.cli("tick")
    assert rig.status() == "completed", ran.text
    assert "cannot import name 'add'" in rig.server.asked("code")[0].text
    assert rig.cli("merge").status == 0
    assert "plus" in (rig.repo / "total.py").read_text()


@pytest.mark.slow
def test_a_merge_that_breaks_only_a_further_step_of_the_test_command_is_refused_and_repaired(rig):
    commit(rig.repo, {"Makefile": "test:\n\tpytest\n\tpython index.py\n", "index.py": "", "INDEX.txt": ""})
    land(rig, feature("double"))
    listed = "import os\n\nassert not os.path.exists('double.py') or 'double' in open('INDEX.txt').read()\n"
    commit(rig.repo, {"index.py": listed})
    assert refused(rig, "--json").json["failing"] == ["own_command"]

    rig.server.script("code", files({"INDEX.txt": "double\n"}))
    assert rig.cli("run", "1").status == 0
    assert "python index.py" in rig.server.asked("code")[0].text
    assert rig.cli("merge").status == 0


@pytest.mark.slow
def test_a_merge_is_blamed_for_its_own_type_errors_and_not_for_the_users(rig):
    commit(rig.repo, {"mypy.ini": "[mypy]\n", "rate.py": "RATE = 2\n"})
    land(rig, {"price.py": "from rate import RATE\n\nPRICE: int = RATE\n"})
    commit(rig.repo, {"rate.py": "RATE = 2.5\n"})
    assert "price.py:3: mypy" in refused(rig).err
    commit(rig.repo, {"rate.py": "RATE = 2\nNAME: str = 1\n"})
    assert (rig.cli("merge").status, rig.status()) == (0, "cancelled")


@pytest.mark.slow
def test_with_no_tests_a_page_merges_and_source_does_not(rig):
    commit(rig.repo, {"tests/test_calc.py": None})
    land(rig, {"notes.md": "Notes.\n"})
    commit(rig.repo, {"b": "2"})
    assert rig.cli("merge").status == 0
    land(rig, {"rate.py": "RATE = 2\n"})
    commit(rig.repo, {"b": "3"})
    assert "rate.py" in refused(rig, status=3).err


def test_work_that_was_verified_on_the_users_commit_is_not_tested_again(rig):
    rig.server.script("code", files(feature("double")))
    rig.task()
    assert rig.cli("run", "1").status == 0
    rig.settings(test="false")
    assert rig.cli("merge", "--json").json["merged"] == 1


@pytest.mark.slow
def test_a_break_that_a_later_task_was_excused_still_stops_the_merge(rig):
    land(rig, feature("double"))
    commit(rig.repo, {"tests/test_modules.py": MODULE_COUNT})
    rig.server.script("code", files({"notes.md": "Notes.\n"}))
    rig.task(kind="docs")
    assert rig.cli("run", "1").status == 0
    assert refused(rig, "--json").json["failing"] == ["tests/test_modules.py::test_modules"]

    commit(rig.repo, {"tests/test_modules.py": None})
    assert (rig.cli("merge").status, rig.status("task-002")) == (0, "cancelled")


def test_a_test_that_was_red_already_is_named_and_not_blamed(rig):
    land(rig, feature("double"))
    commit(rig.repo, RED)
    ran = rig.cli("merge")
    assert (ran.status, "test_red" in ran.err, task_ids(rig)) == (0, True, [])
    assert git(rig.repo, "rev-parse", "main") == git(rig.repo, "rev-parse", "tdr/accepted")


@pytest.mark.slow
def test_a_flaky_test_is_run_again(rig, tmp_path):
    rig.settings(sandbox="none")  # so that the test can remember its first run
    mark = f"Path({str(tmp_path / 'ran')!r})"
    flaky = f"from pathlib import Path\n\n\ndef test_flaky():\n    again = {mark}.exists()\n"
    land(rig, feature("double"))
    commit(rig.repo, {"tests/test_flaky.py": f"{flaky}    {mark}.touch()\n    assert again\n"})
    ran = rig.cli("merge")
    assert (ran.status, "passed when run again" in ran.err, task_ids(rig)) == (0, True, []), ran.text


@pytest.mark.slow
def test_a_test_that_fails_only_after_another_is_no_flake(rig):
    land(rig, {"tests/test_a.py": "import calc\n\n\ndef test_a():\n    calc.used = True\n"})
    commit(rig.repo, {"tests/test_b.py": "import calc\n\n\ndef test_b():\n    assert not hasattr(calc, 'used')\n"})
    assert refused(rig, "--json").json["failing"] == ["tests/test_b.py::test_b"]


@pytest.mark.parametrize("settings", [{"test": "false"}, pytest.param({"setup": "false"}, marks=pytest.mark.slow)])
def test_a_suite_that_cannot_be_run_merges_only_when_asked(rig, settings):
    land(rig, {"a": "1"})
    commit(rig.repo, {"b": "2"})
    rig.settings(**settings)
    assert "tdr merge --untested" in refused(rig, status=3).err
    assert (rig.cli("merge", "--untested").status, task_ids(rig), (rig.repo / "a").exists()) == (0, [], True)


@pytest.mark.slow
def test_on_another_branch_it_is_that_branchs_merge_that_is_tested(rig):
    land(rig, RENAMED)
    git(rig.repo, "switch", "--quiet", "-c", "other")
    commit(rig.repo, CALLER)
    assert ("tests/test_total.py" in refused(rig).err, task_ids(rig)) == (True, [])
    commit(rig.repo, dict.fromkeys(CALLER) | feature("double"))
    assert rig.cli("merge").status == 0
    assert git(rig.repo, "log", "-1", "--format=%s") == "Merge branch 'tdr/accepted'"


@pytest.mark.slow
def test_a_commit_that_arrives_during_the_tests_is_tested_too(rig, monkeypatch):
    judge, late = MergedTests.judge, [CALLER]

    async def interrupted(*args):
        result = await judge(*args)
        if late:
            commit(rig.repo, late.pop())
        return result

    monkeypatch.setattr(MergedTests, "judge", interrupted)
    land(rig, RENAMED)
    commit(rig.repo, {"b": "2"})
    assert rig.cli("merge", "--json").json["failing"] == ["tests/test_total.py"]
    assert "add" in (rig.repo / "calc.py").read_text()


def test_a_merge_that_a_hook_refuses_changes_nothing(rig):
    land(rig, {"a": "1"})
    commit(rig.repo, {"b": "2"})
    git(rig.repo, "switch", "--quiet", "-c", "other")
    commit(rig.repo, {"c": "3"})
    write(rig.repo, {".git/hooks/pre-merge-commit": "#!/bin/sh\necho Not today; exit 1\n", "calc.py": "unsaved\n"})
    (rig.repo / ".git/hooks/pre-merge-commit").chmod(0o755)
    assert "Not today" in refused(rig, "--untested").err


@pytest.mark.slow
def test_a_merge_is_blamed_for_the_smoke_check_and_own_layers_that_it_breaks(rig):
    land(rig, feature("double"))
    commit(rig.repo, {"NO-DOUBLES": ""})
    apart = "! test -e NO-DOUBLES -a -e double.py"
    rig.settings(smoke=apart, layers={"apart": apart, "red already": "false"})
    assert refused(rig, "--json").json["failing"] == ["smoke", "apart"]
    commit(rig.repo, {"NO-DOUBLES": None, "other.txt": ""})
    assert rig.cli("merge").status == 0
