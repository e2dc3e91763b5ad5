"""Keeping a task in the flow that it began with, when the planner's rules have changed since."""

from contextlib import suppress
from dataclasses import replace

from tdr.errors import InputError
from tdr.flow.definition import definition_hash, flow_of
from tdr.queue import records
from tdr.queue.records import TaskRecord
from tdr.queue.store import Store
from tdr.task import Flow, TaskFile


def read_keeping_flow(store: Store, stem: str) -> TaskFile:
    """The task, which the caller has locked. If another rating would void its paid work, its file gets the flow."""
    task = store.read(stem)
    if task.flow:
        return task
    paid = _paid_flow(store, task)
    # The approval of the advanced flow quotes the rules' reasons, so new wording would void it too.
    if paid is None or (paid == flow_of(task) and paid != Flow.ADVANCED):
        return task
    store.update(stem, {"flow": paid})
    return store.read(stem)


def _paid_flow(store: Store, task: TaskFile) -> Flow | None:
    """The flow in which models were paid to work on the task as it now reads."""
    checkpoint = None
    with suppress(InputError):  # the worker reports damaged state
        run_id = TaskRecord.load(store.home, task.stem).run_id
        checkpoint = records.read_checkpoint(store.home, task.stem, run_id)
    if not checkpoint or not checkpoint.model_calls:
        return None
    flows = {definition_hash(replace(task, flow=flow)): flow for flow in Flow}
    return flows.get(checkpoint.definition)
