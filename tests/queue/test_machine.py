"""Faults of the machine: a child that is killed, and a disk that is full. Neither is held against the work."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress

import psutil
import pytest

from tdr.queue import shared_faults
from tdr.queue.records import TaskRecord
from tdr.sandbox import disk, kills
from tests.support.model_server import tool
from tests.support.repos import git, write
from tests.support.rig import DOUBLE, DOUBLE_TEST, feature, files
from tests.support.waiting import until

WAITS = "import subprocess\n\n\ndef test_waits():\n    assert subprocess.run(['sleep', '612.3']).returncode < 0\n"


def git_that_is_killed(monkeypatch, tmp_path, action, before="", times=1):
    """Put a git on PATH that dies at `action` that often, after the shell text `before`."""
    deaths, real = tmp_path / "deaths", shutil.which("git")
    script = f"""#!/bin/sh
real={real}
case " $* " in *" {action} "*)
    if [ "$(cat {deaths})" -lt {times} ]; then echo $(($(cat {deaths}) + 1)) >{deaths}; {before or ":"}; kill -9 $$; fi
esac
exec $real "$@"
"""
    write(tmp_path, {"shims/git": script, "deaths": "0"})
    (tmp_path / "shims/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/shims:{os.environ['PATH']}")
    return lambda: int(deaths.read_text())


@contextmanager
def killing_once(victim):
    """When a child of this process first sleeps 612.3 s, kill what `victim` picks from it. Wake the later ones."""
    done, killed = threading.Event(), []

    def look():
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if child.cmdline() == ["sleep", "612.3"]:
                    if not killed:
                        victim(child).kill()
                        killed.append(child)
                    child.send_signal(signal.SIGPIPE)  # which shells do not remark on
        return done.is_set()

    thread = threading.Thread(target=until, args=(look,))
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert killed


def sandbox_of(process):
    return next(parent for parent in process.parents() if parent.ppid() == os.getpid())


def landed_at_the_first_attempt(rig):
    return (rig.status(), rig.landed(), rig.events("attempt_rejected")) == ("completed", ["task-001"], [])


@pytest.mark.parametrize(
    ("action", "before"),
    [
        ("update-index", ': >"$GIT_INDEX_FILE.lock"'),
        ("update-ref", 'mkdir -p "$2/.git/refs/heads/tdr"; : >"$2/.git/refs/heads/tdr/accepted.lock"'),
        ("update-ref", '$real "$@"'),
    ],
)
def test_a_killed_git_is_run_again_past_its_own_lock(rig, monkeypatch, tmp_path, action, before):
    deaths = git_that_is_killed(monkeypatch, tmp_path, action, before)
    rig.server.script("code", files({"a.md": "Notes.\n"}))
    rig.task(kind="docs")
    rig.cli("tick")
    assert landed_at_the_first_attempt(rig)
    assert (deaths(), len(rig.server.requests)) == (1, 1)


def test_a_lock_that_was_there_before_the_kill_stays(rig, monkeypatch, tmp_path):
    write(rig.repo, {".git/refs/heads/tdr/accepted.lock": ""})
    git_that_is_killed(monkeypatch, tmp_path, "update-ref")
    rig.server.script("code", files({"a.md": "Notes.\n"}))
    rig.task(kind="docs")
    assert "could not be moved" in rig.cli("tick").out
    assert (rig.repo / ".git/refs/heads/tdr/accepted.lock").exists()


def test_a_git_that_is_always_killed_pauses_the_queue_but_not_for_ever(rig, monkeypatch, tmp_path):
    deaths = git_that_is_killed(monkeypatch, tmp_path, "read-tree", times=1000)
    rig.server.script("code", files({"a.md": "Notes.\n"}))
    rig.task(kind="docs")
    assert "git read-tree was killed" in rig.cli("tick").out
    assert (rig.status(), deaths()) == ("pending", kills.TRIES**2)
    record = TaskRecord.load(rig.home, "task-001")
    record.queue_pauses = shared_faults.MAX_QUEUE_PAUSES
    record.save(rig.home, "task-001")
    rig.cli("tick")
    assert "short of memory" in rig.read()["blocked_reason"]


@pytest.mark.parametrize("victim", [psutil.Process.parent, pytest.param(sandbox_of, marks=pytest.mark.slow)])
def test_a_killed_test_run_spends_no_attempt(rig, victim):
    rig.server.script("code", files(feature("double") | {"tests/test_waits.py": WAITS}))
    rig.task()
    with killing_once(victim):
        rig.cli("tick")
    assert landed_at_the_first_attempt(rig)
    assert len(rig.server.requests) == 1


@pytest.mark.slow
def test_a_killed_run_of_the_reviewers_tests_does_not_pay_for_them_again(rig):
    rig.script_full(tests=files({"tests/test_double.py": DOUBLE_TEST, "tests/test_waits.py": WAITS}))
    rig.task(flow="full")
    with killing_once(psutil.Process.parent):
        rig.cli("tick")
    assert landed_at_the_first_attempt(rig)
    assert [request.step for request in rig.server.requests] == ["spec", "tests", "code", "audit"]


@pytest.mark.slow
def test_verify_outlives_a_killed_test_run(rig, monkeypatch):
    write(rig.repo, feature("double") | {"tests/test_waits.py": WAITS})
    monkeypatch.chdir(rig.repo)
    with killing_once(psutil.Process.parent):
        assert rig.cli("verify", "--tier", "1", "--json").json["verdict"] == "accepted"


def test_a_killed_agent_goes_on_and_its_half_done_work_is_not_judged(rig):
    script = "cat >/dev/null; if [ -e a.md ]; then echo rest >>a.md; else echo half >a.md; sleep 612.3; :; fi"
    rig.models({"roles": {"executor": {"command": ["sh", "-c", script]}}})
    rig.task(kind="docs")
    with killing_once(psutil.Process.parent):
        rig.cli("tick")
    assert landed_at_the_first_attempt(rig)
    assert rig.accepted("a.md") == "half\nrest"


def test_a_models_killed_command_runs_again_within_the_conversation(rig):
    rig.models(rig.server.models(style="tools"))
    rig.server.script("code", tool("run", command="sleep 612.3; echo notes >a.md"), "Done.")
    rig.task(kind="docs")
    with killing_once(sandbox_of):
        rig.cli("tick")
    assert landed_at_the_first_attempt(rig)
    assert rig.server.requests[-1].last == "[killed part-way, and run again]\n[exit 0]"


def test_code_that_kills_itself_in_every_fresh_tree_is_rejected(rig):
    suicide = "import os\n\nif not os.path.exists('once'):\n    os.mkdir('once')\n    os.kill(os.getpid(), 9)\n\n\n"
    rig.server.script("code", files({"double.py": suicide + DOUBLE, "tests/test_double.py": DOUBLE_TEST}))
    rig.task(max_iterations=1)
    rig.cli("tick")
    assert (rig.status(), rig.read()["current_iteration"]) == ("failed", 1)
    assert "status 137" in rig.read()["result"]["reason"]


def test_a_disk_that_fills_during_a_test_run_spends_no_attempt_and_keeps_the_work(rig, tmp_path, monkeypatch):
    def free_bytes(_):
        return 0 if any(scratch.glob("*/tree/filler")) else 1 << 40

    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    fills = "def test_fills():\n    with open('filler', 'w') as file:\n        assert file.write('x') == 1\n"
    rig.server.script("code", files(feature("double") | {"tests/test_fills.py": fills}))
    rig.task()
    with monkeypatch.context() as small:
        small.setattr(disk, "free_bytes", free_bytes)
        assert "is full" in rig.cli("tick").out
    assert (rig.status(), rig.events("verification_completed")) == ("pending", [])
    rig.cli("tick")
    assert landed_at_the_first_attempt(rig)
    assert len(rig.server.requests) == 1


def test_a_test_that_only_speaks_of_a_full_disk_is_a_plain_failure(rig):
    fails = "def test_fails():\n    raise OSError(28, 'No space left on device')\n"
    rig.server.script("code", files(feature("double") | {"tests/test_fails.py": fails}))
    rig.task(max_iterations=1)
    rig.cli("tick")
    assert rig.status() == "failed"


@pytest.mark.slow
@pytest.mark.parametrize("options", ["size=8m", "size=512k", "nr_inodes=20"])
def test_a_small_temporary_folder_blames_and_excuses_no_test(rig, tmp_path, options):
    """On a real one, in a mount namespace of its own. The test cleans up, so the disk is full only for a moment."""
    (small := tmp_path / "small").mkdir()
    mounted = ["unshare", "-Urm", "sh", "-c", f'mount -t tmpfs -o {options} tmpfs {small} && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("no tmpfs can be mounted here")
    large = "import tempfile\n\n\ndef test_large():\n    with tempfile.TemporaryFile() as file:\n"
    write(rig.repo, {"tests/test_large.py": large + "        assert file.write(bytes(12 << 20))\n"})
    git(rig.repo, "add", "tests")
    git(rig.repo, "commit", "-qm", "A test that needs room")
    rig.models({"roles": {"executor": {"command": ["sh", "-c", "cat >/dev/null; echo notes >a.md"]}}})
    rig.task(kind="docs")
    tick = [*mounted, sys.executable, "-m", "tdr", "--home", rig.home.root, "tick"]
    said = subprocess.run(tick, env=os.environ | {"TMPDIR": str(small)}, capture_output=True, text=True)
    assert f"the disk that holds {small} is full" in said.stdout, said
    assert (rig.status(), rig.events("verification_completed")) == ("pending", [])
    rig.cli("tick")
    assert landed_at_the_first_attempt(rig)
    assert "test_large" not in rig.page("EVIDENCE.md")


@pytest.mark.slow
def test_a_test_that_prints_too_much_meets_the_disk_limit_and_is_rejected(rig):
    prints = "import time\n\n\ndef test_prints():\n    print('x' * 40_000_000)\n    time.sleep(900)\n"
    rig.settings(limits={"disk_mb": 20})
    rig.server.script("code", files(feature("double") | {"tests/test_prints.py": prints}))
    rig.task(max_iterations=1)
    rig.cli("tick")
    assert 'passed the limit "disk_mb"' in rig.read()["result"]["reason"]


def test_the_checkouts_bin_on_path_shows_an_agent_nothing_beside_it(rig, monkeypatch):
    write(rig.repo, {"bin/tool": "", "lib/private": "private"})
    monkeypatch.setenv("PATH", f"{rig.repo}/bin:{os.environ['PATH']}")
    script = f"cat >/dev/null; echo seen: $(cat {rig.repo}/lib/private) >a.md"
    rig.models({"roles": {"executor": {"command": ["sh", "-c", script]}}})
    rig.task(kind="docs")
    rig.cli("tick")
    assert rig.accepted("a.md") == "seen:"
