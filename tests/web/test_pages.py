import os
import re

import pytest

from tdr import events
from tdr.atomic import write_atomic
from tdr.digests import digest
from tdr.queue.pause import Pause
from tdr.queue.records import TaskRecord
from tdr.web import pages
from tdr.workspace.mirror import TreeEntry
from tests.support import money
from tests.support.repos import CALC, git
from tests.support.rig import DOUBLE_TEST, files
from tests.support.web import HOSTILE, SPEC, Page, ask, serving, stage

MUTANT = {"id": "m1", "path": "calc.py", "line": 6, "diff": "-    return a - b\n+    return a + b"}
LONGER = CALC["calc.py"] + "\n\ndef sub(a, b):\n    return a - b\n\n\ndef idle():\n    return None\n"


def decided(rig, stem="task-001"):
    return [(made.action, made.hash, made.note, made.via) for made in TaskRecord.load(rig.home, stem).decisions]


def test_a_home_that_does_not_exist_is_shown_empty_and_is_not_made(tmp_path):
    from tdr.home import Home
    from tdr.service.working_home import WorkingHome

    with serving(WorkingHome(Home(tmp_path / "none"))) as web:
        assert "tdr add" in web.get("/").text and "tdr add" in web.get("/queue").text
        assert "No model was called" in web.get("/spend").text
    assert not (tmp_path / "none").exists()


def test_what_needs_a_person_comes_first_with_the_pause_and_bad_files(rig, web):
    rig.task("task-001", title="Landed work", status="completed")
    ask(rig, "task-002", title="Asking work")
    rig.task("task-003", title="Waiting work", depends_on=[2])
    (rig.home.tasks / "half.json").write_text("{")
    Pause.begin(rig.home, "Every model is limited.", 0, "")
    words = Page(web.get("/")).words
    assert "1 task needs you" in words and "Every model is limited." in words and "half.json" in words
    assert words.index("double(4)") < words.index("Waiting work") < words.index("Landed work")
    assert "waits for task-002 (blocked)" in words


@pytest.mark.parametrize("action", ["approve", "reject"])
def test_an_answer_records_the_web_the_note_and_what_was_shown(rig, web, action):
    ask(rig)
    page = Page(web.get("/"))
    assert page.press(web, action, note="先看\r\n边界").status_code == 303
    assert page.press(web, action).status_code == 409
    assert decided(rig) == [(action, digest(SPEC), "先看\n边界", "web")] and rig.status() == "pending"


def test_nothing_is_decided_on_a_text_that_was_not_shown(rig, web):
    ask(rig)
    page = Page(web.get("/"))
    assert page.press(web, "approve", hash="").status_code == 409
    assert page.press(web, "retry").status_code == 409
    assert page.press(web, "merge").status_code == 400
    assert page.press(web, "approve", note="x" * 300_000).status_code == 413
    write_atomic(rig.home.logs / "task-001/SPEC.md", SPEC + "\nAlso drop the table.\n")
    refusal = page.press(web, "approve", note="my long note")
    assert refusal.status_code == 409 and decided(rig) == []
    assert all(text in refusal.text for text in ("has changed", "Also drop the table.", "my long note"))
    assert Page(refusal).press(web, "approve").status_code == 303


def test_retry_gives_a_failed_task_its_attempts_again(rig, web):
    rig.task(status="failed", current_iteration=3, result={"reason": "No attempt is left."})
    assert Page(web.get("/")).press(web, "retry", note="Use a loop.").status_code == 303
    assert decided(rig) == [("retry", "", "Use a loop.", "web")]
    assert (rig.status(), rig.read()["current_iteration"]) == ("pending", 0)


def test_any_id_leads_to_its_task_and_none_to_a_file(rig, web):
    for number, task_id in enumerate(["a/b c", "任务 一", "../../config/models", "x?y=1&token=#%2F+", 0, "-n"]):
        ask(rig, f"file-{number}", task_id=task_id, title=f"Odd number {number}")
        task = Page(web.get(Page(web.get("/")).links("/task")[0]))
        assert f"Odd number {number}" in task.words
        assert web.get(task.press(web, "approve").headers["location"]).status_code == 200
        assert rig.status(f"file-{number}") == "pending"
    write_atomic(rig.home.logs / "file-0/01-code.md", "# Executor")
    assert web.get("/transcript", params={"id": "a/b c", "name": "01-code.md"}).status_code == 200
    for name in ("../../config/models.json", "../events.log", str(rig.home.models_file), "*", "\0", ""):
        assert web.get("/transcript", params={"id": "a/b c", "name": name}).status_code == 404
    for route in ("/task", "/task?id=../config/tdr", "/task?id=%FF%00", "/static/..%2Fpages.py", "/nowhere"):
        assert web.get(route).status_code == 404


def test_users_and_models_text_stays_text_on_every_page(rig, web):
    text = f"{HOSTILE}\n\n[hidden]: http://127.0.0.1/taken\n\n\x1b]0;unseen\x07 \u202e"
    ask(rig, text=text, task_id=HOSTILE[:60], title=HOSTILE, description=text, blocked_reason=text)
    ask(rig, "task-002", kind="protected", text=f"{text}\n```diff\n+{text}", depends_on=[HOSTILE[:60], "<i id=taken>"])
    mutant = MUTANT | {"path": "<b id=taken>.html", "line": 1, "diff": text}
    stage(
        rig, {"<b id=taken>.html": text, "long.txt": HOSTILE * 20}, survivors=[mutant, mutant | {"id": "2", "line": 99}]
    )
    for name in ("01-code.md", "EVIDENCE.md"):
        write_atomic(rig.home.logs / "task-001" / name, text)
    events.append(rig.home.events, "attempt_rejected", task_id=HOSTILE[:60], by=text, reason=text)
    money.spend(rig.home, 1, role=text, model=text)
    for route in ("/", "/queue", "/spend", "/task", "/transcript"):
        reply = web.get(route, params={"id": HOSTILE[:60], "name": "01-code.md", "done": "retry"})
        page = Page(reply)
        assert reply.status_code == 200 and HOSTILE in page.words and not re.search("[\x1b\u202e]", reply.text)
        assert [tag for tag, _ in page.tags if tag in ("script", "img")] == ["script", "img"]  # the page's own
        assert not [found for _, found in page.tags if found.get("id") == "taken" or "style" in found]
        assert all(found.get("href", "/").startswith(("/", "#")) for _, found in page.tags)
        assert route == "/queue" or ("[hidden]: http" in page.words and "unseen" in page.words)


def test_survivors_and_uncovered_lines_stand_at_their_lines(rig, web):
    rig.task(status="completed")
    change = {"calc.py": LONGER, "图 1.png": b"\x89PNG\0", "tests/test_calc.py": None}
    stage(rig, change, survivors=[MUTANT, MUTANT | {"id": "m2", "path": "far.py"}], uncovered={"calc.py": [10]})
    reply = web.get("/task?id=1")
    words = " ".join(Page(reply).words.split())
    assert re.search(r"6\+ return a - b Surviving mutant No test fails [^7]* return a \+ b 7\+", words)
    assert words.count("no test runs this") == 1 and "10+no test runs this return None" in words
    assert '<span class="k">def</span>' in reply.text and "Surviving mutant at far.py:6" in words
    assert all(text in words for text in ("图 1.png new A binary file", "test_calc.py deleted", "typesunavailable"))


def test_damaged_details_in_the_evidence_are_named_on_the_page(rig, web):
    rig.task()
    stage(rig, {"calc.py": LONGER}, survivors=["typed by hand"])
    reply = web.get("/task?id=1")
    assert reply.status_code == 200
    assert "evidence.json is damaged" in Page(reply).words and "return a - b" in Page(reply).words


def test_a_spec_is_shown_as_it_is_typed_with_what_a_revision_dropped(rig, web):
    ask(rig, text=f"{SPEC}- Must not delete rows\n")
    Page(web.get("/")).press(web, "reject")
    typed = (
        f"{SPEC}Edit __init__.py, src/* and lib/*. <b>x</b> <!-- y --> [a](b) &amp; \\_\n\n| a |\n| - |\n| b | c |\n"
    )
    ask(rig, text=f"{typed}ad\u200bmin\U000e0041\n")
    for route in ("/", "/task?id=1"):
        words = Page(web.get(route)).words
        assert f"{typed}ad<U+200B>min<U+E0041>\n" in words and "\n-- Must not delete rows\n" in words


def test_the_diff_shows_what_lines_alone_do_not(rig, web):
    rig.task(status="completed")
    blob, commit = (git(rig.repo, "rev-parse", name) for name in ("HEAD:calc.py", "HEAD"))
    change = {
        "calc.py": TreeEntry("100755", blob),
        "link": TreeEntry("120000", blob),
        "vendor": TreeEntry("160000", commit),
        "tests/test_calc.py": "\ufeff" + CALC["tests/test_calc.py"].replace("\n", "\r\n"),
        "a\u202eb.py": TreeEntry("100644", blob),
        "b.py": "ad\u200bmin\u00a0= 1\n".encode() + b"# caf\xe9\n",
    }
    stage(rig, change)
    words = " ".join(Page(web.get("/task?id=1")).words.split())
    for fact in (
        "calc.py mode 100644 (plain file) → 100755 (executable)",
        "link new · mode 120000 (symbolic link)",
        f"vendor new · mode 160000 (submodule) · commit {commit[:12]}",
        "line endings LF → CRLF · byte order mark <U+FEFF> added",
        "a<U+202E>b.py",
        "ad<U+200B>min<U+00A0>= 1",
        "# caf\\xe9",
    ):
        assert fact in words


def test_a_secret_is_on_no_page_though_it_is_cut_or_highlighted(rig, web):
    secret = "ghp_" + "a1B2c3D4e5" * 4
    ask(rig, title=secret, description=secret, text=f"{SPEC}{secret}\n")
    rig.task("task-002", depends_on=[1])
    stage(rig, {"calc.py": f"{secret} = 1\n"})
    for route in ("/", "/queue", "/task?id=1"):
        words = Page(web.get(route)).words
        assert "[redacted]" in words and secret[:12] not in words


def test_findings_are_not_pinned_on_lines_that_have_changed_since(rig, web):
    rig.task(status="executing")
    stage(rig, {"calc.py": LONGER}, survivors=[MUTANT], uncovered={"calc.py": [10]}, later={"calc.py": "\n" + LONGER})
    text = web.get("/task?id=1").text
    assert "earlier state of the work" in text and "Surviving" not in text and "no test runs" not in text


def test_the_queue_is_paged_and_filtered(rig, web):
    for number in range(1, 121):
        rig.task(f"task-{number:03}", title=f"Straße {number}", status="completed" if number > 110 else "pending")

    def listed(**query):
        return [int(re.search(r"task-(\d+)", link)[1]) for link in Page(web.get("/queue", params=query)).links("/task")]

    assert sorted(listed() + listed(page=2) + listed(page=3)) == list(range(1, 121))
    assert listed(page="x") == listed(page=0) == listed(page="²") == list(range(1, 51))
    assert listed(page="9" * 5000) == listed(page=3)
    assert listed(q="STRASSE 117") == listed(q="117", show="landed") == [117]
    assert listed(q="117", show="waiting") == []
    assert f"/queue?show=waiting&page=2&token={web.token}" in Page(web.get("/queue?show=waiting")).links("/queue")


def test_an_unknown_cost_is_never_shown_as_nothing(rig, web):
    rig.task(status="completed", result={"cost_usd": None})
    money.spend(rig.home, None, role="executor", model="own/model")
    for route in ("/queue", "/spend", "/task?id=1"):
        words = Page(web.get(route)).words
        assert "unknown" in words and "$0" not in words
    money.spend(rig.home, 1.25, role="auditor", model="paid/model")
    assert "$1.25 + unknown for 2 model calls" in Page(web.get("/spend")).words


def test_an_unchanged_page_is_not_drawn_again(rig, web, monkeypatch):
    monkeypatch.setattr(pages, "_STALE_SECONDS", 10**10)
    known = {"if-none-match": web.get("/").headers["etag"]}
    assert web.get("/", headers=known).status_code == 304
    rig.task()
    assert web.get("/", headers=known).status_code == 200


def test_broken_files_are_named_and_the_page_goes_on(rig, web):
    ask(rig)
    ask(rig, "task-002", title="Sound work")
    (rig.home.state / "tasks/task-001/run.json").write_text("{")
    rig.home.settings_file.write_text("{")
    rig.home.events.write_bytes(os.urandom(500) + b'\n{"event": "tests_frozen", "task_id": 2, "timestamp": null}\n')
    assert all(text in web.get("/").text for text in ("tdr.json", "Sound work"))
    assert "run.json" in web.get("/task?id=1").text and "Tests frozen" in web.get("/task?id=2").text
    rig.settings(budget={"day_usd": 7})
    assert "$7.00 a day" in web.get("/spend").text and "tdr.json" not in web.get("/").text


@pytest.mark.slow
def test_a_real_run_is_approved_here_and_then_read_here(rig, web):
    code = (
        "def double(n):\n    if n > 1000:\n        raise OverflowError\n"
        + "    n = n + n\n    n = n - 1\n    return n + 1\n"
    )
    rig.settings(spec_approval="always")
    rig.task(flow="full")
    rig.script_full(
        tests=files({"tests/test_double.py": DOUBLE_TEST}),
        code=[files({"double.py": "def double(n):\n    return n\n"}), files({"double.py": code})],
    )
    rig.cli("tick")
    Page(web.get("/")).press(web, "approve", note="Keep it short.")
    rig.cli("tick")
    assert rig.landed() == ["task-001"] and "| web |" in rig.page("EVIDENCE.md")
    page = Page(web.get("/task?id=1"))
    assert re.search("(?s)Approved: spec.*Attempt 1.*Sent back by the verifier.*Attempt 2.*Landed as", page.words)
    assert re.search(r"(?s)n > 1000:\s+Surviving mutant.*no test runs this\s+raise OverflowError", page.words)
    assert "Keep it short." in web.get(page.links("/transcript")[-2]).text
    assert "tdr merge" in web.get("/").text and "executor" in web.get("/spend").text


def test_a_card_gives_each_finding_once(rig, web):
    findings = "- boundary: an old test is edited\n- suite: it now fails"
    ask(rig, kind="change", text=f"Accept this?\n\n{findings}\n", blocked_reason=f"It needs you:\n{findings}")
    ask(rig, "task-002", kind="change", text="Accept this?", blocked_reason="It needs you:\nfor another cause")
    page = web.get("/").text
    assert [page.count(words) for words in ("It needs you:", "an old test is edited", "another cause")] == [2, 1, 1]
