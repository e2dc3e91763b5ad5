"""The task state machine, under any order of outcomes, crashes and decisions. Git is real; the job is a stand-in."""

import asyncio
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tdr.errors import InputError
from tdr.flow.decisions import ApprovalRequest
from tdr.flow.job import Accepted, Failed, NeedsPerson, Paused
from tdr.landing.merge_queue import MergeQueue
from tdr.queue import decisions
from tdr.queue.scheduler import Scheduler
from tdr.queue.task_run import JobSetup
from tests.support.model_server import ModelServer
from tests.support.repos import make_repo
from tests.support.rig import Rig

STEMS = ["a", "b", "c", "d"]
ENDS = {
    "fail": Failed("no"),
    "ask": NeedsPerson("look", ApprovalRequest(kind="budget", text="more?")),
    "pause": Paused("wait", 0),
}
NEXT = {
    "queued": {"pending", "cancelled"},
    "pending": {"queued", "executing", "cancelled"},
    "executing": {"completed", "failed", "blocked", "pending", "cancelled"},
    "blocked": {"pending", "cancelled"},
    "failed": {"pending", "cancelled"},
    "cancelled": {"pending"},
    "completed": set(),
}


class Queue(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.rig = Rig(make_repo(self.folder / "repo"), ModelServer())
        self.project = self.rig.project()
        self.store = self.project.store

    @initialize(needs=st.lists(st.lists(st.sampled_from(STEMS), max_size=1), min_size=4, max_size=4))
    def add(self, needs):
        self.needs = {stem: [need for need in given if need != stem] for stem, given in zip(STEMS, needs, strict=True)}
        for stem in STEMS:
            self.rig.task(stem, depends_on=self.needs[stem])

    @rule(ends=st.fixed_dictionaries({stem: st.sampled_from(["land", "cancel", "crash", *ENDS]) for stem in STEMS}))
    def tick(self, ends):
        async def runner(job, host):
            assert set(self.needs[job.stem]) <= set(self.rig.landed())
            if ends[job.stem] == "crash":
                raise KeyError("a bug")
            if ends[job.stem] == "cancel":
                decisions.cancel(self.store, job.stem, "")
            message = f"Task\n\nTDR-Task: {job.stem}\nTDR-Run: {job.run_id}\n"
            commit = await host.workspace.mirror.amend(job.base, {job.stem: "x"}, message)
            return ENDS.get(ends[job.stem]) or Accepted(commit, job.base, {})

        async def site(task):
            return JobSetup(
                self.project.settings,
                {},
                MergeQueue(await self.project.branch()),
                await self.project.workspace(),
                runner,
            )

        self.project.open = site
        asyncio.run(Scheduler(self.store, self.project).run(forever=False))
        assert not {"executing"} & set(map(self.rig.status, STEMS))
        assert not [event for event in self.rig.events("task_blocked") if "AssertionError" in event["reason"]]

    @rule(stem=st.sampled_from(STEMS), verb=st.sampled_from(["approve", "reject", "retry", "cancel", "unlock"]))
    def decide(self, stem, verb):
        with suppress(InputError):
            if verb in ("approve", "reject"):
                decisions.answer(self.store, stem, verb, "", "command")
            else:
                getattr(decisions, verb)(self.store, stem, "", *["command"] * (verb == "retry"))

    @invariant()
    def completed_means_landed_once(self):
        assert sorted(self.rig.landed()) == [stem for stem in STEMS if self.rig.status(stem) == "completed"]

    @invariant()
    def each_change_of_status_is_legal_and_logged(self):
        for stem in STEMS:
            status = "pending"
            for event in self.rig.events("status_changed"):
                if event["task_id"] == stem:
                    assert (event["from"], event["to"] in NEXT[status]) == (status, True), event
                    status = event["to"]
            assert status == self.rig.status(stem)
        assert not list(self.rig.home.tasks.glob("*.lock.d"))

    def teardown(self):
        self.rig.server.close()
        shutil.rmtree(self.folder)


TestQueue = Queue.TestCase
TestQueue.settings = settings(max_examples=10, stateful_step_count=10)
