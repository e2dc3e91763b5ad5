import json
import re
import shlex
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tdr import skill
from tdr.cli.app import group
from tests.support.rig import cli

COMMANDS = [line for block in re.findall(r"```sh\n(.*?)```", skill.page(), re.S) for line in block.splitlines()]


def results(*options):
    return [item["result"] for item in cli("skill", "install", "--json", *options).json["skills"]]


def test_it_goes_to_the_repositorys_root_the_users_home_or_a_named_folder(repo, tmp_path, monkeypatch):
    monkeypatch.chdir(repo / "tests")
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    assert results() + results("--user") + results("--dir", "~/mine") == ["installed"] * 5
    places = ["me/.agents/skills", "me/.claude/skills", "me/mine", "repo/.agents/skills", "repo/.claude/skills"]
    assert sorted(tmp_path.rglob("SKILL.md")) == [tmp_path / place / "tdr/SKILL.md" for place in places]
    assert results() == ["current"] * 2 and not (repo / ".tdr").exists()


def test_its_own_older_copy_is_updated_and_an_edited_one_is_never_lost(tmp_path):
    file, _ = skill.install_skill(tmp_path, skill.page(tmp_path / "another home"))
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))  # as a checkout on Windows has it
    assert results("--dir", tmp_path) == ["updated"]
    for edited in (skill.page().replace("Never wait", "Do wait"), skill.page() + "Be brief.\n", "Mine."):
        file.write_text(edited)
        assert "--force" in cli("skill", "install", "--dir", tmp_path).out and file.read_text() == edited
        assert results("--dir", tmp_path, "--force") == ["replaced"] and file.read_text() == skill.page()
        assert edited in [backup.read_text() for backup in file.parent.glob("*.bak")]


def test_a_file_in_the_way_is_named(tmp_path):
    (tmp_path / "skills").touch()
    ran = cli("skill", "install", "--dir", tmp_path / "skills")
    assert ran.status == 2 and "is a file" in ran.err


def test_the_command_that_it_names_works_with_no_tdr_on_path(tmp_path):
    home = tmp_path / "it's a home"
    cli("--home", home, "skill", "install", "--dir", tmp_path)
    command = re.search(r"\n\n {4}(\S.*)\n\n", (tmp_path / "tdr/SKILL.md").read_text())[1]
    output = subprocess.check_output(
        f"{command} status --json", shell=True, cwd=tmp_path, env={"PATH": "/usr/bin:/bin"}
    )
    assert json.loads(output)["home"] == str(home)


@pytest.mark.parametrize("line", sorted(set(COMMANDS)))
def test_each_command_parses_holds_no_chat_and_decides_nothing_unsaid(line):
    program, name, *words = shlex.split(line)
    options = group().get_command(None, name).make_context(name, words).params
    assert program == "tdr" and name not in ("build", "run", "daemon") and not options.get("yes")
    assert name != "tick" or options["detach"]
    assert name not in ("approve", "reject") or (options["relayed"] and options["shown"])


@pytest.mark.slow
def test_its_steps_take_a_task_from_a_request_to_a_relayed_approval(rig):
    def step(start, **blanks):
        line = next(line for line in COMMANDS if line.startswith(f"tdr {start}"))
        return rig.cli(*(blanks.get(word, word) for word in shlex.split(line)[1:]))

    rig.settings(spec_approval="always")
    rig.script_full()
    plan = rig.cli("plan", "--json", "--", "Add double(n)").json
    assert plan.keys() >= {"flow", "reasons", "minutes", "cost_usd"}
    task = step("plan --confirm", PLAN_ID=plan["plan_id"]).json["task_id"]
    rig.cli("tick")
    request = step("show", TASK_ID=task).json["request"]
    assert step("approve", TASK_ID=task, HASH="0" * 64).status == 2
    assert step("approve", TASK_ID=task, HASH=request["hash"]).status == 0
    rig.cli("tick")
    shown = step("show", TASK_ID=task).json
    assert shown["status"] == "completed" and "relayed" in shown["evidence_page"]


@pytest.mark.slow
def test_the_reference_validator_accepts_it(tmp_path):
    uv = find_uv_bin()
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, tmp_path / "env"], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", tmp_path / "env", "skills-ref"], check=True)
    file, _ = skill.install_skill(tmp_path, skill.page())
    validate = [tmp_path / "env/bin/agentskills", "validate", file.parent]
    assert subprocess.run(validate).returncode == 0
    file.write_text(skill.page().replace("name: tdr", "name: Other"))
    assert subprocess.run(validate).returncode == 1
