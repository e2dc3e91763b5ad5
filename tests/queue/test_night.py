"""What can happen in a night's run."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psutil
import pytest

from tdr.queue import endings, locks, task_run
from tdr.queue.records import TaskRecord
from tests.support.model_server import Say, tool
from tests.support.repos import commit, git, write
from tests.support.rig import feature, files, until

HOG = "python -c \"import time; a = b'x' * 600_000_000; time.sleep(900)\""


def notes(rig, *stems, **fields):
    """Docs tasks, each of which writes a page named for it."""
    rig.server.script("code", lambda request: files({f"{request.task}.md": "Notes.\n"}))
    for stem in stems:
        rig.task(stem, title=f"Write {stem}.md", kind="docs", **fields)


def agent(rig, script):
    """An Executor that is a shell script, so that a new process need not import litellm."""
    rig.models({"roles": {"executor": {"command": ["sh", "-c", f"cat >/dev/null; {script}"]}}})


def edit(rig, stem, **fields):
    rig.home.tasks.joinpath(f"{stem}.json").write_text(json.dumps(rig.read(stem) | fields))


def sleeping_under(process):
    family = {child.pid for child in psutil.Process(process.pid).children(recursive=True)}
    return [p.pid for p in psutil.process_iter(["name"]) if p.pid in family and p.info["name"] == "sleep"]


def together(count, reply):
    """A reply that waits until `count` tasks have asked, so that they all start from one tip."""
    asked = set()

    def answer(request):
        asked.add(request.task)
        until(lambda: len(asked) >= count)
        return reply(request)

    return answer


def test_tasks_run_by_priority_then_age_and_a_dependant_sees_its_prerequisite(rig):
    rig.settings(workers=1)
    notes(rig, "old", "new")
    notes(rig, "urgent", priority="P0")
    notes(rig, "dependant", priority="P0", depends_on="old", status="queued")
    assert "HEARTBEAT_OK" not in rig.cli("tick").out
    assert rig.landed() == ["urgent", "old", "dependant", "new"]
    assert "old.md" in rig.server.asked("code", "dependant")[0].text
    assert [event["task_id"] for event in rig.events("task_activated")] == ["dependant"]
    assert rig.cli("tick").out.splitlines()[-1] == "HEARTBEAT_OK"


def test_a_dependant_that_cannot_start_says_why(rig):
    rig.task("broken", status="failed")
    for stem, need in {"a": "broken", "b": "nobody", "c": "d", "d": "c", "e": "c"}.items():
        rig.task(stem, depends_on=[need])
    rig.cli("tick")
    reasons = {task["task_id"]: task["reason"] for task in rig.cli("status", "--json").json["tasks"]}
    assert [reasons[stem] for stem in "abc"] == [
        "waits for broken (failed)",
        "waits for nobody (unknown)",
        "waits for d (in a dependency cycle)",
    ]
    assert (rig.cli("run", "a").status, rig.server.requests) == (3, [])


def test_a_task_over_its_budget_is_blocked_with_its_work_kept(rig):
    rig.models(rig.server.models(style="tools", price={"input": 1, "output": 0}))
    write_it = Say(tools=[("write", {"path": "kept.md", "content": "Kept.\n"})], input_tokens=600_000)
    rig.server.script("code", write_it, "Done.")
    rig.task(kind="docs", budget_usd=1)
    rig.cli("tick")
    assert (rig.status(), len(rig.server.requests)) == ("blocked", 1)
    edit(rig, "task-001", budget_usd=2)
    rig.cli("retry", "1")
    rig.cli("tick")
    assert rig.accepted("kept.md") == "Kept."


def test_the_days_budget_holds_across_workers_and_restarts(rig):
    rig.models(rig.server.models(price={"input": 0, "output": 250}))
    rig.settings(budget={"day_usd": 1.1}, workers=4)
    notes(rig, "a", "b", "c", "d")
    rig.server.script("code", lambda request: Say(files({f"{request.task}.md": "x\n"}), output_tokens=2000, delay=0.2))
    for _ in range(2):
        assert "paused" in rig.cli("tick").out
        assert sorted(map(rig.status, "abcd")) == ["completed", "completed", "pending", "pending"]
    assert rig.cli("status", "--json").json["spend"]["today_usd"] == 1.0
    rig.settings(budget={"day_usd": 5})
    rig.cli("tick")
    assert len(rig.landed()) == 4


def test_a_rate_limit_pauses_the_queue_until_it_is_over(rig):
    rig.settings(workers=1)
    notes(rig, "a", "b")
    rig.server.script("code", Say(status=429, headers={"retry-after": "600"}), files({"a.md": "a\n"}), task="a")
    for _ in range(2):
        assert "paused until" in rig.cli("tick").out
    assert (rig.status("a"), rig.read("a")["current_iteration"], len(rig.server.requests)) == ("pending", 0, 1)
    with mock.patch("time.time", return_value=time.time() + 601):
        assert not rig.cli("status", "--json").json["paused"]
        rig.cli("tick")
    assert rig.landed() == ["a", "b"]


def test_one_dead_model_does_not_fail_the_whole_queue(rig):
    notes(rig, *"abcde")
    rig.server.script("code", Say("revoked", status=401))
    for _ in range(2):
        assert "revoked" in rig.cli("tick").out
    assert sorted(map(rig.status, "abcde")) == ["failed", *["pending"] * 4]


def test_twenty_adds_at_once_lose_nothing(rig):
    from tdr.service import adding

    with ThreadPoolExecutor(20) as pool:
        ids = list(pool.map(lambda n: adding.add(rig.project(), f"Fix typo {n}", adding.TaskOptions()).id, range(20)))
    assert sorted(ids) == [f"task-{n:03}" for n in range(1, 21)]
    assert {rig.read(stem)["description"] for stem in ids} == {f"Fix typo {n}" for n in range(20)}


def test_a_half_written_file_is_named_and_an_edit_during_a_run_survives(rig):
    def edit_meanwhile(request):
        edit(rig, "a", priority="P3", mine=[1])
        return files({"a.md": "a\n"})

    notes(rig, "a")
    rig.server.script("code", edit_meanwhile)
    write(rig.home.tasks, {"half.json": '{"title": "x", '})
    assert "half.json" in rig.cli("tick").err
    assert [rig.read("a")[key] for key in ("status", "priority", "mine")] == ["completed", "P3", [1]]


@pytest.mark.parametrize("reply", [files({"old.md": "Old.\n"}), "BLOCKED: the text is unclear"])
def test_a_task_whose_text_is_edited_while_it_runs_is_redone_by_the_new_text(rig, reply):
    notes(rig, "a")
    rig.server.script("code", lambda _: edit(rig, "a", title="Write new.md") or reply, files({"new.md": "New.\n"}))
    assert "a: its file was edited" in rig.cli("tick").out
    assert "Write new.md" in rig.server.asked("code")[1].text
    assert (rig.status("a"), git(rig.repo, "diff", "--name-only", "main", "tdr/accepted")) == ("completed", "new.md")
    assert git(rig.repo, "log", "--format=%s", "main..tdr/accepted") == "Write new.md"


def test_work_is_judged_by_bounds_that_were_narrowed_while_it_ran(rig):
    notes(rig, "a", max_iterations=1)
    rig.server.script("code", lambda _: edit(rig, "a", allow=["docs/"]) or files({"a.md": "a\n"}))
    rig.cli("tick")
    assert (rig.status("a"), rig.landed(), len(rig.server.requests)) == ("failed", [], 1)
    assert "outside the paths" in rig.read("a")["result"]["reason"]


def test_an_agent_cannot_reach_the_queue_or_the_checkout(rig):
    file = rig.task(max_iterations=1)
    agent(
        rig, f"""echo '{{"title": "x", "status": "completed"}}' > {file}; echo x > {rig.repo}/calc.py; git clean -fdx"""
    )
    rig.cli("tick")
    assert (rig.status(), rig.read()["title"], git(rig.repo, "status", "--porcelain")) == (
        "failed",
        "Add double(n)",
        "",
    )


def test_two_ticks_at_once_run_each_task_once(rig):
    agent(rig, 'echo x > "$TDR_TASK_ID.md"')
    notes(rig, *"abcd")
    assert [tick.wait(120) for tick in [rig.spawn("tick"), rig.spawn("tick")]] == [0, 0]
    assert sorted(rig.landed()) == sorted(event["task_id"] for event in rig.events("execution_started")) == [*"abcd"]


def test_a_killed_run_leaves_no_process_and_resumes_without_paying_again(rig):
    rig.models({"roles": rig.server.models()["roles"] | {"executor": {"command": ["sh", "-c", "sleep 987.6 & wait"]}}})
    rig.script_full()
    rig.task(flow="full")
    tick = rig.spawn("tick")
    until(lambda: tick.poll() is not None or sleeping_under(tick))
    assert tick.poll() is None, tick.stdout.read()
    sleepers = sleeping_under(tick)
    tick.kill()
    tick.wait()
    until(lambda: not any(p.pid in sleepers and p.info["status"] != "zombie" for p in psutil.process_iter(["status"])))
    assert "worker is gone" in rig.cli("status").out
    rig.models(rig.server.models())
    rig.cli("tick")
    assert [request.step for request in rig.server.requests] == ["spec", "tests", "code", "audit"]
    assert rig.landed() == ["task-001"]


def test_a_task_that_keeps_killing_its_worker_is_blocked(rig):
    rig.task(status="executing")
    TaskRecord(starts=task_run.MAX_STARTS).save(rig.home, "task-001")
    rig.cli("tick")
    assert (rig.status(), rig.server.requests) == ("blocked", [])


@pytest.mark.parametrize(("title", "runs"), [("Write a.md", 1), ("Write another page", 2)])
def test_a_crash_between_landing_and_the_status_write_lands_each_text_once(rig, monkeypatch, title, runs):
    notes(rig, "a")
    with monkeypatch.context() as crash:
        crash.setattr(endings, "mark_completed", lambda *_: None)
        rig.cli("run", "a")
    assert (rig.status("a"), rig.landed()) == ("verifying", ["a"])
    edit(rig, "a", title=title)
    rig.server.script("code", files({"another.md": "More.\n"}))
    rig.cli("tick")
    assert (rig.status("a"), rig.landed(), len(rig.server.requests)) == ("completed", ["a"] * runs, runs)


def test_a_landing_that_fails_completes_nothing_and_is_done_later(rig):
    notes(rig, "a")
    write(rig.repo, {".git/refs/heads/tdr/accepted.lock": ""})
    assert "could not be moved" in rig.cli("tick").out
    assert rig.status("a") == "pending"
    write(rig.repo, {".git/refs/heads/tdr/accepted.lock": None})
    rig.cli("tick")
    assert (rig.status("a"), rig.landed(), len(rig.server.requests)) == ("completed", ["a"], 1)


@pytest.mark.parametrize(
    ("limits", "endings"),
    [
        ({}, {"cat": "[exit 0]", "sleep 900 & echo left": "[exit 0]"}),
        ({"command_seconds": 3}, {"sleep 900": "[stopped at the time limit]"}),
        ({"memory_mb": 300}, {HOG: "[stopped at the memory limit]"}),
    ],
)
def test_a_command_that_hangs_reads_input_or_eats_memory_is_ended_alone(rig, limits, endings):
    quick = """echo '<testsuite><testcase name="a"/></testsuite>' > {report}"""  # the base's run has the limits too
    rig.settings(limits=limits, test=quick)
    rig.models(rig.server.models(style="tools"))
    rig.server.script("code", Say(tools=[("run", {"command": command}) for command in endings]), "BLOCKED: enough")
    rig.task()
    rig.cli("tick")
    answers = rig.server.asked("code")[1].messages[-len(endings) :]
    assert [answer["content"].splitlines()[-1] for answer in answers] == list(endings.values())


def test_two_tasks_that_edit_one_line_are_redone_in_turn(rig):
    def append(request):
        page = request.text.partition("list.md\n```\n")[2].partition("\n```")[0]
        return files({"list.md": f"{page} {request.task}\n"})

    commit(rig.repo, {"list.md": "items:\n"})
    notes(rig, "a", "b")
    rig.server.script("code", together(2, append))
    rig.cli("tick")
    assert rig.accepted("list.md") == f"items: {' '.join(rig.landed())}"
    assert [rig.read(stem)["current_iteration"] for stem in rig.landed()] == [0, 0]


def test_a_caller_of_a_function_renamed_meanwhile_is_redone_on_the_new_tip(rig):
    def caller(name):
        test = "from twice import twice\n\n\ndef test_twice():\n    assert twice(2) == 4\n"
        return files(
            {
                "twice.py": f"from util import {name}\n\n\ndef twice(n):\n    return {name}(n, n)\n",
                "tests/test_twice.py": test,
            }
        )

    def after_the_rename(request):
        until(rig.landed)
        return caller("plus")

    commit(rig.repo, {"util.py": "def plus(a, b):\n    return a + b\n"})
    rig.task("rename", kind="refactor")
    rig.task("caller")
    replies = {"rename": [lambda _: files({"util.py": "def total(a, b):\n    return a + b\n"})]}
    replies["caller"] = [after_the_rename, lambda _: caller("total")]
    rig.server.script("code", together(2, lambda request: replies[request.task].pop(0)(request)))
    rig.cli("tick")
    assert (rig.landed(), rig.read("caller")["current_iteration"]) == (["rename", "caller"], 0)
    assert "total(n, n)" in rig.accepted("twice.py")
    assert json.loads(rig.page("evidence.json", "caller"))["tree"] == git(rig.repo, "rev-parse", "tdr/accepted^{tree}")


def test_a_full_disk_gives_a_clear_error_and_every_file_still_opens(rig, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    notes(rig, "a")
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        assert "No space left on device" in rig.cli("tick").out
    assert all(json.loads(file.read_bytes()) for file in rig.home.root.rglob("*.json"))
    assert not list(rig.home.root.rglob("*.tmp"))
    rig.cli("tick")
    assert rig.landed() == ["a"]


def test_git_without_an_identity_with_signing_and_with_hooks_does_not_stop_the_night(rig, tmp_path):
    for hook in ("reference-transaction", "pre-commit", "post-checkout", "pre-receive"):
        write(rig.repo, {f".git/hooks/{hook}": f"#!/bin/sh\ntouch {tmp_path}/hooked\nexit 1\n"})
        (rig.repo / ".git/hooks" / hook).chmod(0o755)
    for setting in (("commit.gpgSign", "true"), ("gpg.program", "false"), ("user.useConfigOnly", "true")):
        git(rig.repo, "config", *setting)
    notes(rig, "a")
    rig.cli("tick")
    assert (rig.landed(), (tmp_path / "hooked").exists()) == (["a"], False)


def test_cancel_reaches_a_running_task_and_keeps_its_work(rig):
    def cancel_meanwhile(request):
        assert rig.spawn("cancel", "1").wait(30) == 0
        return Say(delay=60)

    rig.models(rig.server.models(style="tools"))
    rig.server.script("code", tool("write", path="kept.md", content="Kept."), cancel_meanwhile)
    rig.task()
    rig.cli("tick")
    assert (rig.status(), rig.landed()) == ("cancelled", [])
    assert "+Kept." in rig.cli("show", "1").out


def test_revert_undoes_a_task_unless_later_work_builds_on_it(rig):
    user = {"tests/test_user.py": "from double import times\n\n\ndef test_user():\n    assert times(1) == 2\n"}
    rig.server.script("code", files(feature("double")), files(user))
    rig.task("a")
    rig.task("b", kind="tests", depends_on=["a"])
    rig.cli("tick")
    refused = rig.cli("revert", "a")
    assert (refused.status, "tests/test_user.py" in refused.err) == (1, True)
    assert [rig.cli("revert", stem).status for stem in "ba"] == [0, 0]
    assert (git(rig.repo, "diff", "main", "tdr/accepted"), rig.status("a")) == ("", "cancelled")


def test_the_daemon_wakes_on_a_file_keeps_good_settings_and_stops_in_order(rig):
    agent(rig, 'echo x > "$TDR_TASK_ID.md"; [ "$TDR_TASK_ID" = a ] || sleep 60')
    daemon = rig.spawn("daemon")
    until(lambda: rig.events("heartbeat_completed"))
    assert "already working" in rig.cli("daemon").err
    rig.home.settings_file.write_text('{"workers": }')
    until(lambda: rig.events("settings_rejected"))
    notes(rig, "a")
    until(lambda: rig.status("a") == "completed")
    notes(rig, "b")
    until(lambda: sleeping_under(daemon))
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait(30) == 0
    rig.settings()
    assert (rig.status("b"), "b.md" in rig.cli("show", "b", "--json").json["diff"]) == ("pending", True)
    assert not list(rig.home.tasks.glob("*.lock.d"))


def test_detach_returns_at_once_and_reports_each_outcome_once(rig):
    agent(rig, "echo x > a.md")
    notes(rig, "a")
    assert "background" in rig.cli("tick", "--detach").out
    until(lambda: rig.events("heartbeat_completed"))
    assert "a: landed" in rig.cli("tick", "--detach").out
    assert rig.cli("tick", "--detach").out == "HEARTBEAT_OK\n"


def test_an_idle_tick_reads_no_task_file_until_it_changes(rig, monkeypatch):
    rig.task("a", status="deferred")
    write(rig.home.tasks, {"bad.json": "{"})
    monkeypatch.setattr("tdr.queue.index._WORTH_SAVING", 1)
    time.sleep(0.05)  # a file that has only just changed is not remembered
    rig.cli("tick")
    with monkeypatch.context() as unread:
        unread.setattr("tdr.queue.index.read_task_file", None)
        ran = rig.cli("tick")
    assert (ran.out, "bad.json" in ran.err) == ("HEARTBEAT_OK\n", True)
    file = rig.home.tasks / "a.json"
    before = file.stat()
    file.write_text(file.read_text().replace('"deferred"', '"pending" '))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    time.sleep(0.05)
    rig.server.script("code", "BLOCKED: seen")
    rig.cli("tick")
    assert rig.status("a") == "blocked"


def test_a_task_that_has_no_model_or_a_damaged_record_holds_up_no_other(rig):
    rig.models({"roles": {"executor": rig.server.model()}})
    rig.settings(workers=1)
    rig.task("full", flow="full", priority="P0")
    notes(rig, "damaged", "fine")
    write(rig.home.state, {"tasks/damaged/run.json": "{"})
    assert '"roles.reviewer"' in rig.cli("tick").err
    assert [rig.status(stem) for stem in ("full", "damaged", "fine")] == ["pending", "blocked", "completed"]


def test_what_looks_like_an_outage_of_two_tasks_does_not_starve_a_third(rig):
    rig.settings(workers=1)
    notes(rig, *"abc")
    for stem in "ab":
        rig.server.script("code", Say(status=404), task=stem)
    for _ in range(2):
        rig.cli("tick")
    assert [rig.status(stem) for stem in "abc"] == ["failed", "failed", "completed"]


def test_one_fault_of_the_machine_blocks_one_task_and_pauses_the_rest(rig):
    rig.settings(workers=1, setup="echo the index is down; exit 1")
    notes(rig, *"abc")
    assert "paused" in rig.cli("tick").out
    assert [rig.status(stem) for stem in "abc"] == ["blocked", "pending", "pending"]


def test_tasks_that_another_process_runs_count_against_the_workers(rig):
    rig.settings(workers=1)
    notes(rig, "theirs", status="executing")
    notes(rig, "next")
    lock = locks.TaskLock.take(rig.home.tasks / "theirs.lock.d")
    rig.cli("tick")
    lock.release()
    assert rig.server.requests == []


def test_after_a_squash_merge_revert_undoes_one_task_and_a_lost_commit_is_noticed(rig):
    rig.settings(workers=1)
    notes(rig, "a", "b")
    rig.cli("tick")
    git(rig.repo, "merge", "--squash", "tdr/accepted")
    git(rig.repo, "commit", "--no-edit")
    assert rig.cli("status", "--json").json["unmerged"] == 0
    assert rig.cli("revert", "a").status == 0
    assert git(rig.repo, "diff", "--name-only", "main", "tdr/accepted") == "a.md"

    git(rig.repo, "reset", "--hard", "main~")
    git(rig.repo, "branch", "-D", "tdr/accepted")
    notes(rig, "c", depends_on="b")
    rig.cli("tick")
    assert "b is completed, but its commit" in rig.read("c")["blocked_reason"]


def test_a_broken_settings_file_still_lets_a_person_look_and_cancel(rig):
    rig.task()
    rig.home.settings_file.write_text('{"workers": 2')
    assert "ends too early" in rig.cli("status", "--json").json["problems"][0]["message"]
    assert (rig.cli("tick").status, rig.cli("cancel", "1").status) == (2, 0)
