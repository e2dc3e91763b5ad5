"""Checkpoints of both formats load whole, and the hashes that they store keep their values."""

import gzip
import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdr.digests import digest
from tdr.errors import InputError
from tdr.flow import progress, steps
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.definition import definition_hash, kind_of
from tdr.flow.policy import rules_hash
from tdr.flow.stored import dump_checkpoint, load_checkpoint, unknown_keys
from tdr.flow.turn_keys import turn_key
from tdr.models.reply import ToolCall
from tdr.roles.turn import SavedFile, Turn
from tdr.roles.verdicts import AuditVerdict
from tdr.settings import Settings
from tdr.task import TaskFile
from tdr.verify import Evidence, Reason, Verdict

OLD_EVIDENCE = {
    "version": 1,
    "verdict": "rejected",
    "base": "b",
    "candidate": "c",
    "tree": "t",
    "tier": 2,
    "reasons": [{"layer": "mutation", "message": "Weak."}],
    "layers": [],
}
EVIDENCE = Evidence(
    verdict=Verdict.REJECTED,
    base="b",
    candidate="c",
    tree="t",
    tier=2,
    reasons=[Reason("mutation", "Weak.")],
    layers=[],
)
JUDGED = {"evidence": EVIDENCE, "rules": "r"}
HOLDOUT = "The verifier rejected the last attempt:\n- holdout: 1 of 2 fail."
COMMAND = "The task's own command rejected the last attempt:\n`make` failed."
DOUBT = f"The held-out tests failed every attempt. {HOLDOUT}"


def old(step, **fields):
    first = {"version": 1, "step": step, "definition": "d", "base": "b", "head": "h"}
    return first | {"evidence": OLD_EVIDENCE, "judged_by": "r", "audit": {}, "probe": {}, "asked": {}} | fields


def load(data):
    return load_checkpoint(json.loads(json.dumps(data)), "run.json")


def released_files():
    archive = Path(__file__).parents[1] / "stored/85a2dd5.json.gz"
    return json.loads(gzip.decompress(archive.read_bytes()))["files"]


@pytest.mark.parametrize(
    ("data", "step"),
    [
        (old("specify", feedback="Revise it."), steps.Specify(feedback="Revise it.")),
        (old("approve"), steps.ApproveSpec()),
        (old("tests", advice="a", feedback="f"), steps.WriteTests(advice="a", then=steps.WriteCode(feedback="f"))),
        (old("tests", dispute="No."), steps.ReviewTests(doubt="No.", disputed=True, then=steps.WriteCode())),
        (old("tests", dispute=DOUBT), steps.ReviewTests(doubt=DOUBT, disputed=False, then=steps.WriteCode())),
        (old("code", feedback="f"), steps.WriteCode(feedback="f")),
        (old("code", feedback=HOLDOUT), steps.WriteCode(feedback=HOLDOUT, failed_check="holdout")),
        (old("code", feedback=COMMAND), steps.WriteCode(feedback=COMMAND, failed_check="command")),
        (old("verify", advice="a", new_note=True), steps.Verify(advice="a", has_new_note=True)),
        (old("verify", asked={"hash": "x", "grants": {}}), steps.AwaitApproval(**JUDGED)),
        (old("strengthen", advice="a"), steps.Strengthen(**JUDGED, advice="a")),
        (old("audit"), steps.Audit(**JUDGED)),
        (old("probe", advice="a"), steps.HostileProbe(**JUDGED, advice="a")),
        (old("done"), steps.Done(**JUDGED)),
        (old("done", evidence={}), steps.Verify()),
    ],
)
def test_each_old_step_goes_on_as_its_own_type(data, step):
    checkpoint = load(data)
    assert checkpoint.step == step
    assert load(dump_checkpoint(checkpoint)) == checkpoint


def test_approvals_and_audits_are_kept():
    asked = {"hash": "x", "grants": {"protected": ["tests/my test.py deleted"], "suspicions": ["A table."]}}
    audit = {"verdict": "pass", "feedback": "Fine.", "issues": []}
    granted = {"protected": ["a.py 1f"], "commands": ["make"]}
    checkpoint = load(old("verify", asked=asked, granted=granted, audit=audit, probe={"tree": "t", "result": "None."}))
    waiting = progress.Grants(protected=[progress.FileAtBlob("tests/my test.py", "deleted")], suspicions=["A table."])
    assert checkpoint.approvals.pending == progress.PendingApproval(hash="x", grants=waiting)
    assert checkpoint.approvals.granted.protected == [progress.FileAtBlob("a.py", "1f")]
    assert checkpoint.approvals.granted.commands == ["make"]
    assert checkpoint.audits.verdict == AuditVerdict("pass", "Fine.")
    assert checkpoint.audits.hostile_pass == progress.HostilePass(tree="t", result="None.")


@pytest.mark.parametrize(("step", "role", "tree"), [("code", "executor", ""), ("audit", "auditor", "t")])
def test_an_interrupted_turn_is_still_good_and_a_stale_one_is_not(step, role, tree):
    key = digest(json.dumps((role, tree, "b", "", 0, 0, "feedback", "left over", "")))
    turn = {"step": step, "steps": 1, "edits": {"a": {"kind": "file", "content": "\udcff"}, "b": None}}
    turn["unanswered"] = [{"id": "1", "name": "read", "arguments": "{}"}]
    turns = [turn | {"key": key}, turn | {"key": "of other files"}]
    checkpoint = load(old(step, feedback="feedback", advice="left over", turns=turns))
    asked_now = turn_key(checkpoint, role, tree, steps.instructions(checkpoint.step))
    assert [saved.key == asked_now for saved in checkpoint.turns] == [True, False]
    assert checkpoint.turns[0].edits == {"a": SavedFile("file", "\udcff"), "b": None}
    assert checkpoint.turns[0].unanswered == [ToolCall("1", "read", "{}")]


def test_the_releases_checkpoints_load_whole_and_their_hashes_still_match():
    files, judged = released_files(), 0
    home_settings = json.loads(files.get(".tdr/config/tdr.json", "{}"))
    names = [name for name in files if re.search(r"/[0-9a-f]{24}\.json$", name)]
    for name in names:
        data, stem = json.loads(files[name]), name.split("/")[-2]
        checkpoint = load(data)
        assert unknown_keys(data) == []
        assert (checkpoint.head, checkpoint.spec, checkpoint.frozen_tests) == (
            data["head"],
            data["spec"],
            data["frozen"],
        )
        assert (len(checkpoint.model_calls), len(checkpoint.attempts)) == (len(data["calls"]), len(data["history"]))
        task = TaskFile.parse(json.loads(files[f".tdr/tasks/{stem}.json"]), stem)
        if task.flow:
            assert definition_hash(task) == checkpoint.definition
        if checkpoint.is_verified:
            judged += 1
            run = SimpleNamespace(task=task, kind=kind_of(task), settings=Settings.parse(home_settings))
            assert rules_hash(run) == checkpoint.step.rules
    assert (len(names), judged) == (9, 2)


def test_the_hash_of_a_task_with_subtasks_and_tests_is_pinned():
    subtasks = [{"title": "Write it"}, {"title": "Build", "command": "make"}]
    task = TaskFile.parse({"title": "Add é", "flow": "B", "subtasks": subtasks, "tests": ["tests/test_a.py"]}, "task")
    assert definition_hash(task) == "4608a92af2336967c952e716f56d005420794ea00372e0cae93408ec223bb530"


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(InputError, match=r"run\.json: format version 3 is newer"):
        load(dump_checkpoint(Checkpoint.start("d", "b")) | {"version": 3})


@pytest.mark.parametrize(
    "damage", [{"step": "dance"}, {"frozen": []}, {"evidence": {"tier": 1}}, {"granted": {"commands": [1]}}]
)
def test_damage_is_told_as_such(damage):
    with pytest.raises(msgspec.ValidationError):
        load(old("done") | damage)


def test_unknown_keys_are_named_in_both_formats():
    for data in (old("code"), dump_checkpoint(Checkpoint.start("d", "b"))):
        assert unknown_keys(data | {"extra": 1}) == ["extra"]


TEXT = st.text(st.sampled_from('a \n"中\udcff'), max_size=5)
TEXTS = st.lists(TEXT, max_size=2)
BY_PATH = st.dictionaries(TEXT, TEXT, max_size=2)
OLD_CHECKPOINTS = st.builds(
    old,
    st.sampled_from(["specify", "approve", "tests", "code", "verify", "strengthen", "audit", "probe", "done"]),
    **dict.fromkeys(("candidate", "feedback", "advice", "dispute", "summary", "spec", "spec_commit"), TEXT),
    **dict.fromkeys(("frozen", "holdout", "equivalent", "prompts"), BY_PATH),
    **dict.fromkeys(("subtask", "rejected", "decided", "transcripts"), st.integers(0, 9)),
    **dict.fromkeys(("notes", "doubts"), TEXTS),
    rebased=st.booleans(),
    rounds=st.dictionaries(st.sampled_from([retry.value for retry in progress.LimitedRetry]), st.integers(0, 3)),
    turns=st.lists(st.fixed_dictionaries({"key": TEXT, "words": st.none() | TEXT, "asked": TEXTS}), max_size=2),
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(OLD_CHECKPOINTS)
def test_what_lasts_is_migrated_whole_and_survives_storing(data):
    checkpoint = load(data)
    assert load(dump_checkpoint(checkpoint)) == checkpoint
    kept = (
        vars(checkpoint.work) | vars(checkpoint.tests) | {"spec": checkpoint.spec, "notes": checkpoint.approvals.notes}
    )
    kept |= {"rejected": checkpoint.attempts_spent, "decided": checkpoint.decisions_taken}
    kept |= {"rounds": checkpoint.history.detours, "spec_commit": checkpoint.spec_commit}
    kept |= {"prompts": checkpoint.usage.prompts, "transcripts": checkpoint.usage.transcripts}
    assert kept == {name: data[name] for name in kept}
    assert checkpoint.turns == [Turn(**turn) for turn in data["turns"]]


def test_a_dump_is_not_changed_by_later_work():
    checkpoint = replace(Checkpoint.start("d", "b"), turns=[Turn(messages=[{"content": "long"}])])
    dumped = dump_checkpoint(checkpoint)
    checkpoint.turns[0].messages[0]["content"] = "short"
    assert dumped["turns"][0]["messages"] == [{"content": "long"}]


@pytest.mark.parametrize(
    ("missing", "head", "step", "loses"),
    [
        ({"h"}, "c", steps.Done, False),
        ({"c"}, "h", steps.Verify, False),
        ({"h", "c"}, "empty", steps.ApproveSpec, True),
    ],
)
def test_lost_commits_take_back_only_what_they_must(missing, head, step, loses):
    checkpoint = load(old("done", candidate="c", spec="page", rejected=1, granted={"commands": ["make"]}))
    left = checkpoint.without(missing, "empty")
    assert (checkpoint.loses_work(missing), left.head, type(left.step)) == (loses, head, step)
    assert missing.isdisjoint(left.commits)
    assert (left.spec, left.attempts_spent, left.approvals.granted.commands) == ("page", 1, ["make"])
