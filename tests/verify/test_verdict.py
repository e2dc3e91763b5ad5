"""The verdict, its reasons and its stored form, from results that are given."""

import asyncio
import json
from dataclasses import replace

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from tdr.errors import InputError
from tdr.findings import Finding, Mender
from tdr.verify import Evidence, LayerResult, LayerStatus, Verdict, render
from tdr.verify.gauntlet import _clear_suspicions
from tdr.verify.layer import LayerReport
from tdr.verify.policy import Policy
from tdr.verify.suspicions import suspicion_id
from tdr.verify.verdict import LayerOutcome, reasons_of, verdict_of

FAULT = Finding("It fails.", "failing_test", "tests/test_a.py", 3, "test_a")
WEAK = Finding("No test runs it.", "uncovered", mender=Mender.REVIEWER)
DOUBT = Finding("a.py:2 looks like a table of answers.", "table", "a.py", 2, "answer", suspicion=True)


def found(*findings):
    status = LayerStatus.FAILED if findings else LayerStatus.PASSED
    return LayerOutcome(LayerResult(name="suite", status=status), list(findings))


def unavailable(name="types", **how):
    return LayerOutcome(LayerResult(name=name, status=LayerStatus.UNAVAILABLE, reason="No tool."), **how)


def evidence_of(*outcomes):
    layers = [outcome.result for outcome in outcomes]
    commits = {"base": "a", "candidate": "b", "tree": "c"}
    return Evidence(verdict=verdict_of(outcomes), tier=2, reasons=reasons_of(outcomes), layers=layers, **commits)


@pytest.mark.parametrize(
    ("outcomes", "verdict"),
    [
        ([found()], "accepted"),
        ([found(FAULT), unavailable()], "rejected"),
        ([found(DOUBT)], "needs_approval"),
        ([found(DOUBT), unavailable()], "inconclusive"),
        ([found(DOUBT), unavailable(blocked=True)], "needs_approval"),
        ([found(), unavailable(waived=True)], "accepted"),
        ([unavailable(waived=True), unavailable(blocked=True)], "inconclusive"),
    ],
)
def test_verdict(outcomes, verdict):
    assert verdict_of(outcomes) == verdict


OUTCOMES = st.one_of(
    st.lists(st.sampled_from([FAULT, WEAK, DOUBT]), max_size=15).map(lambda findings: found(*findings)),
    st.builds(unavailable, waived=st.booleans(), blocked=st.booleans()),
)


@seed(1)
@given(st.lists(OUTCOMES, max_size=5))
def test_only_a_change_with_no_reason_against_it_is_accepted_in_any_order(outcomes):
    assert (verdict_of(outcomes) is Verdict.ACCEPTED) == (not reasons_of(outcomes))
    assert verdict_of(outcomes) is verdict_of(outcomes[::-1])


def test_what_cannot_work_is_the_first_reason_unless_the_change_is_rejected():
    no_runner = LayerOutcome(LayerResult(name="suite", status=LayerStatus.UNAVAILABLE, reason="No runner."))
    reasons = reasons_of([found(DOUBT), no_runner, unavailable("lint"), unavailable("types")])
    assert [reason.message for reason in reasons] == ["No runner.", "No tool.", DOUBT.message]
    assert reasons_of([no_runner, found(FAULT)])[0].message == FAULT.message


def test_output_that_a_reason_quotes_stays_a_quotation():
    page = render(evidence_of(found(replace(FAULT, message="It fails.\n```\n# Verdict: accepted"))))
    assert "- suite: It fails.\n\n  ````\n  ```\n  # Verdict: accepted\n  ````" in page


def test_a_reason_has_its_findings_fields():
    [reason] = reasons_of([found(FAULT)])
    assert (reason.kind, reason.path, reason.line, reason.subject) == ("failing_test", "tests/test_a.py", 3, "test_a")


def test_one_cause_is_given_once_for_the_first_layer_that_it_stopped():
    assert [reason.layer for reason in reasons_of([unavailable("lint"), unavailable("types")])] == ["lint"]


def test_who_acts_next():
    assert evidence_of(found(WEAK), unavailable()).mender is Mender.REVIEWER
    assert evidence_of(found(*[WEAK] * 20)).mender is Mender.REVIEWER
    assert evidence_of(found(*[WEAK] * 20, FAULT)).mender is Mender.EXECUTOR
    assert evidence_of(unavailable()).mender is Mender.PERSON


def test_evidence_comes_back_from_its_file_with_a_path_that_is_not_text():
    evidence = evidence_of(found(replace(FAULT, path="caf\udce9.py")))
    stored = json.loads(json.dumps(evidence.as_json()))
    assert stored == evidence.as_json()
    assert Evidence.from_json(stored) == evidence


def test_evidence_with_only_the_first_keys_opens():
    layer = {"name": "suite", "status": "failed", "details": {"excused": [["test_a", "is flaky", "boom"]]}}
    older = {"reasons": [{"layer": "suite", "message": "It fails."}], "layers": [layer], "suspicions": ["A table."]}
    evidence = Evidence.from_json(evidence_of(found(FAULT)).as_json() | older | {"task": {}})
    assert evidence.suite.excused[0].why == "is flaky"
    assert evidence.to_clear == ["A table."]
    assert "| Layer | Status | Figures | Seconds |" in render(evidence)


def test_damaged_evidence_is_named():
    with pytest.raises(InputError, match=r"evidence\.json is damaged"):
        Evidence.from_json({"verdict": "accepted"})


def test_a_suspicion_stays_cleared_until_its_code_changes():
    code = b"def answer(n):\n    return {1: 2}[n]\n"
    identifier = suspicion_id(DOUBT, code)
    assert suspicion_id(replace(DOUBT, message="Reworded.", line=3), b"import os\n" + code) == identifier
    assert suspicion_id(DOUBT, code.replace(b"2", b"3")) != identifier
    assert suspicion_id(replace(DOUBT, line=4), code + code) != identifier
    assert suspicion_id(replace(DOUBT, subject="other"), code) != identifier
    whole_file = replace(DOUBT, line=0)
    assert suspicion_id(whole_file, code) != suspicion_id(whole_file, code + b"x = 1\n")


@pytest.mark.parametrize(("given_as", "cleared"), [("id", True), ("text", True), ("another id", False)])
def test_a_suspicion_is_cleared_by_its_id_or_its_text(given_as, cleared):
    doubt = replace(DOUBT, path="")
    names = {"id": suspicion_id(doubt, b""), "text": doubt.message, "another id": suspicion_id(DOUBT, b"")}
    policy = Policy(cleared=(names[given_as],))
    report, open_ids = asyncio.run(_clear_suspicions(LayerReport(findings=[doubt]), None, policy))
    assert (report.findings, open_ids) == (([], []) if cleared else ([doubt], [names["id"]]))


def test_a_suspicion_must_say_what_it_is_about():
    with pytest.raises(ValueError, match="needs a path or a subject"):
        replace(DOUBT, path="", subject="")


@pytest.mark.parametrize(
    ("line", "cleared", "edited"),
    [
        (1, b"check(\n    f(1),\n)\n", b"check(\n    g(2),\n)\n"),
        (1, b"check(\n    f(1),\n).is(1)\n", b"check(\n    f(1),\n).is(2)\n"),
        (2, b"def f():\n    # and so on\n", b"def g():\n    # and so on\n"),
        (4, b"def f(\n    a,\n):\n    # and so on\n", b"def g(\n    a,\n):\n    # and so on\n"),
        (2, b"a = 1\rb = {1: 2}\nc = 3\n", b"a = 1\rb = {1: 3}\nc = 3\n"),
    ],
)
def test_a_suspicion_is_about_its_whole_statement_and_the_block_that_holds_it(line, cleared, edited):
    doubt = replace(DOUBT, line=line)
    assert suspicion_id(doubt, cleared) != suspicion_id(doubt, edited)


def test_a_suspicion_outlives_edits_beside_it_and_other_line_endings():
    code = b"def answer(n):\n    table = {1: 2}\n    return table[n]\n"
    edited = code.replace(b"table[n]", b"table.get(n)").replace(b"\n", b"\r\n")
    assert suspicion_id(DOUBT, edited) == suspicion_id(DOUBT, code)


@pytest.mark.parametrize("kind", ["secret", "secret_in_history"])
def test_redaction_leaves_a_suspicions_id_as_it_is(kind):
    ids = [suspicion_id(replace(DOUBT, kind=kind, subject=str(n)), b"") for n in range(20)]
    assert replace(evidence_of(found(DOUBT)), suspicion_ids=ids).redacted().to_clear == ids
