"""Files that are more than plain text, through tasks and `tdr verify`."""

import shutil

import pytest

from tdr.workspace.objects import MAX_FILE_BYTES
from tests.support.model_server import tool
from tests.support.repos import all_objects, commit, git, make_repo, use_git_crypt, use_lfs, write
from tests.support.rig import feature, files

READS_RATE = {
    "rates.py": "def rate():\n    return int(open('rate.dat').read())\n",
    "tests/test_rates.py": "from rates import rate\n\n\ndef test_rate():\n    assert rate() == 7\n",
}


def test_the_executor_and_the_user_are_told_what_stayed_out(rig):
    commit(rig.repo, {".gitignore": "*.dat\n"})
    first = READS_RATE | {"rate.dat": "7\n", "rates.py.orig": "old\n"}
    rig.server.script("code", files(first), files({".gitignore": "*.dat\n!rate.dat\n", "rate.dat": "7\n"}))
    rig.task(title="Add the rate")
    assert rig.cli("run", "1").status == 0
    rule = '"*.dat" in .gitignore, line 1: rate.dat'
    assert rule in rig.server.asked("code")[1].text
    assert "rates.py.orig" in rig.server.asked("code")[1].text
    assert "rates.py.orig" in rig.page("EVIDENCE.md")
    assert rule in " ".join(rig.cli("show", "1").out.split()).replace("\\", "")
    assert "orig" not in git(rig.repo, "ls-tree", "-r", "tdr/accepted")


@pytest.mark.slow
def test_a_task_with_no_verdict_keeps_its_lfs_file_through_a_prune_and_is_mended_by_a_note(rig):
    use_lfs(rig.repo, "*.dat")
    commit(rig.repo, {})
    script = feature("double") | {"table.dat": "1 2 3\n", "two.sh": "echo 2\n"}
    test = "import subprocess\n\n\ndef test_two():\n    assert int(subprocess.check_output(['sh', 'two.sh'])) == 2\n"
    rig.server.script("code", files(script), files({"tests/test_two.py": test}))
    rig.task(max_iterations=1)
    assert "tdr retry task-001 --note" in rig.cli("run", "1").out
    git(rig.repo, "lfs", "prune")
    assert not list(rig.repo.glob(".git/lfs/objects/*/*/*"))

    rig.cli("retry", "1")
    rig.cli("tick")
    assert (rig.status(), len(rig.server.requests)) == ("blocked", 1)
    rig.cli("retry", "1", "--note", "Write a test for the script.")
    ran = rig.cli("tick")
    assert rig.status() == "completed", ran.text
    told = rig.server.asked("code")[1].text
    assert "Write a test for the script." in told and "two.sh" in told
    assert (rig.cli("merge").status, (rig.repo / "table.dat").read_text()) == (0, "1 2 3\n")


@pytest.mark.slow
def test_an_edit_of_a_submodule_stops_a_task_and_is_not_accepted_by_verify(rig, tmp_path, monkeypatch):
    git(rig.repo, "submodule", "add", "--quiet", str(make_repo(tmp_path / "inner", {"a.py": "A = 1\n"})), "lib")
    commit(rig.repo, {})
    edits = feature("double") | {"lib/a.py": "A = 2\n"}
    rig.server.script("code", files(edits))
    rig.task()
    ran = rig.cli("run", "1")
    assert (rig.status(), rig.landed()) == ("blocked", [])
    assert "lib/a.py" in ran.out
    assert "lib is a submodule" in rig.server.asked("code")[1].text
    write(rig.repo, edits)
    monkeypatch.chdir(rig.repo)
    verdict = rig.cli("verify", "--tier", "1", "--json").json
    assert (verdict["verdict"], verdict["protected"]) == ("needs_approval", ["lib"])


@pytest.mark.slow
def test_an_lfs_file_is_read_written_merged_and_pushed(rig, tmp_path, monkeypatch):
    use_lfs(rig.repo, "*.dat")
    commit(rig.repo, READS_RATE | {"rate.dat": "7\n"})
    rig.server.script("code", files(feature("double") | {"table.dat": "1 2 3\n"}))
    rig.task()
    assert rig.cli("run", "1").status == 0
    assert rig.accepted("table.dat").startswith("version https://git-lfs")
    assert rig.cli("merge").status == 0
    assert ((rig.repo / "table.dat").read_text(), git(rig.repo, "status", "--porcelain")) == ("1 2 3\n", "")
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    git(rig.repo, "remote", "add", "origin", (tmp_path / "remote.git").as_uri())
    git(rig.repo, "push", "--quiet", "origin", "main")
    assert "1 2 3\n" in [file.read_text() for file in (tmp_path / "remote.git/lfs/objects").glob("*/*/*")]

    monkeypatch.chdir(rig.repo)
    write(rig.repo, {"rates.py": READS_RATE["rates.py"].replace("int(", "1 + int(")})
    verdict = rig.cli("verify", "--tier", "1", "--json").json
    assert verdict["verdict"] == "rejected"
    assert any("test_rate" in reason["message"] for reason in verdict["reasons"])
    write(rig.repo, READS_RATE | feature("triple", 3))
    shutil.rmtree(rig.repo / ".git/lfs")
    git(rig.repo, "remote", "remove", "origin")
    ran = rig.cli("verify", "--tier", "1")
    assert ran.status == 3
    assert "git lfs fetch" in " ".join(ran.text.split())


@pytest.mark.slow
def test_encrypted_source_is_judged_in_clear_and_lands_encrypted_or_not_at_all(rig):
    use_git_crypt(rig.repo, "*double.py")
    rig.script_full()
    rig.settings(spec_approval="never")
    rig.task(flow="full")
    assert rig.cli("run", "1").status == 0
    assert "return n * 2" in rig.server.asked("audit")[0].text
    for store in (rig.repo, rig.project().home.mirror):
        assert b"n * 2" not in all_objects(store)
        assert b"double(-3)" not in all_objects(store)
    assert rig.cli("merge").status == 0
    assert "n * 2" in (rig.repo / "double.py").read_text()

    rig.server.script("code", files(feature("redouble", 4)))
    git(rig.repo, "rm", "--quiet", "double.py", "tests/test_double.py")
    commit(rig.repo, {})
    git(rig.repo, "crypt", "lock")
    rig.task("task-002")
    assert "git-crypt unlock" in " ".join(rig.cli("run", "2").text.split())
    assert rig.status("task-002") == "blocked"
    assert b"n * 4" not in all_objects(rig.project().home.mirror)


@pytest.mark.slow
def test_verify_refuses_a_committed_file_past_the_limit_before_it_copies_it(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(rig.repo)
    commit(rig.repo, {"dump.bin": bytes(MAX_FILE_BYTES + 1)})
    ran = rig.cli("verify", "--base", "HEAD^")
    assert (ran.status, "dump.bin has 50.0 MB" in ran.text) == (2, True)
    assert [len(all_objects(mirror)) for mirror in tmp_path.glob("cache/tdr/mirrors/*.git")] == [0]


@pytest.mark.slow
def test_tools_keep_the_bytes_of_a_file_that_is_not_utf8(rig):
    commit(rig.repo, {"notes.md": b"caf\xe9\r\nold\r\n"})
    rig.models(rig.server.models(style="tools"))
    rig.server.script(
        "code",
        tool("edit", path="notes.md", old="old", new="thé"),
        tool("write", path="notes.md", content="caf\ufffd\nthé\n"),
        tool("write", path="notes.md", content="caf\ufffd\nnew\n"),
        "Done.",
    )
    rig.task(title="Reword the notes", kind="docs")
    assert rig.cli("run", "1").status == 0
    assert all("notes.md is not UTF-8" in request.last for request in rig.server.asked("code")[1:3])
    assert rig.cli("merge").status == 0
    assert (rig.repo / "notes.md").read_bytes() == b"caf\xe9\r\nnew\r\n"
