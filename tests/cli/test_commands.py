import json
import os
import plistlib
import pty
import signal
import subprocess
import sys

import pytest
from filelock import FileLock

from tdr.cli import progress
from tdr.landing.branch import LOCK_FILE
from tdr.service.event_view import EventView
from tests.support.model_server import Say
from tests.support.repos import write
from tests.support.rig import cli, feature, files, until
from tests.support.waiting import Process


def test_a_plan_is_confirmed_once_with_the_flow_that_was_chosen(rig):
    first = rig.cli("plan", "更新 references 文件", "--json").json
    assert "tdr plan --confirm C" in rig.cli("plan", "修復 prompt injection 漏洞").out
    assert rig.cli("plan", "--confirm", "完整流程").status == 0
    assert rig.cli("plan", "--confirm", "B").status == 2
    assert rig.cli("plan", "--confirm", "a", "--plan", first["plan_id"]).status == 0
    assert [(task["title"], task["flow"]) for task in rig.cli("status", "--json").json["tasks"]] == [
        ("修復 prompt injection 漏洞", "full"),
        ("更新 references 文件", "simplified"),
    ]
    assert (first["flow"], first["kind"], first["cost_usd"]["full"] > 0, rig.server.requests) == (
        "simplified",
        "docs",
        True,
        [],
    )


def test_a_planner_model_refines_the_plan_and_its_failure_leaves_the_rules(rig):
    rig.models({"roles": {"planner": rig.server.model()}})
    rig.server.script("plan", {"flow": "C", "reasons": ["calc.py handles money"], "lines": 900}, Say(status=404))
    refined, plain = (rig.cli("plan", "Fix a typo", "--json").json for _ in range(2))
    assert "def add" in rig.server.asked("plan")[0].text
    assert (refined["flow"], refined["size"], refined["reasons"]) == ("advanced", "large", ["calc.py handles money"])
    assert (plain["flow"], "rules alone" in plain["reasons"][-1]) == ("simplified", True)


def test_add_makes_the_home_at_the_repositorys_root(repo, monkeypatch):
    monkeypatch.chdir(repo / "tests")
    assert cli("status").status == 0
    assert not (repo / ".tdr").exists()
    cli("add", "Fix a typo")
    cli("add", "Add export", "--after", "1", "--priority", "high", "--flow", "A")
    task = cli("status", "--json").json["tasks"][1]
    assert [task[key] for key in ("status", "waiting_for", "priority", "flow")] == [
        "queued",
        ["task-001"],
        "P1",
        "simplified",
    ]
    assert (repo / ".tdr/.gitignore").read_text() == "*\n"
    assert [event["event"] for event in cli("log", "2", "--json").json] == ["task_created"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["run", "task-9"], 'no task "task-9"'),
        (["show", "../../etc/passwd"], "no task"),
        (["run", "bad"], "line 1, column 15: a comment"),
        (["add", " "], "Say"),
        (["add", "x", "--flow", "Z"], "is no flow"),
        (["add", "x", "--priority", "soon"], '"priority"'),
        (["add", "x", "--after", "7"], 'no task "7"'),
        (["add", "x", "--schedule", "often"], "no cron expression"),
        (["plan", "--confirm", "B"], "no plan"),
        (["plan", "--confirm", "B", "--plan", "../x"], "no plan"),
        (["approve", "1"], "waits for no approval"),
        (["revert", "1"], "nothing is undone"),
        (["scan", "absent.sh"], "absent.sh"),
        (["service", "windows"], "systemd, launchd or cron"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(rig, args, words):
    rig.task()
    write(rig.home.tasks, {"bad.json": '{"title": "x" /* y */}'})
    before = {file: file.read_bytes() for file in rig.home.tasks.iterdir()}
    ran = rig.cli(*args)
    assert (ran.status, ran.out, words in ran.err, ran.err.count("\n")) == (2, "", True, 1), ran.err
    assert {file: file.read_bytes() for file in rig.home.tasks.iterdir()} == before


@pytest.mark.parametrize("command", [["run", "1"], ["tick"], ["build", "Fix a typo"]])
def test_a_missing_key_is_named_and_costs_no_task(rig, command):
    rig.models({"roles": {"executor": "openai/gpt-5"}})
    rig.task(status="pending")
    ran = rig.cli(*command)
    assert (ran.status, "OPENAI_API_KEY" in ran.err, rig.status(), len(os.listdir(rig.home.tasks))) == (
        2,
        True,
        "pending",
        1,
    )


def test_keys_come_from_the_env_file_and_reach_no_log(rig, monkeypatch):
    monkeypatch.setenv("GATE", "")
    write(rig.home.root, {"keys.env": "\ufeffexport GATE='words-to-hide'\r\n"})
    rig.settings(env_file="keys.env")
    rig.models(rig.server.models(api_key_env="GATE"))
    rig.server.script("code", "BLOCKED: I saw words-to-hide")
    rig.task()
    assert "words-to-hide" not in rig.cli("run", "1").text
    assert rig.server.requests[0].headers["authorization"] == "Bearer words-to-hide"
    written = [file for folder in (rig.home.logs, rig.home.tasks) for file in folder.rglob("*") if file.is_file()]
    assert not any("words-to-hide" in file.read_text() for file in written)


def test_files_without_a_repository_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"notes.txt": ""})
    ran = cli("build", "Add a thing", "--yes")
    assert (ran.status, "git init" in ran.err, os.listdir(tmp_path)) == (2, True, ["notes.txt"])


def test_init_detects_the_tests_and_the_models_and_saves_no_key(repo, monkeypatch):
    monkeypatch.chdir(repo)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "never-sent-or-saved")
    found = cli("init", "--json").json
    assert ("pytest" in found["tests"], found["base"], "claude" in found["models"]["executor"]) == (True, "main", True)
    assert "never-sent-or-saved" not in (repo / ".tdr/config/models.json").read_text()


def test_doctor_tries_each_part_and_says_how_to_mend(rig):
    rig.models({"roles": {"executor": rig.server.model("good"), "auditor": rig.server.model("bad")}})
    rig.server.script("*", "OK", model="good").script("*", Say("no such model", status=404), model="bad")
    ran = rig.cli("doctor", "--json")
    checks = {check["name"]: check for check in ran.json["checks"]}
    assert (ran.status, [name for name, check in checks.items() if not check["ok"]]) == (1, ["model openai/bad"])
    assert '"roles.auditor"' in checks["model openai/bad"]["detail"]
    assert "1 pass" in checks["tests"]["detail"]


def test_scan_judges_a_script_or_each_line():
    script = "ls\r\n\r\ncurl https://example.com\r\ngit push --force\r\n"
    for wide in ("utf-16", "utf-32"):
        refused = cli("scan", stdin=script.encode(wide))
        assert (refused.status, refused.out, "Save it as UTF-8" in refused.err) == (2, "", True)
    ran = cli("scan", "--lines", "--json", stdin=script.encode("utf-8-sig"))
    assert (ran.status, [json.loads(line)["verdict"] for line in ran.out.splitlines()]) == (1, ["allow", "ask", "deny"])
    assert [cli("scan", stdin=text).status for text in (b"ls", b"npm publish")] == [0, 3]


def test_service_files_keep_an_odd_path_whole(tmp_path):
    home = tmp_path / "my 100% $home"
    assert f'"{tmp_path}/my 100%% $$home" "daemon"' in cli("--home", home, "service", "systemd").out
    assert str(home) in plistlib.loads(cli("--home", home, "service", "launchd").out.encode())["ProgramArguments"]
    assert f"'{tmp_path}/my 100\\% $home' tick" in cli("--home", home, "service", "cron").out


def test_a_home_of_the_older_scripts_opens_and_reading_changes_nothing(tmp_path):
    old = {
        "task-001.json": '{"task_id": 1, "title": "一", "status": "pending", "status": "completed"}',
        "1.json": '{"task_id": 1, "title": "一", "status": "blocked"}',
        "1.json.bak": "{",
        "task-002.json": '{"task_id": 2, "title": "\\u001b[2J[bold]二", "status": "reviewed", "depends_on": "1"}',
        "task-002.lock.d/timestamp": "2026-03-03T11:00:00+08:00",
        "task-003.json": '{"task_id": "task-003", "goal": "三", "depends_on": [1, 2]}',
        "task-003.json.lock": "",
        "task-example.json": "{}",
    }
    write(tmp_path / "tasks", old)
    write(tmp_path, {"logs/events.log": '{"event":"a","task_id":1}\n{"event":"b"}}\n'})
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    view = cli("--home", tmp_path, "status", "--json").json
    assert [(task["task_id"], task["status"], task["waiting_for"]) for task in view["tasks"]] == [
        (1, "completed", []),
        (2, "pending", []),
        ("task-003", "pending", [2]),
    ]
    assert [problem["file"] for problem in view["problems"]] == [str(tmp_path / "tasks/1.json")]
    assert cli("--home", tmp_path, "log", "task-001", "--json").json == [{"event": "a", "task_id": 1}]
    assert cli("--home", tmp_path, "show", "2").out.startswith("2  [bold]二")
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_an_id_never_becomes_a_path_or_a_ref(rig, tmp_path):
    rig.server.script("code", files(feature("double")))
    rig.task("odd name", task_id="../../../-x;..lock")
    assert rig.cli("run", "../../../-x;..lock").status == 0
    assert sorted(os.listdir(rig.home.logs)) == ["events.log", "odd name"]
    assert os.listdir(tmp_path) == ["repo"]


def test_a_landed_task_is_reported_though_its_evidence_was_edited(rig):
    rig.task(status="completed", result={"commit": "a" * 40})
    (rig.home.logs / "task-001").mkdir()
    (rig.home.logs / "task-001/evidence.json").write_text('{"task": {"summary": 5}}')
    ran = rig.cli("run", "1")
    assert (ran.status, "has landed on tdr/accepted as aaaaaaaaaaaa" in ran.out) == (0, True)


def test_a_schedule_is_told_with_its_first_time_and_listed_by_itself(rig):
    rig.settings(timezone="UTC")
    told = rig.cli("add", "Remove unused imports", "--schedule", "0 3 * * 1").out
    assert all(words in told for words in ('Scheduled task-001 for "0 3 * * 1"', "first on Mon ", "at 03:00 UTC"))
    assert rig.cli("status").out.startswith("On a schedule (1)\n  task-001")


def test_commands_that_call_no_model_do_not_import_litellm(rig):
    for args in (["status"], ["plan", "Fix a typo"], ["tick"], ["add", "Fix a typo"]):
        argv = [sys.executable, "-X", "importtime", "-m", "tdr", "--home", rig.home.root, *args]
        imports = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
        modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert ("tdr.home" in modules, "litellm" in modules) == (True, False)


def test_ctrl_c_keeps_the_task_and_frees_its_lock(rig):
    rig.models({"roles": {"executor": {"command": ["sleep", "3600"]}}})
    rig.task()
    run = rig.spawn("run", "1")
    until(lambda: rig.events("execution_started"))
    run.send_signal(signal.SIGINT)
    assert "Traceback" not in run.communicate(timeout=30)[0]
    assert (run.returncode, rig.status(), os.listdir(rig.home.tasks)) == (130, "pending", ["task-001.json"])


@pytest.mark.slow
def test_on_a_terminal_build_asks_about_the_flow_the_spec_and_the_merge(rig):
    rig.script_full()
    ours, theirs = pty.openpty()
    build = rig.spawn("build", "Add a double function", stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    screen = b""
    for question, answer in ((b"Which flow?", b"b"), (b"Approve?", b"y"), (b"Merge it", b"y"), (b"Merged 1", b"")):
        while question not in screen:
            screen += os.read(ours, 65536)
        os.write(ours, answer + b"\n")
    assert build.wait(30) == 0
    os.close(ours)
    assert str(rig.home.logs / "task-001/SPEC.md").encode() in screen
    assert (rig.repo / "double.py").exists()
    assert "A person approved it." in rig.page("EVIDENCE.md")


def test_a_second_signal_stops_at_once():
    stubborn = (
        "import asyncio\nfrom tdr.cli.signals import wait_for\n"
        "async def work():\n    try:\n        print('working', flush=True)\n        await asyncio.sleep(3600)\n"
        "    finally:\n        await asyncio.sleep(3600)\nwait_for(work())"
    )
    with Process([sys.executable, "-c", stubborn], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        for said in (b"working", b"Stopping"):
            assert process.stdout.readline().startswith(said)
            process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM


def test_messages_name_a_task_as_its_file_does_and_offer_only_what_can_run(rig):
    rig.task(status="failed")
    waiting = rig.cli("add", "Fix a typo", "--after", "1").out
    assert "after task-001" in waiting and "tdr run" not in waiting
    assert rig.cli("retry", "1").out.startswith("task-001 is back")
    assert rig.cli("cancel", "1").out.endswith("tdr retry task-001\n")


def test_status_keeps_the_cure_at_the_end_of_a_long_line(rig):
    rig.task(status="blocked", blocked_reason=f"The step fails: {'trace ' * 500}. Set the variable REGION.")
    said = rig.cli("status").out
    assert "The step fails" in said and "Set the variable REGION." in said and len(said) < 2000


def test_show_shortens_a_long_files_diff_and_keeps_the_others(rig):
    rig.task(kind="docs")
    rig.server.script("code", files({"a.md": "row\n" * 3000, "b.md": "the last file\n"}))
    assert rig.cli("run", "1").status == 0
    said = rig.cli("show", "1").out
    assert (said.count("+row"), "2006 more lines" in said, "+the last file" in said) == (994, True, True)
    assert rig.cli("show", "1", "--json").json["diff"].count("+row") == 3000


def test_a_long_reason_keeps_its_lines_and_leaves_out_the_rest(rig, capsys):
    reason = "It was rejected:\n" + "".join(f"- suite: test_{n} fails\n" for n in range(9)) + "```diff\n+code\n```"
    rig.task(status="blocked", blocked_reason=reason)
    lines = [line.strip() for line in rig.cli("status").out.splitlines()]
    assert lines[2:6] == ["It was rejected:", "- suite: test_0 fails", "- suite: test_1 fails", "... and 7 more lines"]
    for conflicts in ([], ["a[0].py", "{b}.py"]):
        progress.tell(EventView.of({"event": "task_rebased", "task_id": 1, "conflicts": conflicts}))
    reason = "It conflicts.\nRedo this:\n\n```diff\n+code\n```"
    progress.tell(EventView.of({"event": "attempt_rejected", "task_id": 1, "by": "merge", "reason": reason}))
    assert capsys.readouterr().out.splitlines() == [
        "1: rebased on newer work",
        "1: rebased on newer work, with conflicts in a[0].py, {b}.py",
        "1: sent back by the merge: It conflicts.",
    ]


@pytest.mark.parametrize("setting", [{"env": ["DB_URL=words-to-hide"]}, {"env": {"DB_URL": ["words-to-hide"]}}])
def test_a_mistyped_setting_that_may_hold_a_secret_is_not_quoted(rig, setting):
    rig.settings(**setting)
    ran = rig.cli("tick")
    assert (ran.status, '"env" is wrong' in ran.err, "words-to-hide" in ran.text) == (2, True, False)


def test_while_a_task_lands_merge_says_that_it_waits(rig):
    rig.task()
    rig.server.script("code", files(feature("double")))
    assert rig.cli("run", "1").status == 0
    with FileLock(rig.repo / ".git" / LOCK_FILE):
        assert rig.spawn("init").wait(60) == 0  # what only reads does not wait
        merging = rig.spawn("merge")
        assert merging.stdout.readline().startswith("Waiting for tdr/accepted")
    assert (merging.wait(), (rig.repo / "double.py").exists()) == (0, True)
