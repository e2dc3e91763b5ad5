"""What runs off the event loop keeps its order, and a cancellation leaves nothing half done."""

import asyncio
import threading

import pytest

from tdr.errors import EnvironmentFault
from tdr.file_locks import locked
from tdr.queue.host import LocalHost
from tdr.queue.ledger import Ledger, Payer
from tdr.queue.records import TaskRecord
from tdr.queue.scheduler import Scheduler
from tdr.roles.single_reply import SingleReply
from tdr.service import foreground
from tdr.settings import Settings
from tests.support import money
from tests.support.model_server import tool
from tests.support.rig import files
from tests.support.waiting import CEILING


def test_a_reservation_that_is_cancelled_while_it_waits_for_the_ledger_holds_no_money(rig):
    async def scenario():
        with locked(rig.home.root):  # the loop must go on meanwhile, or this never ends
            reserving = asyncio.create_task(Ledger(rig.home).reserve(money.need(1), Payer("run", 5), Settings()))
            await asyncio.sleep(0)
            reserving.cancel()
        with pytest.raises(asyncio.CancelledError):
            await reserving

    asyncio.run(scenario())
    assert (list((rig.home.state / "holds").iterdir()), Ledger(rig.home).calls("run")) == ([], [])


def test_a_hosts_writes_keep_their_order_and_outlast_a_cancellation(rig):
    rig.task()
    store, gate = rig.project().store, threading.Event()
    host = LocalHost(store, Settings(), None, store.read("task-001"), TaskRecord())

    async def scenario():
        writes = [asyncio.create_task(host.in_order(gate.wait, CEILING))]
        for number in range(20):
            writes.append(asyncio.create_task(host.in_order(store.emit, "note", number=number)))
        await asyncio.sleep(0)
        for write in writes:
            write.cancel()
        gate.set()
        await asyncio.wait(writes)
        return [event["number"] for event in rig.events("note")]

    assert asyncio.run(scenario()) == list(range(20))


def test_a_task_that_is_claimed_as_the_queue_stops_is_put_back(rig):
    rig.task()
    project = rig.project()

    async def scenario():
        scheduler, loop = Scheduler(project.store, project), asyncio.get_running_loop()

        def stop_at_the_claim(event):
            if event.get("to") == "executing":
                loop.call_soon_threadsafe(scheduler.stop)

        project.store.listeners.append(stop_at_the_claim)
        await scheduler.run(forever=True)

    asyncio.run(scenario())
    assert [event["to"] for event in rig.events("status_changed")] == ["executing", "pending"]
    assert (list(rig.home.tasks.glob("*.lock.d")), rig.server.requests) == ([], [])


def test_a_task_whose_worker_has_not_taken_a_step_as_the_queue_stops_is_put_back(rig):
    rig.task()
    project = rig.project()

    class StoppedAtOnce(Scheduler):
        def _start(self, task):
            super()._start(task)
            self.stop()

    asyncio.run(StoppedAtOnce(project.store, project).run(forever=True))
    assert [event["to"] for event in rig.events("status_changed")] == ["executing", "pending"]


def test_a_run_in_the_foreground_that_is_cancelled_as_it_claims_its_task_puts_it_back(rig):
    rig.task()
    project = rig.project()

    async def scenario():
        running, loop = asyncio.create_task(foreground.run(project, "task-001")), asyncio.get_running_loop()
        cancelled = threading.Event()

        def cancel():
            running.cancel()
            cancelled.set()

        def cancel_at_the_claim(event):
            if event.get("to") == "executing":
                loop.call_soon_threadsafe(cancel)
                assert cancelled.wait(CEILING)  # the loop must go on meanwhile

        project.store.listeners.append(cancel_at_the_claim)
        with pytest.raises(asyncio.CancelledError):
            await running

    asyncio.run(scenario())
    assert [event["to"] for event in rig.events("status_changed")] == ["executing", "pending"]
    assert (list(rig.home.tasks.glob("*.lock.d")), rig.server.requests) == ([], [])


def stop_at(rig, name):
    """Work the queue, and stop it while the first event of that name is being written."""
    project = rig.project()

    async def scenario():
        scheduler, loop = Scheduler(project.store, project), asyncio.get_running_loop()
        stopped = threading.Event()

        def stop():
            scheduler.stop()
            stopped.set()

        def listen(event):
            if event["event"] == name:
                loop.call_soon_threadsafe(stop)
                stopped.wait(CEILING)

        project.store.listeners.append(listen)
        await scheduler.run(forever=True)

    asyncio.run(scenario())


@pytest.mark.slow
def test_a_stop_as_a_call_is_settled_keeps_the_reply_that_was_paid_for(rig):
    rig.task(kind="docs")
    rig.models(rig.server.models(style="tools", price={"input": 1, "output": 1}))
    rig.server.script("code", tool("write", path="page.md", content="Notes.\n"), "Done.")
    stop_at(rig, "model_called")
    rig.cli("tick")
    assert (rig.status(), rig.accepted("page.md"), len(rig.server.requests)) == ("completed", "Notes.", 2)


def test_a_stop_as_the_files_of_a_reply_are_written_does_not_pay_for_it_again(rig, monkeypatch):
    rig.task(kind="docs")
    rig.models(rig.server.models(style="files"))
    rig.server.script("code", files({"page.md": "Notes.\n"}))
    project, write = rig.project(), SingleReply._write

    async def scenario():
        running, loop = asyncio.create_task(foreground.run(project, "task-001")), asyncio.get_running_loop()

        def stop_and_write(reply, contents):
            loop.call_soon_threadsafe(running.cancel)
            return write(reply, contents)

        with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
            patch.setattr(SingleReply, "_write", stop_and_write)
            await running

    asyncio.run(scenario())
    assert rig.status() == "pending"
    rig.cli("run", "1")
    assert (rig.status(), rig.accepted("page.md"), len(rig.server.requests)) == ("completed", "Notes.", 1)


def test_no_more_money_is_reserved_after_an_event_could_not_be_written(rig):
    rig.task()
    store = rig.project().store
    host = LocalHost(store, Settings(), None, store.read("task-001"), TaskRecord())
    rig.home.events.mkdir()

    async def scenario():
        await host.emit("note")
        with pytest.raises(EnvironmentFault, match=r"events\.log"):
            await host.reserve(money.need(1))

    asyncio.run(scenario())
