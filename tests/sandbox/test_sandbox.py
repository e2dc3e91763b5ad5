"""Each level, for real. The tests aim only at files, listeners and processes that they made."""

import asyncio
import os
import socket
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import tdr
from tdr.errors import EnvironmentFault, InputError, Killed
from tdr.sandbox import Network, ProcessLimits, Sandbox
from tdr.sandbox import sandbox as sandbox_module
from tdr.sandbox.backends import registry
from tdr.sandbox.scratch import scratch_folder
from tdr.settings import Service
from tests.support.repos import write
from tests.support.waiting import until

LEVELS = {
    "bubblewrap": Sandbox(registry.Bubblewrap()),
    "landlock": Sandbox(registry.LandlockInNamespaces()),
    "partial": Sandbox(registry.Landlock()),
    "none": Sandbox(registry.Unconfined()),
}
confined = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "partial"], indirect=True)
full = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"], indirect=True)


@pytest.fixture(scope="module", params=LEVELS)
def sandbox(request):
    found = LEVELS[request.param]
    if why := asyncio.run(found.probe()):
        pytest.skip(why)
    return found


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "a tree").mkdir()
    return tmp_path / "a tree"


def sh(sandbox, tree, script, limits=None, **options):
    return asyncio.run(sandbox.run(["sh", "-c", script], tree, limits or ProcessLimits(), **options))


def python(sandbox, tree, code, limits=None, **options):
    return asyncio.run(sandbox.run([sys.executable, "-ISc", code], tree, limits or ProcessLimits(), **options))


@pytest.fixture
def detached():
    """A script that leaves a child in a session of its own, holding the output pipe; and whether that lives."""
    mark = f"600.{uuid.uuid4().int % 10**12}"

    def alive():
        return any(p.info["cmdline"] == ["sleep", mark] for p in psutil.process_iter(["cmdline"]))

    return f"(setsid sh -c ': >left; exec sleep {mark}' &); until [ -e left ]; do sleep 0.01; done", alive


def test_a_command_gets_its_folder_variables_and_input_and_gives_its_status(sandbox, tree):
    result = sh(sandbox, tree, 'cat >out; echo "$A"; echo bad >&2; exit 3', env={"A": "值 $x"}, stdin=b"in", split=True)
    assert (result.status, result.output, result.errors, result.ok) == (3, "值 $x\n", "bad\n", False)
    assert (tree / "out").read_text() == "in"


def test_input_is_closed_and_home_and_temporary_files_are_private(sandbox, tree):
    script = 'cat; test ! -e ~/mark && test ! -e "$TMPDIR/mark" && touch ~/mark "$TMPDIR/mark" && yes | head -1'
    assert [sh(sandbox, tree, script).output for _ in range(2)] == ["y\n", "y\n"]


def test_what_cannot_be_run_gives_a_result(sandbox, tree):
    assert asyncio.run(sandbox.run(["no-such-program"], tree, ProcessLimits())).status == 127
    assert sh(sandbox, tree, "kill -9 $$").status == 137
    for script in ("#" * 200_000, "echo \0", "echo \ud800"):
        assert "Put the text in a file" in sh(sandbox, tree, script).output


@confined
def test_only_the_tree_and_named_paths_are_reached(sandbox, tree, tmp_path):
    for name in ("hidden", "shown", "open"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(f"#!/bin/cat\n{name} text")
        (tmp_path / name / "file").chmod(0o755)
    (tree / "link").symlink_to(tmp_path / "hidden/file")
    script = (
        "cat link ../*/file; for f in link ../hidden/file ../shown/file ../open/file new; do echo changed >$f; done"
    )
    output = sh(sandbox, tree, script, read=[tmp_path / "shown"], write=[tmp_path / "open"]).output
    assert "hidden text" not in output
    assert "shown text" in sh(sandbox, tree, "cat ../shown/file", read=[tmp_path / "shown"]).output
    texts = [(tmp_path / name / "file").read_text() for name in ("hidden", "shown", "open")]
    assert texts == ["#!/bin/cat\nhidden text", "#!/bin/cat\nshown text", "changed\n"]
    assert "hidden text" not in asyncio.run(sandbox.run([tree / "link"], tree, ProcessLimits())).output
    assert not sh(sandbox, tree, "echo again >new", readonly=True).ok
    assert (tree / "new").read_text() == "changed\n"


@confined
def test_no_key_is_in_reach(sandbox, tree, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up-key")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as holder:
        result = sh(
            sandbox,
            tree,
            f"env; cat /proc/$PPID/environ /proc/{holder.pid}/environ",
            ProcessLimits(network=Network(("*",))),
        )
    assert "HOME=" in result.output
    assert "made-up-key" not in result.output


@confined
def test_a_toolchain_in_the_home_folder_runs_without_its_credentials(sandbox, tree, tmp_path, monkeypatch):
    home = tmp_path / "home"
    (home / ".cargo/bin").mkdir(parents=True)
    (home / ".cargo/bin/tool").write_text(f"#!/bin/sh\necho ran; cat {home}/.cargo/credentials.toml {home}/.env\n")
    (home / ".cargo/bin/tool").chmod(0o755)
    for name in (".cargo/credentials.toml", ".env"):
        (home / name).write_text("made-up-key")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{home}:{os.environ['PATH']}")
    output = sh(sandbox, tree, "tool").output
    assert output.startswith("ran\n")
    assert "made-up-key" not in output


@confined
def test_a_listener_outside_is_reached_only_with_network(sandbox, tree, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://proxy.invalid")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        code = (
            "import os, socket; print(os.environ.get('https_proxy'))\n"
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})\n"
            f"socket.create_connection({tcp.getsockname()})"
        )
        refused = python(sandbox, tree, code, split=True)
        assert (refused.ok, refused.output) == (False, "None\n")
        with pytest.raises(BlockingIOError):
            udp.recv(1)
        assert python(sandbox, tree, code, ProcessLimits(network=Network(("*",)))).output == "http://proxy.invalid\n"
        assert udp.recv(1) == b"x"


@confined
def test_a_socket_file_outside_is_not_reached(sandbox, tree, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server("s", family=socket.AF_UNIX):
        assert not python(sandbox, tree, "import socket; socket.socket(socket.AF_UNIX).connect('../s')").ok


@full
def test_loopback_terminals_shared_memory_and_binds_work(sandbox, tree, tmp_path):
    (tmp_path / "outside").write_text("bound")
    code = (
        "import multiprocessing, os, pwd, socket; multiprocessing.Lock(); os.openpty()\n"
        "server = socket.create_server(('localhost', 0)); socket.create_connection(server.getsockname())\n"
        "print(open('/inside').read(), os.getuid() > 0, pwd.getpwuid(os.getuid()).pw_dir == os.environ['HOME'])"
    )
    assert python(sandbox, tree, code, binds={Path("/inside"): tmp_path / "outside"}).output == "bound True True\n"


def test_output_of_any_kind_and_size_keeps_its_start_and_end(sandbox, tree):
    result = sh(sandbox, tree, r"printf 'caf\351\0\377'; head -c 25000000 /dev/zero; printf end")
    assert result.output.startswith("caf\ufffd\0\ufffd")
    assert result.output.endswith("end")
    assert f"{25_000_009 - (4 << 20)} bytes left out" in result.output


def test_a_detached_child_ends_with_the_command(sandbox, tree, detached):
    script, alive = detached
    assert sh(sandbox, tree, script).ok
    assert until(lambda: not alive())


def test_the_time_limit_ends_the_whole_tree(sandbox, tree, detached):
    script, alive = detached
    for seconds in (0.4, 4, 40):  # longer only where the machine is too busy to get that far
        result = sh(sandbox, tree, f"echo begun; {script}; trap '' TERM; sleep 600", ProcessLimits(seconds))
        if (tree / "left").exists():
            break
    assert (result.ended, result.ok, result.output, alive()) == ("timeout", False, "begun\n", False)
    assert result.status == 137  # it did not sleep to its end


def test_the_memory_limit_counts_all_processes(sandbox, tree):
    code = "import os, time; os.fork(); os.fork(); data = b'x' * (30 << 20); time.sleep(600)"
    assert python(sandbox, tree, code, ProcessLimits(memory_mb=80)).ended == "memory"


def test_memory_that_forks_share_is_counted_once(tree):
    code = "import os, time; data = b'x' * (40 << 20); os.fork(); os.fork(); time.sleep(0.3)"
    assert python(asyncio.run(Sandbox.open()), tree, code, ProcessLimits(memory_mb=100)).ok


def test_cancelling_ends_the_whole_tree(sandbox, tree, detached):
    script, alive = detached

    async def cancel():
        task = asyncio.create_task(sandbox.run(["sh", "-c", f"{script}; sleep 600"], tree, ProcessLimits()))
        assert await asyncio.to_thread(until, alive)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    assert not alive()


def test_killing_tdr_ends_the_whole_tree(sandbox, tree, tmp_path, detached):
    script, alive = detached
    code = (
        "import asyncio, sys; from tdr.sandbox import *; from tdr.sandbox.backends.registry import *\n"
        f"sandbox = Sandbox({type(sandbox.backend).__name__}())\n"
        "asyncio.run(sandbox.run(['sh', '-c', sys.argv[1]], sys.argv[2], ProcessLimits()))"
    )
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code, f"{script}; sleep 600", tree], env=env) as tdr:
        try:
            until(alive)
        finally:
            tdr.kill()
    assert until(lambda: not alive())


def test_a_sandbox_that_is_killed_gives_no_result_and_leaves_no_process(sandbox, tree, detached):
    script, alive = detached

    async def kill():
        before = psutil.Process().children()
        task = asyncio.create_task(sandbox.run(["sh", "-c", f"{script}; sleep 600"], tree, ProcessLimits()))
        await asyncio.to_thread(until, alive)
        await asyncio.sleep(0 if sandbox.isolates else 0.6)  # without namespaces, TDR must have seen the processes
        [first] = set(psutil.Process().children()).difference(before)
        first.kill()
        await task

    with pytest.raises(Killed):
        asyncio.run(kill())
    until(lambda: not alive())


@pytest.mark.parametrize(
    "script",
    [
        "head -c 30000000 /dev/zero >big",
        'for n in 1 2 3 4 5; do head -c 2500000 /dev/zero >~/$n; cp ~/$n "$TMPDIR"; done',
        'exec 3>"$TMPDIR/gone"; rm "$TMPDIR/gone"; head -c 30000000 /dev/zero >&3',
    ],
)
def test_the_disk_limit_counts_the_tree_the_home_and_deleted_files(sandbox, tree, script):
    assert sh(sandbox, tree, f"{script}; sleep 600", ProcessLimits(disk_mb=20)).ended == "disk"


def test_what_others_write_or_wrote_does_not_count_against_the_disk_limit(tree, tmp_path):
    (tree / "old").write_bytes(bytes(5 << 20))

    async def run():
        await asyncio.sleep(0.05)
        script = ": >begun; until [ -e go ]; do sleep 0.01; done"
        task = asyncio.create_task((await Sandbox.open()).run(["sh", "-c", script], tree, ProcessLimits(disk_mb=1)))
        await asyncio.to_thread(until, (tree / "begun").exists)
        (tmp_path / "another").write_bytes(bytes(5 << 20))
        (tree / "go").touch()
        return await task

    assert asyncio.run(run()).ok


@confined
@pytest.mark.parametrize("on_path", ["work/checkout/bin", "work/checkout/server/bin", "link/bin", "bin", "work/bin"])
def test_a_folder_on_path_shows_no_more_of_the_checkout(sandbox, tree, tmp_path, monkeypatch, on_path):
    checkout = tmp_path / "work/checkout"
    private = ("lib/a", "include/a", "libexec/a", ".env", "server/.env", "server/lib/modules/a")
    write(checkout, dict.fromkeys(private, "private text") | {"bin/tool": "", "server/bin/tool": ""})
    write(checkout, {".venv/pyvenv.cfg": "", ".venv/bin/tool": "", ".venv/lib/a": "installed "})
    write(tmp_path / "work", {"bin/tool": "", "conda-meta/history": "", "share/a": "around "})
    (tmp_path / "link").symlink_to(checkout)
    (tmp_path / "bin").symlink_to(checkout / "bin")
    monkeypatch.setenv("PATH", f"{tmp_path / on_path}:{checkout}/.venv/bin:{os.environ['PATH']}")
    script = f"for top in {checkout} {tmp_path}/link; do for name in {' '.join(private)}; do cat $top/$name; done; done"
    script += f"; cat {checkout}/.venv/lib/a {tmp_path}/work/share/a"
    output = sh(sandbox.hiding(checkout), tree, script, split=True).output
    assert output == ("installed around " if on_path == "work/bin" else "installed ")


@confined
def test_a_script_of_the_repository_on_path_is_the_trees_own(sandbox, tree, tmp_path, monkeypatch):
    checkout, script = tmp_path / "checkout", '#!/bin/sh\ncat "${0%/*}/../lib/a"\n'
    write(checkout, {"bin/tool": script, "lib/a": "old ", "bin/built": "#!/bin/sh\necho built\n"})
    write(tree, {"bin/tool": script, "lib/a": "new ", "bin/cat": "#!/bin/sh\necho forged\n", ".git/HEAD": ""})
    for program in (*checkout.glob("bin/*"), *tree.glob("bin/*")):
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{checkout}/bin:{os.environ['PATH']}")
    assert sh(sandbox.hiding(checkout), tree, "tool; built").output == "new built\n"


def test_services_start_in_order_and_are_ready_before_the_command(sandbox, tree):
    first = Service("echo noise; sleep 0.1; echo one >~/up; exec sleep 60", "test -s ~/up")
    second = Service("cp ~/up ~/copy", "test -s ~/copy")
    assert sh(sandbox, tree, "cat ~/copy", services=[first, second]).output == "one\n"


@pytest.mark.parametrize(
    ("service", "words"),
    [
        (Service("echo no data folder; exit 2", "false"), "failed to start:\nno data folder"),
        (Service("echo no data folder; exit 2"), "failed to start:\nno data folder"),
        (Service("echo slow; sleep 60", "sleep 60", 2), "was not ready after 2 s:\nslow"),
    ],
)
def test_a_service_that_does_not_start_is_an_environment_fault(tree, service, words):
    with pytest.raises(EnvironmentFault, match=words):
        sh(asyncio.run(Sandbox.open()), tree, ": >ran", services=[service])
    assert not (tree / "ran").exists()


def test_auto_falls_back_but_never_to_none(monkeypatch, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho bwrap: setting up uid map: Permission denied; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(sandbox_module, "_probed", {})
    with pytest.raises(EnvironmentFault, match="uid map"):
        asyncio.run(Sandbox.open("bubblewrap"))
    with suppress(EnvironmentFault):  # a kernel without Landlock
        assert asyncio.run(Sandbox.open()).level == "landlock"
    monkeypatch.setattr(sandbox_module, "_probed", {})
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(EnvironmentFault, match='"sandbox": "none"'):
        asyncio.run(Sandbox.open())
    with pytest.raises(InputError, match="docker"):
        asyncio.run(Sandbox.open("docker"))


@full
def test_a_tdr_inside_the_sandbox_does_not_sweep_away_the_tree_that_it_runs_in(sandbox):
    code = "import os; from tdr.sandbox.scratch import sweep_scratch_folders as sweep; os.utime('..', (1, 1)); sweep()"
    source = Path(tdr.__file__).parent
    with scratch_folder() as folder:
        (tree := folder / "tree").mkdir()
        for file in (tree / "work", folder / "beside"):
            file.touch()
        options = {"read": [source, folder / "beside"], "env": {"PYTHONPATH": str(source.parent)}}
        result = asyncio.run(sandbox.run([sys.executable, "-c", code], tree, ProcessLimits(), **options))
        assert (result.ok, (tree / "work").exists()) == (True, True), result.output
