"""Starts the workers of `inside` on a job's folder, and reads the files that they leave there (see inside/job.py)."""

import asyncio
import json
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tdr.concurrency import task_group
from tdr.findings import Unavailable
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.mutator import MutantOutcome, MutantTrial, require_controls
from tdr.languages.parts.runner import read_report
from tdr.languages.results import TestRun
from tdr.text import clip, plain

T = TypeVar("T")

PACKAGE = "tdr_mutation"  # the name of `inside` in the job's folder
_START = f"import sys; sys.path.append(sys.argv[1]); from {PACKAGE}.worker import main; main(sys.argv.pop())"
_WORK_PER_HELPER = 3  # a helper joins for work that would take this many times as long as starting it


class _PlannedTrial(msgspec.Struct):
    """The tests to try a mutant on, by method."""

    swap: list[str]
    disk: list[str]


class _Plan(msgspec.Struct):
    trials: dict[str, _PlannedTrial]


class _Mutants(msgspec.Struct):
    about: dict[str, tuple[str, int, str]]  # by id: path, line and diff
    uncovered: list[str]


class _Result(msgspec.Struct):
    outcome: MutantOutcome
    killer: str = ""
    asserted: bool = False
    killers: frozenset[str] = frozenset()


@dataclass(frozen=True)
class JobFolder:
    """Its methods block."""

    path: Path

    def has_plan(self) -> bool:
        return (self.path / "plan.json").exists()

    def unclaimed(self) -> list[str]:
        """The trials that no worker has taken."""
        names = set(os.listdir(self.path))
        plan = self._load("plan", _Plan) or _Plan({})
        waiting = []
        for mutant, trial in plan.trials.items():
            if trial.swap and f"again-{mutant}.json" not in names:
                waiting.append(f"claim-swap-{mutant}")
            elif trial.disk:
                waiting.append(f"claim-disk-{mutant}")
        return [claim for claim in waiting if claim not in names]

    def require_controls(self) -> None:
        for file in self.path.glob("controls-*.json"):
            require_controls(*self._load(file.stem, tuple[str, str]) or ("error", "error"))

    def trials(self, suite: TestRun) -> tuple[list[MutantTrial], int]:
        """Also the number of mutants over the cap."""
        mutants, plan = self._load("mutants", _Mutants), self._load("plan", _Plan)
        if not mutants or not plan:
            return [], 0
        results = {mutant: _Result("uncovered") for mutant in mutants.uncovered}
        for mutant, planned in plan.trials.items():
            unfinished = _Result("error" if planned.swap or planned.disk else "uncovered")
            results[mutant] = self._load(f"result-{mutant}", _Result) or unfinished
        trials = []
        for mutant, result in results.items():
            by_property = bool(result.killer) and suite.tests[result.killer].is_property
            trial = MutantTrial(mutant, *mutants.about[mutant], result.outcome, by_property, result.asserted)
            trials.append(replace(trial, killers=result.killers))
        return trials, len(mutants.about) - len(trials)

    def _load(self, name: str, kind: type[T]) -> T | None:
        content = read_report(self.path / f"{name}.json")
        if not content:
            return None
        return msgspec.convert(json.loads(content), kind)


@dataclass(frozen=True)
class MutationWorkers:
    runs: CodeRunner
    commit: str
    folder: JobFolder
    variables: dict[str, str]  # that the tests need

    async def finish_the_job(self) -> None:
        """Unavailable if a control fails, or if the workers make no progress."""
        async with task_group() as group:
            lead = group.create_task(self._work())
            for _ in range(await self._helpers_needed(lead)):
                group.create_task(self._work())
        output = lead.result()
        waited_before = None
        while True:  # a worker that met a limit costs its one mutant, and another goes on
            await asyncio.to_thread(self.folder.require_controls)
            waiting = await asyncio.to_thread(self.folder.unclaimed)
            if not self.folder.has_plan() or waiting == waited_before:
                raise Unavailable(f"the mutation worker stopped early:\n{clip(plain(output), 1500)}")
            if not waiting:
                return
            waited_before = waiting
            output = await self._work()

    async def _helpers_needed(self, lead: asyncio.Task[str]) -> int:
        """Watch the first worker until it ends, or until its pace shows that more would pay."""
        if self.runs.cores < 2:
            return 0
        started = time.monotonic()
        while not self.folder.has_plan() and not await _ends_within(lead, 0.05):
            pass
        planned = time.monotonic()
        start_up = planned - started
        total = len(await asyncio.to_thread(self.folder.unclaimed))
        while not await _ends_within(lead, start_up):
            left = len(await asyncio.to_thread(self.folder.unclaimed))
            seconds_left = left * (time.monotonic() - planned) / max(total - left, 1)
            helpers = min(self.runs.cores - 1, left, int(seconds_left / start_up / _WORK_PER_HELPER))
            if helpers:
                return helpers
        return 0

    async def _work(self) -> str:
        """Run one worker, and give its output."""
        environment = await self.runs.environment()
        argv = ["python", "-c", _START, str(self.folder.path)]
        variables = {"PYTHONHASHSEED": "0", **self.variables}
        async with self.runs.turns, environment.tree(self.commit) as tree:
            result = await environment.run(
                argv, tree, env=variables, write=[self.folder.path], network=self.runs.network
            )
        if result.ended:
            return f"{result.output}\n({result.ended}; see limits in the settings)"
        return result.output


async def _ends_within(task: asyncio.Task[Any], seconds: float) -> bool:
    done, _ = await asyncio.wait([task], timeout=seconds)
    return bool(done)
