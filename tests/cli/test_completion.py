import os
import subprocess
import sys
from pathlib import Path

import pytest

from tdr.cli.app import COMMANDS, group
from tests.support.rig import cli

TDR = Path(sys.executable).with_name("tdr")


@pytest.fixture
def queue(rig):
    rig.task("task-001", status="blocked")
    rig.task("other", task_id="login")
    rig.task("odd", task_id="task-$(echo expanded)")
    (rig.home.tasks / "task-003.json").write_text("{")
    return rig


def offered(monkeypatch, line):
    monkeypatch.setenv("_TDR_COMPLETE", "complete_zsh")
    monkeypatch.setenv("_TYPER_COMPLETE_ARGS", line)
    return cli().out.strip()


def test_bash_completes_task_ids(queue):
    script = """eval "$(_TDR_COMPLETE=source_bash "$0")"
        COMP_WORDS=("$0" approve ta) COMP_CWORD=2; _tdr_completion "$0"; printf '%s\\n' "${COMPREPLY[@]}" """
    assert subprocess.check_output(["bash", "-c", script, TDR], cwd=queue.repo, text=True) == "task-001\n"


@pytest.mark.parametrize(
    "words", ["run", "show", "log", "approve", "reject", "retry", "cancel", "revert", "add --after"]
)
def test_zsh_is_offered_ids_with_their_status(queue, monkeypatch, words):
    found = offered(monkeypatch, f"tdr --home {queue.home.root} {words} t")
    assert found == """_arguments '*: :(("task-001":"blocked"))'"""


def test_commands_and_options_are_completed_and_a_slip_is_corrected(monkeypatch):
    assert "Did you mean 'status'" in cli("stauts").err
    assert '"status":"Show what needs you' in offered(monkeypatch, "tdr sta")
    assert '"--home"' in offered(monkeypatch, "tdr --ho")
    assert '"--detach"' in offered(monkeypatch, "tdr tick --d")
    assert '"install"' in offered(monkeypatch, "tdr skill i")


def test_installing_for_zsh_claims_the_name_once_and_after_compinit(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("shellingham.detect_shell", lambda: ("zsh", "zsh"))
    assert [cli("--install-completion").status for _ in range(2)] == [0, 0]
    settings = (tmp_path / ".zshrc").read_text()
    assert settings.count("source ~/.zfunc/_tdr") == settings.partition("compinit")[2].count("source") == 1
    assert "compdef _tdr_completion tdr" in (tmp_path / ".zfunc/_tdr").read_text()


def test_completing_with_no_home_offers_nothing_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (offered(monkeypatch, "tdr show "), os.listdir(tmp_path)) == ("_files", [])


def test_help_imports_none_of_the_work():
    code = "import atexit, sys, tdr.cli; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); tdr.cli.main()"
    loaded = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True).stderr
    assert not {"tdr.service", "tdr.queue", "tdr.verify", "asyncio", "rich", "jsonschema"} & set(loaded.split())


def test_no_commands_own_help_imports_the_work():
    code = "import sys; from tdr.cli import app; list(map(app._load, app.COMMANDS)); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "tdr.cli.commands.verify" in loaded
    assert not {"tdr.service", "tdr.queue", "tdr.verify", "asyncio", "rich", "jsonschema"} & set(loaded)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_explained(name):
    command = group().get_command(None, name)
    assert cli(name, "--help").status == 0 and command.help
    assert [option.name for option in command.params if not (option.help or option.hidden)] == []
    assert not next(line for line in cli("--help").out.splitlines() if line.startswith(f"  {name} ")).endswith("...")
