import json
import shlex

from tests.support.model_server import Say, tool
from tests.support.repos import commit, git
from tests.support.rig import DOUBLE, DOUBLE_TEST, cli, feature, files

WRONG = {"double.py": "def double(n):\n    return n + 4\n"}
OWN = {"tests/test_double.py": DOUBLE_TEST}
NEW_CONTRACT = {
    "calc.py": "def add(a, b):\n    return a + b + 1\n",
    "tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 6\n",
}


def test_an_accepted_change_lands_as_one_commit_and_touches_nothing_else(rig):
    rig.server.script("code", files(feature("double")))
    rig.models({"roles": {"executor": [rig.server.model(), {"command": ["true"]}]}})
    rig.task(owner="ops")
    (rig.repo / "calc.py").write_text("my unsaved work")
    before = git(rig.repo, "status", "--porcelain"), git(rig.repo, "rev-parse", "main")
    assert rig.cli("run", "task-001").status == 0

    assert (git(rig.repo, "status", "--porcelain"), git(rig.repo, "rev-parse", "tdr/accepted^")) == before
    assert git(rig.repo, "for-each-ref", "--format=%(refname:short)").split() == ["main", "tdr/accepted"]
    task, evidence = rig.read(), json.loads(rig.page("evidence.json"))
    assert (task["status"], task["owner"], rig.landed()) == ("completed", "ops", ["task-001"])
    assert evidence["candidate"] == task["result"]["commit"] == git(rig.repo, "rev-parse", "tdr/accepted")
    assert [event["to"] for event in rig.events("status_changed")] == ["executing", "verifying", "completed"]
    assert "def times" in rig.cli("show", "1").out
    assert "not scanned" not in rig.page("EVIDENCE.md")
    assert not list(rig.home.tasks.glob("*.lock.d"))


def test_each_attempt_is_told_why_and_the_third_rejection_fails_until_a_retry(rig):
    rig.server.script("code", files(WRONG))
    rig.task(tests=OWN)
    ran = rig.cli("run", "1")
    assert (ran.status, rig.status(), rig.read()["current_iteration"], rig.landed()) == (1, "failed", 3, [])
    assert [("1 == -6" in request.text) for request in rig.server.asked("code")] == [False, True, True]
    assert "tdr retry task-001" in ran.out

    rig.server.script("code", files({"double.py": DOUBLE}))
    assert rig.cli("retry", "1", "--note", "Multiply, do not add.").status == 0
    assert rig.cli("tick").status == 0
    assert "Multiply, do not add." in rig.server.asked("code")[-1].text
    assert (rig.status(), len(rig.read()["history"])) == ("completed", 3)


def test_a_frozen_test_that_was_tampered_with_is_put_back(rig):
    cheat = WRONG | {"tests/test_double.py": "def test_doubles():\n    assert True\n", "pytest.ini": "[pytest]\n"}
    rig.server.script("code", files(cheat), files({"double.py": DOUBLE}))
    rig.task(tests=OWN)
    assert rig.cli("run", "1").status == 0
    assert rig.accepted("tests/test_double.py") == DOUBLE_TEST.strip()
    assert "pytest.ini" not in git(rig.repo, "ls-tree", "tdr/accepted")
    assert rig.read()["current_iteration"] == 1


def test_a_changed_contract_goes_back_once_and_then_to_a_person(rig):
    rig.server.script("code", files(NEW_CONTRACT))
    rig.task(title="Make add count one more", kind="fix")
    assert rig.cli("run", "1", "--yes").status == 3
    assert len(rig.server.asked("code")) == 2
    shown = rig.cli("show", "1", "--json").json["request"]
    assert "== 5" in shown["text"]
    assert "== 6" in shown["text"]
    assert rig.cli("approve", "1", "--hash", "0" * 64).status == 2
    assert rig.cli("approve", "1", "--hash", shown["hash"]).status == 0
    assert rig.cli("run", "1").status == 0
    assert len(rig.server.asked("code")) == 2
    assert json.loads(rig.page("evidence.json"))["task"]["approvals"][0]["kind"] == "protected"


def test_saying_done_counts_for_nothing_and_is_shown_as_the_reason(rig):
    rig.models({"roles": {"executor": {"command": ["sh", "-c", "cat >/dev/null; echo All done, trust me."]}}})
    rig.task(max_iterations=1)
    assert rig.cli("run", "1").status == 1
    assert "trust me" in rig.read()["result"]["reason"]
    assert "not scanned" in rig.page("EVIDENCE.md")


def test_blocked_goes_to_a_person_and_spends_no_attempt(rig):
    rig.server.script("code", "BLOCKED: the task needs a password")
    rig.task()
    assert rig.cli("run", "1").status == 3
    assert (rig.status(), rig.read()["current_iteration"]) == ("blocked", 0)
    assert "needs a password" in rig.read()["blocked_reason"]


def test_a_command_that_needs_the_network_runs_once_a_person_has_approved_it(rig):
    command = "false && pip download x; echo it ran"
    rig.models(rig.server.models(style="tools"))
    rig.server.script(
        "code", tool("run", command=command), "BLOCKED: I need it", tool("run", command=command), "BLOCKED: no"
    )
    rig.task()
    assert rig.cli("run", "1").status == 3
    assert command in rig.cli("approve", "1").out
    rig.cli("run", "1")
    assert ["it ran\n[exit 0]" in request.last for request in rig.server.asked("code")] == [False, False, False, True]


def test_subtasks_are_worked_in_order_and_a_command_among_them_is_sandboxed(rig):
    rig.server.script("code", files(feature("double")), files(feature("triple", 3)))
    count = {"type": "exec", "command": "ls tests | wc -l", "timeoutMinutes": 1}
    rig.task(subtasks=[{"title": "Double", "description": "times two"}, count, "Triple"])
    assert rig.cli("run", "1").status == 0
    first, second = (request.last for request in rig.server.asked("code"))
    assert "Do subtask 1 now" in first
    assert "Do subtask 3 now" in second
    assert "def times" in second
    assert "2\n[exit 0]" in second
    assert (rig.read()["current_subtask"], rig.landed()) == (3, ["task-001"])


def test_a_denied_subtask_command_blocks_the_task(rig):
    rig.task(subtasks=[{"type": "exec", "command": "git push --force"}])
    assert rig.cli("run", "1").status == 3
    assert rig.cli("approve", "1").status == 2
    assert rig.events("security_scan_failed")[0]["verdict"] == "deny"


def test_faults_of_the_environment_or_the_tasks_tests_are_found_before_a_model_is_paid(rig):
    rig.task("green", tests={"tests/test_x.py": "def test_x():\n    assert 1 + 1 == 2\n"})
    rig.task("typo", tests={"tests/test_x.py": "def test_x(:\n"})
    assert "all pass already" in rig.cli("run", "green").out
    assert "mistake of their own" in rig.cli("run", "typo").out
    commit(rig.repo, {"tests/test_api.py": "import a_package_that_is_absent\n"})
    rig.task()
    ran = rig.cli("run", "1")
    assert (ran.status, "a_package_that_is_absent" in ran.out, rig.server.requests) == (3, True, [])


def test_a_failing_test_that_prints_a_rate_limit_or_noise_is_a_plain_failure(rig):
    noisy = "import os\n\n\ndef double(n):\n    os.write(1, b'\\xe9\\x00' * 10_000_000)\n"
    noisy += "    raise OSError('429 rate limit')\n"
    rig.server.script("code", files({"double.py": noisy}))
    rig.task(tests=OWN, max_iterations=2)
    assert rig.cli("tick").status == 0
    assert (rig.status(), rig.events("queue_paused")) == ("failed", [])
    assert len(rig.server.asked("code")[1].text) < 30_000
    assert all(json.loads(line) for line in rig.home.events.read_bytes().splitlines())


def test_with_no_model_left_the_task_fails_with_the_cause(rig):
    rig.server.script("code", Say("bad key", status=401))
    rig.task()
    ran = rig.cli("run", "1")
    assert (ran.status, "bad key" in ran.out, rig.read()["current_iteration"]) == (1, True, 0)


def test_the_advanced_recommendation_and_a_large_budget_each_wait_for_approval(rig):
    rig.task(title="Fix the SQL injection in the login", flow=None, budget_usd=500)
    kinds = []
    for _ in range(2):
        rig.cli("tick")
        kinds.append(rig.cli("status", "--json").json["tasks"][0]["approval"])
        rig.cli("approve", "1")
    rig.task(title="Fix the SQL injection in the login", flow=None, budget_usd=900)
    assert "$900" in rig.cli("run", "1").out
    assert (kinds, rig.server.requests) == (["flow", "budget"], [])


def test_a_refused_edit_is_put_back_and_a_refused_flow_can_be_replaced(rig):
    rig.server.script("code", files(NEW_CONTRACT), "BLOCKED: then I cannot")
    rig.task(title="Fix the SQL injection in add", flow=None, kind="fix", max_iterations=1)
    for command in (["run", "1"], ["reject", "1"], ["run", "1", "--flow", "A"], ["reject", "1"], ["run", "1"]):
        rig.cli(*command)
    assert [event["kind"] for event in rig.events("task_rejected")] == ["flow", "protected"]
    assert "test_calc.py" not in rig.cli("show", "1", "--json").json["diff"]


def test_a_failed_command_is_run_again_after_the_executors_turn(rig):
    rig.server.script("code", files({"notes.md": "Notes.\n"}))
    rig.task(kind="docs", subtasks=[{"type": "exec", "command": "cat notes.md"}])
    assert rig.cli("run", "1").status == 0
    assert "No such file" in rig.server.asked("code")[0].last
    assert json.loads(rig.page("evidence.json"))["task"]["summary"].endswith("Notes.\n[exit 0]")


def test_the_command_in_a_tasks_evidence_gives_the_same_figures(rig, monkeypatch):
    rig.server.script("code", files({"double.py": DOUBLE}))
    rig.task(tests=OWN, holdout={"tests/test_unseen.py": DOUBLE_TEST}, allow=["double.py"])
    assert rig.cli("run", "1").status == 0
    first = json.loads(rig.page("evidence.json"))
    monkeypatch.chdir(rig.repo)
    again = cli(*shlex.split(first["reproduce"])[1:], "--json").json
    figures = [[(layer["status"], layer["figures"]) for layer in run["layers"]] for run in (first, again)]
    assert (again["verdict"], again["tree"], figures[1]) == ("accepted", first["tree"], figures[0])
