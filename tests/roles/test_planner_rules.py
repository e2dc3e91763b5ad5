import json
import random
from pathlib import Path

import pytest

from tdr.errors import InputError
from tdr.roles.plan import PRIORITIES, Recommendation
from tdr.roles.planner_rules import rate
from tdr.task import Flow
from tests.support.rig import files

REQUESTS = [
    line.split(" ", 2)
    for line in Path(__file__).with_name("planner_requests.txt").read_text("utf-8").splitlines()
    if not line.startswith("#")
]


@pytest.mark.parametrize("typed", [str, str.upper, "\ufeff{}。\r\n".format], ids=["plain", "capitals", "BOM and CRLF"])
def test_flow_and_kind(typed):
    plans = {text: rate(typed(text)) for _, _, text in REQUESTS}
    assert [[plan.flow.letter, plan.kind, text] for text, plan in plans.items()] == REQUESTS


def test_a_reason_quotes_the_word_as_it_was_typed():
    assert '"權限"' in rate("新增權限檢查").reasons[0]
    assert '"XSS"' in rate("Fix the XSS in previews").reasons[0]


@pytest.mark.parametrize(
    ("text", "size", "files"),
    [
        ("Refactor a.py, 99 lines", "small", "1-2"),
        ("Refactor 100 lines in three files", "medium", "3-5"),
        ("Refactor 500 lines in 5 files", "medium", "3-5"),
        ("Refactor over 500 lines in 6 files", "large", "6+"),
        ("Refactor 2k lines in 2 modules", "large", "1-2"),
        ("重構八百行，涉及１２個檔案", "large", "6+"),
        ("Fix the crash on line 900", "small", "1-2"),
        ("修复第 900 行的崩溃", "small", "1-2"),
    ],
)
def test_stated_numbers_set_the_extent(text, size, files):
    plan = rate(text)
    assert (plan.size, plan.files) == (size, files)


@pytest.mark.parametrize(
    ("text", "priority"),
    [("URGENT: fix it", 0), ("緊急修復", 0), ("尽快修复", 1), ("fix it", 2), ("fix it, not urgent", 3), ("不急", 3)],
)
def test_urgency_gives_the_priority(text, priority):
    assert PRIORITIES[rate(text).urgency] == f"P{priority}"


def test_risk_coupling_and_reversibility():
    typo, schema = rate("Fix a typo"), rate("Migrate the database schema in 8 files")
    assert (typo.risk, typo.coupling, typo.reversibility) == ("low", "low", "easy")
    assert (schema.risk, schema.coupling, schema.reversibility) == ("high", "high", "hard")


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("Add a parser and a printer", []),
        ("Add a prompt that asks for a name and then greets the user", []),
        ("Build a clock:\n- 24-hour display\n- no seconds\n- UTC only", []),
        ("Fix this:\n```\n- add one\n- add two\n```", []),
        ("Upgrade from 1.2 to 2.0", []),
        ("Add a parser, then write its docs", ["Add a parser", "write its docs"]),
        ("先實現解析器，然後更新說明。", ["先實現解析器", "更新說明"]),
        ("Todo:\r\n1. Add a\r\n   - with b\r\n2) Fix c", ["Add a", "Fix c"]),
        ("- [ ] add a\n- [ ] remove b", ["add a", "remove b"]),
        ("任務：1、新增匯出；2、修復匯入", ["新增匯出", "修復匯入"]),
    ],
)
def test_only_listed_pieces_of_work_become_subtasks(text, titles):
    assert [subtask.title for subtask in rate(text).subtasks] == titles


def input_tokens(plan):
    return {flow: tokens.input for flow, tokens in plan.estimate_tokens().items()}


def test_estimates_grow_with_the_flow_and_the_size():
    small, large = rate("Fix a typo"), rate("Rewrite the whole app")
    for estimate in (Recommendation.estimate_minutes, input_tokens):
        first, second, third = (estimate(small)[flow] for flow in Flow)
        assert first < second < third < estimate(large)[Flow.ADVANCED]


def test_a_saved_plan_is_queued_as_it_was_rated(rig):
    text = "緊急：1. 新增登入 2. 更新說明"
    plan, saved = rate(text), rig.cli("plan", text, "--json").json
    assert len(plan.subtasks) == 2
    assert (saved["flow"], saved["reasons"], saved["priority"]) == (plan.flow, list(plan.reasons), "P0")
    assert saved["minutes"] == plan.estimate_minutes()
    assert saved["subtasks"][1] == {"id": 1, "title": "更新說明", "description": ""}
    assert rig.cli("plan", "--confirm", "B").status == 0
    task = rig.read()
    assert (task["title"], task["kind"], task["priority"]) == (plan.title, plan.kind, "P0")
    assert [subtask["title"] for subtask in task["subtasks"]] == [subtask.title for subtask in plan.subtasks]


@pytest.mark.parametrize("damage", [{"version": 2}, {"flow": "fast"}, {"tokens": None}, {"priority": 1}])
def test_a_damaged_plan_is_bad_input(rig, damage):
    saved = rig.cli("plan", "Add a flag", "--json").json
    [file] = rig.home.root.rglob(f"{saved['plan_id']}.json")
    file.write_text(json.dumps(saved | damage))
    refused = rig.cli("plan", "--confirm", "B")
    assert (refused.status, "tdr plan" in refused.err) == (2, True)


def test_an_empty_request_is_bad_input():
    with pytest.raises(InputError, match="empty"):
        rate("\ufeff \r\n")


def test_any_text_gets_a_plan():
    chance = random.Random(1)
    words = [*(word for *_, text in REQUESTS for word in text.split()), *"{}()\n\x1b\udc80、", "十 行", "1.", "- "]
    for length in (*range(1, 60), 10_000):
        plan = rate("x " + " ".join(chance.choices(words, k=length)))
        assert plan.reasons
        assert 0 < len(plan.title) <= 72


def test_estimates_follow_the_size_that_a_planner_model_gives(rig):
    rig.models({"roles": {"planner": rig.server.model()}})
    rig.server.script("plan", {"flow": "C", "lines": 900})
    estimate = rate("Rewrite the whole app").estimate_tokens()
    large = {flow: {"input": tokens.input, "output": tokens.output} for flow, tokens in estimate.items()}
    assert rig.cli("plan", "Fix a typo", "--json").json["tokens"] == large


@pytest.mark.parametrize(
    ("text", "said", "kind"),
    [
        *(("Show the location", said, "feature") for said in ("chore", "docs", "tests", "refactor")),
        ("Show the location", "fix", "fix"),
        ("Update the README", "feature", "feature"),
        ("Update the README", "chore", "chore"),
    ],
)
def test_a_planner_model_cannot_spare_a_request_its_red_test(rig, text, said, kind):
    rig.models({"roles": {"planner": rig.server.model()}})
    rig.server.script("plan", {"flow": "A", "kind": said})
    planned = rig.cli("plan", text, "--json").json
    assert (planned["flow"], planned["kind"]) == ("simplified", kind)


def test_a_comment_does_not_answer_a_request_with_no_known_verb(rig):
    rig.server.script("code", files({"calc.py": "# TODO: refuse empty baskets\n" + rig.calc["calc.py"]}))
    assert rig.cli("add", "Empty baskets must not be ordered", "--flow", "A").status == 0
    assert (rig.cli("run", "1").status, rig.landed()) == (1, [])


def test_a_risk_at_the_end_of_a_long_request_counts():
    long = "Fix the off-by-one error in pagination.\n" + "The last item of a page is not there.\n" * 1500
    assert rate(long).flow == "simplified"
    assert rate(f"{long}Also change how passwords are hashed.").flow == "advanced"
