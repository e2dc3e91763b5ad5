"""Runs the covering tests with no mutant, to learn their times and how each statement is reached."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from .job import OUTSIDE_TESTS, WorkerJob
from .mutants import Mutant
from .session import PytestSession
from .sources import ProbedFile, Probes, marked, take_marks

_MAX_BYSTANDERS = 200  # tests to try on a mutant whose effect can reach tests that never run its line


class Survey:
    """Statements are known here by the numbers of their probes."""

    def __init__(self, job: WorkerJob, probes: Probes, session: PytestSession) -> None:
        self.job = job
        self.probes = probes
        self.session = session
        self.usable = set(job.ranks).intersection(session.items)  # less, later, the tests that fail here
        self.shared = take_marks(probes.in_process)  # ran on import, or in a fixture that outlives its test
        self.spawned: set[int] = set()  # ran in a subprocess
        self.reached_by: dict[int, list[str]] = {number: [] for number in probes.numbers.values()}
        self.seconds: dict[str, float] = {}

    def plan(self, mutants: list[Mutant], files: dict[str, ProbedFile]) -> dict[str, Any]:
        """For each mutant the tests to try it on, and for each test its CPU seconds."""
        covering = self.job.covering(mutants)
        self._run(covering)
        if covering - {OUTSIDE_TESTS} and not self.seconds:
            raise RuntimeError("none of the covering tests passes when run again with probes")
        trials = {mutant.id: self._tests_by_method(mutant, files[mutant.path]) for mutant in mutants}
        spare = 0.25 + 2 * max(self.seconds.values(), default=1)  # the first test pays for imports and fixtures
        allowance = {test: spare + 3 * seconds for test, seconds in self.seconds.items()}
        return {"trials": trials, "allowance": {"": 2 + spare, **allowance}}

    def _run(self, covering: set[str]) -> None:
        self.session.around_shared_fixture = self._noting_shared
        any_may_cover = OUTSIDE_TESTS in covering and self.job.has_subprocesses
        wanted = self.usable if any_may_cover else self.usable & covering
        tests = [test for test in self.session.items if test in wanted]
        for test, following in zip(tests, [*tests[1:], ""]):
            start = time.perf_counter()
            passed = self.session.passes(test, following)
            in_process = take_marks(self.probes.in_process)
            in_subprocesses = take_marks(self.probes.in_subprocesses)
            if not passed:
                self.usable.remove(test)
                continue
            self.seconds[test] = time.perf_counter() - start
            self.spawned |= in_subprocesses
            for number in in_process | in_subprocesses:
                self.reached_by[number].append(test)

    @contextlib.contextmanager
    def _noting_shared(self) -> Iterator[None]:
        yield
        self.shared |= marked(self.probes.in_process) | marked(self.probes.in_subprocesses)

    def _tests_by_method(self, mutant: Mutant, file: ProbedFile) -> dict[str, list[str]]:
        number = self.probes.numbers[mutant.place]
        own = self.job.likely_killers_first(mutant, self.reached_by[number])
        bystanders = self._bystanders(mutant, number, own)
        is_loaded = bool(mutant.functions) and mutant.functions[0] in file.loaded
        if not is_loaded or number in self.spawned:
            return {"swap": [], "disk": own + bystanders}
        if number in self.shared or bystanders:
            return {"swap": own, "disk": own + bystanders}
        return {"swap": own, "disk": []}

    def _bystanders(self, mutant: Mutant, number: int, own: list[str]) -> list[str]:
        """Tests that do not run the statement, and may yet use what it made."""
        outlives_its_test = number in self.shared or mutant.cached or (own and not mutant.functions)
        if not outlives_its_test:
            return []
        return self.job.likely_killers_first(mutant, self.usable.difference(own))[:_MAX_BYSTANDERS]
