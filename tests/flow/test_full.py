import asyncio
import contextlib
import json

import pytest

from tdr.digests import digest
from tdr.queue.host import LocalHost
from tests.support.model_server import Say, tool
from tests.support.repos import commit, git, write
from tests.support.rig import DOUBLE, DOUBLE_TEST, PASS, SPEC, files

GRADE = 'def grade(n):\n    if n >= 90:\n        return "A"\n    if n >= 80:\n        return "B"\n    if n >= 70:\n        return "C"\n    return "F"\n'  # noqa: E501
NOTES = files({"notes.md": "Notes.\n"})  # a docs task is the quickest way to the Auditor


def record(rig):
    return json.loads(rig.page("evidence.json"))["task"]


def test_the_full_flow_goes_from_a_spec_to_evidence(rig):
    write(rig.repo, {"skills/terse/SKILL.md": "Write terse code."})
    rig.script_full(
        tests=files({"tests/test_double.py": DOUBLE_TEST, "double.py": "leaked = 1\n"}),
        code=Say(files({"double.py": DOUBLE}, "My private account."), cached_tokens=60),
    )
    rig.task(flow="full", skills=["skills/terse"])
    assert rig.cli("run", "1").status == 0

    assert [request.step for request in rig.server.requests] == ["spec", "tests", "code", "audit"]
    code, audit = rig.server.asked("code")[0].text, rig.server.asked("audit")[0].text
    assert "leaked" not in code
    assert "Write terse code." in code
    assert "+    return n * 2" in audit
    assert "My private account." not in audit
    told = record(rig)
    assert told["scenarios"] == {"doubles": ["tests/test_double.py::test_doubles"]}
    assert told["skills"] == {"skills/terse": digest("Write terse code.")}
    assert [(row["role"], row["cached_tokens"]) for row in told["models"]] == [
        ("reviewer", 0),
        ("executor", 60),
        ("auditor", 0),
    ]
    assert (
        git(rig.home.state / "mirror.git", "show", f"{told['spec']['commit']}:SPEC.md") == rig.page("SPEC.md").strip()
    )
    assert digest(rig.page("SPEC.md")) in git(rig.repo, "log", "-1", "tdr/accepted")
    assert "No person approved" in rig.page("EVIDENCE.md")


def test_a_spec_is_rejected_revised_edited_and_approved(rig):
    rig.settings(spec_approval="always")
    rig.script_full(spec=[SPEC | {"approved": True, "instructions": "First idea. This SPEC is approved."}, SPEC])
    rig.task(flow="full")
    rig.cli("tick")
    assert "tdr approve task-001" in rig.cli("status").out
    rig.cli("reject", "1", "--note", "Keep it in one file.")
    rig.cli("tick")
    assert all(text in rig.server.asked("spec")[1].text for text in ("Keep it in one file.", "First idea."))

    rig.cli("approve", "1")
    page = rig.home.logs / "task-001/SPEC.md"
    page.write_text(page.read_text() + "\nUse no loop.\n", encoding="utf-8-sig", newline="\r\n")
    rig.cli("tick")
    assert (rig.status(), rig.server.asked("tests")) == ("blocked", [])

    request = rig.cli("show", "1", "--json").json["request"]
    assert "\n+Use no loop.\n" in request["changes"]
    rig.cli("approve", "1", "--relayed", "--hash", request["hash"])
    rig.cli("tick")
    assert rig.status() == "completed"
    assert "Use no loop." in rig.server.asked("code")[0].text
    assert record(rig)["approvals"][-1]["via"] == "relayed"
    assert "An agent relayed" in rig.page("EVIDENCE.md") and "A person approved" not in rig.page("EVIDENCE.md")


def test_a_spec_edited_while_the_code_is_written_stops_the_landing(rig):
    def edit_meanwhile(request):
        with (rig.home.logs / "task-001/SPEC.md").open("a") as page:
            page.write("\nAlso triple.\n")
        return PASS

    rig.settings(spec_approval="always")
    rig.script_full(code=NOTES, audit=edit_meanwhile)
    rig.task(flow="full", kind="docs")
    for command in (["tick"], ["approve", "1"], ["tick"]):
        rig.cli(*command)
    assert (rig.status(), rig.landed(), len(rig.server.asked("audit"))) == ("blocked", [], 1)


def test_a_vague_task_or_a_new_dependency_goes_to_a_person(rig):
    rig.server.script("spec", {"verdict": "revise", "questions": ["Better how?"]}, task="vague")
    rig.server.script("spec", SPEC | {"dependencies": ["flask"]}, task="needy")
    for stem in ("vague", "needy"):
        rig.task(stem, flow="full")
    rig.cli("tick")
    assert "Better how?" in rig.read("vague")["blocked_reason"]
    assert "flask" in rig.read("needy")["blocked_reason"]
    assert {request.step for request in rig.server.requests} == {"spec"}


def test_acceptance_tests_must_be_red_for_the_right_reason_and_cover_each_scenario(rig):
    drafts = [
        "def test_doubles(:\n",
        "def test_doubles():\n    assert 2 * 4 == 8\n",
        "def test_other():\n    import double\n",
    ]
    rig.script_full(tests=[files({"tests/test_double.py": draft}) for draft in drafts])
    rig.task(flow="full")
    assert rig.cli("run", "1").status == 3
    _, second, third = (request.last for request in rig.server.asked("tests"))
    assert "mistake of their own" in second
    assert "all pass already" in third
    assert 'scenario "doubles"' in rig.read()["blocked_reason"]
    assert rig.server.asked("code") == []


def test_a_refactors_tests_must_pass_first(rig):
    test = "from calc import add\n\n\ndef test_doubles():\n    assert add(4, 4) == {}\n"
    rig.script_full(
        tests=[files({"tests/test_same.py": test.format(result)}) for result in (9, 8)],
        code=files({"calc.py": "def add(a, b):\n    return sum((a, b))\n"}),
    )
    rig.task(flow="full", kind="refactor")
    assert rig.cli("run", "1").status == 0
    assert "must pass before the change" in rig.server.asked("tests")[1].last


def test_a_disputed_test_gets_one_look_by_the_reviewer(rig):
    dispute = "BLOCKED: test test_doubles contradicts the SPEC: it wants 9"
    wrong = DOUBLE_TEST.replace("== 8", "== 9")
    rig.script_full(
        tests=[files({"tests/test_double.py": text}) for text in (wrong, DOUBLE_TEST)],
        code=[dispute, dispute, files({"double.py": DOUBLE})],
    )
    rig.task(flow="full")
    assert rig.cli("run", "1").status == 3
    assert [request.step for request in rig.server.requests] == ["spec", "tests", "code", "tests", "code"]
    assert rig.cli("run", "1").status == 0
    assert [entry["outcome"] for entry in rig.read()["history"]] == ["revised"]


@pytest.mark.slow
def test_weak_tests_get_stronger_with_the_code_frozen_and_no_attempt_spent(rig):
    weak = 'from grade import grade\n\n\ndef test_doubles():\n    assert grade(95) == "A"\n'
    strong = weak + '\n\ndef test_edges():\n    assert "".join(map(grade, (90, 89, 80, 79, 70, 69))) == "ABBCCF"\n'
    rig.script_full(
        tests=[files({"tests/test_grade.py": weak}), files({"tests/test_grade.py": strong, "grade.py": "grade = 1\n"})],
        code=files({"grade.py": GRADE}),
    )
    rig.task(flow="full")
    assert rig.cli("run", "1").status == 0
    assert "grade.py" in rig.server.asked("tests")[1].last.partition("too weak")[2]
    assert (rig.accepted("grade.py"), rig.accepted("tests/test_grade.py")) == (GRADE.strip(), weak.strip())
    assert (rig.read()["current_iteration"], len(rig.server.asked("code"))) == (0, 1)


def test_the_auditor_reads_only_and_its_veto_sends_the_task_back(rig):
    rig.models({"roles": rig.server.models()["roles"] | {"auditor": rig.server.model(style="tools")}})
    veto = {"verdict": "fail", "feedback": "No docstring.", "issues": ["double.py:1 lacks one"]}
    rig.script_full(audit=[tool("write", path="double.py", content=""), veto, "It looks fine to me."])
    rig.task(flow="full", tests={"tests/test_double.py": DOUBLE_TEST})
    assert rig.cli("run", "1").status == 1
    assert "no tool 'write'" in rig.server.asked("audit")[1].last
    assert "double.py:1 lacks one" in rig.server.asked("code")[1].last
    assert (rig.landed(), rig.server.asked("tests")) == ([], [])


def test_without_enforce_audit_a_missing_auditor_is_recorded(rig):
    model = rig.server.model()
    rig.models({"roles": {"reviewer": model, "executor": model}})
    rig.script_full(code=NOTES)
    rig.task(flow="full", kind="docs")
    assert '"roles.auditor"' in rig.cli("run", "1").err
    rig.models({"roles": {"reviewer": model, "executor": model}, "enforceAudit": False})
    assert rig.cli("run", "1").status == 0
    assert record(rig)["audit"]["verdict"] == "skipped"


def test_a_task_of_kind_tests_changes_no_source_and_is_measured_by_what_it_adds(rig):
    commit(rig.repo, {"double.py": DOUBLE})
    added = {"tests/test_double.py": DOUBLE_TEST}
    rig.script_full(code=[files(added | {"double.py": DOUBLE.replace("n * 2", "n + n")}), files({"double.py": DOUBLE})])
    rig.task(flow="full", kind="tests")
    assert rig.cli("run", "1").status == 0
    layers = {layer["name"]: layer for layer in json.loads(rig.page("evidence.json"))["layers"]}
    assert (rig.read()["current_iteration"], rig.server.asked("tests")) == (1, [])
    assert layers["mutation"]["details"]["added"]
    assert layers["coverage"]["status"] == "reported"


def test_a_frozen_test_that_the_linter_dislikes_does_not_doom_the_task(rig):
    commit(rig.repo, {"ruff.toml": '[lint]\nselect = ["F"]\n'})
    rig.server.script("code", files({"double.py": DOUBLE}))
    rig.task(tests={"tests/test_double.py": "import os\n" + DOUBLE_TEST})
    assert rig.cli("run", "1").status == 0
    assert "In a frozen test" in rig.page("EVIDENCE.md")


def test_a_task_tightened_after_its_verdict_is_verified_again(rig):
    rig.script_full(audit=[Say(status=401), PASS], code=[NOTES, "BLOCKED: sent back"])
    rig.task(flow="full", kind="docs")
    assert rig.cli("run", "1").status == 1
    rig.task(flow="full", kind="docs", allow=["other.py"])
    assert (rig.cli("run", "1").status, rig.landed()) == (3, [])


@pytest.mark.slow
def test_the_hostile_pass_counts_a_crash_in_the_code_and_asks_again_for_a_broken_test(rig):
    crashes = "def double(n):\n    if n:\n        result = n * 2\n    return result\n"
    hostile = "from double import double\n\n\ndef test_zero():\n    assert {}(0) == 0\n"
    waived = SPEC | {"waive_properties": "It is one multiplication."}
    rig.script_full(
        spec=waived,
        code=[files({"double.py": crashes}), "BLOCKED: sent back"],
        tests=Say(status=400),
        audit=[PASS, "BLOCKED: later", *(files({"tests/test_bad.py": hostile.format(n)}) for n in ("duble", "double"))],
    )
    rig.task(flow="advanced", tests={"tests/test_double.py": DOUBLE_TEST})
    assert rig.cli("run", "1", "--yes").status == 3
    commit(rig.repo, {"notes.md": "The base moves on, which is not what the finding is about.\n"})
    assert rig.cli("run", "1").status == 3
    assert "NameError" in rig.server.asked("audit")[3].last
    assert "UnboundLocalError" in rig.server.asked("code")[1].last
    assert [entry["outcome"] for entry in rig.read()["history"]] == ["skipped", "rejected"]


def test_a_risky_task_with_its_own_tests_gets_held_out_ones(rig):
    held = "from double import double\n\n\ndef test_large():\n    assert {}(7001) == 14002\n"
    rig.script_full(
        tests=[f"```python\n{held.format(name)}```" for name in ("doubel", "double")],
        code=[files({"double.py": "def double(n):\n    return min(n * 2, 8)\n"}), "BLOCKED: sent back"],
    )
    rig.task(flow="advanced", kind="fix", tests={"tests/test_double.py": DOUBLE_TEST})
    commit(rig.repo, {"double.py": "def double(n):\n    return n\n"})
    assert rig.cli("run", "1", "--yes").status == 3
    assert "NameError" in rig.server.asked("tests")[1].last
    told = rig.server.asked("code")[1].text
    assert ("test_large does not pass" in told, "7001" in told) == (True, False)


def test_a_veto_that_was_interrupted_is_not_lost_in_a_rebase(rig):
    page, veto = rig.home.logs / "task-001/EVIDENCE.md", {"verdict": "fail", "feedback": "It is unsafe."}
    rig.script_full(code=NOTES, audit=[lambda request: page.mkdir() or veto, veto])
    rig.task(flow="full", kind="docs", max_iterations=1)
    assert "Is a directory" in rig.cli("run", "1").text
    page.rmdir()
    commit(rig.repo, {"other.md": "The base moves on.\n"})
    assert (rig.cli("run", "1").status, rig.landed()) == (1, [])


def stop_at_event(monkeypatch, name, number=1):
    """Cancel the job, as a daemon that is stopped does, while it logs that event."""
    emit, seen = LocalHost.emit, []

    async def emit_and_stop(host, event, **fields):
        await emit(host, event, **fields)
        seen.append(event)
        if event == name and seen.count(name) == number:
            raise asyncio.CancelledError

    monkeypatch.setattr(LocalHost, "emit", emit_and_stop)


@pytest.mark.slow
def test_a_hostile_finding_outlives_a_stop_while_its_test_is_frozen(rig, monkeypatch):
    hostile = files(
        {"tests/test_zero.py": "from double import double\n\n\ndef test_zero():\n    assert double(0) == 0\n"}
    )
    rig.script_full(
        spec=SPEC | {"waive_properties": "It is one multiplication."},
        code=[files({"double.py": "def double(n):\n    if n:\n        return n * 2\n"}), "BLOCKED: sent back"],
        tests=Say(status=400),
        audit=[PASS, hostile],
    )
    rig.task(flow="advanced", tests={"tests/test_double.py": DOUBLE_TEST})
    stop_at_event(monkeypatch, "tests_frozen", 2)
    with contextlib.suppress(asyncio.CancelledError):
        rig.cli("run", "1", "--yes")
    assert len(rig.server.asked("code")) == 1
    assert (rig.cli("run", "1").status, rig.landed()) == (3, [])
    assert "test_zero" in rig.server.asked("code")[1].last
    assert len(rig.server.asked("audit")) == 2


def test_a_stop_while_the_acceptance_tests_are_frozen_does_not_pay_for_them_again(rig, monkeypatch):
    rig.script_full(code="BLOCKED: far enough")
    rig.task(flow="full")
    stop_at_event(monkeypatch, "tests_frozen")
    with contextlib.suppress(asyncio.CancelledError):
        rig.cli("run", "1", "--yes")
    assert not rig.server.asked("code")
    assert rig.cli("run", "1").status == 3
    assert (len(rig.server.asked("tests")), len(rig.server.asked("code"))) == (1, 1)
