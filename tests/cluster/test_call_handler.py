"""The coordinator's end, driven with no server: fencing, and the checks before landing."""

import asyncio
from dataclasses import replace

import pytest

from tdr.cluster import checks, json_diff, messages
from tdr.cluster.call_handler import CallHandler
from tdr.cluster.workflows import Piece
from tdr.flow import stored
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.definition import definition_hash
from tdr.flow.job import Accepted, Failed, Job
from tdr.queue.host import LocalHost
from tdr.queue.records import TaskRecord
from tdr.verify import Evidence, Verdict
from tests.support import money
from tests.support.rig import DOUBLE
from tests.support.waiting import CEILING


async def dispatched(rig, **fields):
    rig.task(**fields)
    project = rig.project()
    task = project.store.read("task-001")
    host = LocalHost(project.store, project.settings, await project.workspace(), task, TaskRecord())
    base = await (await project.branch()).tip()
    return Job(run_id=host.record.run_id, stem=task.stem, task=task.data, base=base), host


def call(handler, attempt, number, message):
    return handler.take(Piece("dispatch", attempt, number, True), messages.encode_message(message))


def test_a_piece_acts_once_a_replaced_attempt_never_and_the_first_outcome_stands(rig):
    async def scenario():
        handler = CallHandler(*await dispatched(rig))

        def note(attempt, number, text):
            return call(handler, attempt, number, messages.EmitEvent("note", {"text": text}))

        def finish(attempt, number, reason):
            return call(handler, attempt, number, messages.JobFailed(Failed(reason)))

        taken = await asyncio.gather(note(1, 1, "first"), note(1, 1, "delivered twice"))
        taken += [await note(2, 1, "successor")]
        refused = [await note(1, 2, "late"), await finish(1, 3, "late")]
        taken += [await finish(2, 2, "in time")]
        refused += [await finish(3, 1, "again"), await note(2, 3, "after the end")]
        assert messages.REFUSED not in taken and set(refused) == {messages.REFUSED}
        assert handler.result.result() == Failed("in time")

    asyncio.run(scenario())
    assert [event["text"] for event in rig.events("note")] == ["first", "successor"]


def test_a_successor_gets_the_spec_that_a_lost_worker_wrote(rig):
    async def scenario():
        job, host = await dispatched(rig)
        handler = CallHandler(replace(job, spec="The old one."), host)
        await call(handler, 1, 1, messages.PublishPage("SPEC.md", "The revision."))
        answer, _ = messages.decode_answer((await call(handler, 2, 1, messages.OpenJob("w", [])))[1:])
        return answer.job.spec

    assert asyncio.run(scenario()) == "The revision."


def test_a_wait_for_the_days_budget_leaves_the_line_free_for_a_save(rig, monkeypatch):
    monkeypatch.setattr("tdr.cluster.call_handler.RESERVE_SECONDS", 0.05)
    rig.settings(budget={"day_usd": 1})

    async def scenario():
        job, host = await dispatched(rig)
        handler, (anothers, _) = CallHandler(job, host), await host.reserve(money.need(0.9))
        answers = [await asyncio.wait_for(call(handler, 1, 1, messages.ReserveMoney(money.need(0.5))), CEILING)]
        monkeypatch.setattr("tdr.cluster.call_handler.RESERVE_SECONDS", CEILING)
        await host.settle(anothers, money.paid(0.1))
        answers += [await call(handler, 1, 2, messages.ReserveMoney(money.need(0.5)))]
        return [type(messages.decode_answer(answer[1:])[0]) for answer in answers]

    assert asyncio.run(scenario()) == [messages.Acknowledged, messages.MoneyReserved]


def test_a_checkpoint_that_names_no_commit_is_not_stored(rig):
    async def scenario():
        job, host = await dispatched(rig)
        handler, state = CallHandler(job, host), Checkpoint.start("", "--all")
        saving = messages.SaveCheckpoint(json_diff.between({}, stored.dump_checkpoint(state)))
        assert await call(handler, 1, 1, saving) == messages.REFUSED
        assert isinstance(handler.result.exception(), ValueError) and not await host.latest()

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("none", ""),
        ("unsaved", "not the work of its last checkpoint"),
        ("two commits", "not one commit on"),
        ("trailer", "trailers are not this run's"),
        ("tree", "not one that the evidence accepts"),
        ("verdict", "not one that the evidence accepts"),
        ("outside", "other.py is outside the paths that may change"),
        ("protected", "tests/test_calc.py is deleted"),
    ],
)
def test_the_coordinator_checks_a_result_itself(rig, fault, words):
    async def objection():
        job, host = await dispatched(rig, allow=["double.py", "tests/"])
        mirror = host.workspace.mirror
        more = {"outside": {"other.py": ""}, "protected": {"tests/test_calc.py": None}}.get(fault, {})
        head = await mirror.amend(job.base, {"double.py": DOUBLE} | more, "Work")
        message = f"Work\n\nTDR-Task: task-001\nTDR-Run: {'another' if fault == 'trailer' else job.run_id}\n"
        commit = await mirror.commit(head, [head if fault == "two commits" else job.base], message)
        tree = await mirror.tree_id(job.base if fault == "tree" else commit)
        verdict = Verdict.REJECTED if fault == "verdict" else Verdict.ACCEPTED
        evidence = Evidence(verdict=verdict, base=job.base, candidate=commit, tree=tree, tier=1, reasons=[], layers=[])
        state = {"step": "done", "definition": definition_hash(host.task), "base": job.base, "head": head}
        state["candidate"] = head if fault == "unsaved" else commit
        state["evidence"] = evidence.as_json()
        state["granted"] = {"protected": ["tests/test_calc.py deleted"]}  # which no person approved
        await host.save(stored.load_checkpoint(state, "test"))
        return await checks.objection_to_result(job, host, Accepted(commit, job.base, evidence))

    said = asyncio.run(objection())
    assert words in said and bool(said) == bool(words)
