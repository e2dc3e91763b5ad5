"""One worker, in its own sandbox and tree. The first makes the plan; all claim trials through a shared folder.

There are two methods of trying a mutant. "swap" replaces the code of loaded functions in a fork of a pytest that has
already collected. Where that cannot reach (module and class bodies, subprocesses, results kept from earlier), "disk"
writes the mutant to its file and imports afresh.
"""

from __future__ import annotations

import ast
import gc
import os
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from .forks import forked
from .job import OUTSIDE_TESTS, SharedFolder, WorkerJob
from .mutants import Mutant
from .session import PytestSession
from .sources import ProbedFile, Probes, find_loaded, inserted
from .survey import Survey

Result = dict[str, Any]  # its "outcome"; of a kill, also the "killer" and whether that "asserted"
Edit = Callable[[bytes], ast.Module]  # makes of a file's source the module to try

# From outside its process, the first error looks just like `sys.exit(1)`. The second has an exit status of its own.
_FATAL_STATEMENTS = ("raise RuntimeError('must die')", "raise type('MustDie', (SystemExit, RuntimeError), {})(113)")
_CONTROL_STATEMENTS, _CONTROL_TESTS = 3, 5  # the most to try


def main(path: str) -> None:
    folder = SharedFolder(Path(path))
    job = WorkerJob(folder)
    if not folder.load("mutants"):
        folder.save("mutants", job.choose())
    mutants = [Mutant(**fields) for fields in folder.load("mutants")["chosen"]]
    if not mutants:
        folder.save("plan", {"trials": {}})
        return
    sys.dont_write_bytecode = False
    MutationWorker(folder, job, mutants).run()


class MutationWorker:
    def __init__(self, folder: SharedFolder, job: WorkerJob, mutants: list[Mutant]) -> None:
        self.folder = folder
        self.job = job
        self.mutants = mutants
        self.probes = Probes(mutants, folder.path / "marks")
        paths = {mutant.path for mutant in mutants}
        self.files = {path: ProbedFile(path, job.originals[path], self.probes) for path in paths}

    def run(self) -> None:
        covering = self.job.covering(self.mutants)
        any_may_kill = OUTSIDE_TESTS in covering or any(mutant.cached for mutant in self.mutants)
        tests = [test for test in self.job.ranks if any_may_kill or test in covering]
        forked(lambda: PytestSession(self._after_collecting).start(self.job.options, tests))
        if self.folder.load("plan"):
            _Trials(self, None).run()

    def _after_collecting(self, session: PytestSession) -> None:
        find_loaded(list(self.files.values()))
        gc.freeze()  # or each fork would copy the heap
        if not self.folder.load("plan"):
            plan = forked(lambda: Survey(self.job, self.probes, session).plan(self.mutants, self.files))
            if "trials" not in plan:
                return
            self.folder.save("plan", plan)
        _Trials(self, session).run()


class _Trials:
    """Those of one method: by swapping in forks of the `session`, or on disk if there is none."""

    def __init__(self, worker: MutationWorker, session: PytestSession | None) -> None:
        self.worker = worker
        self.folder = worker.folder
        self.session = session
        self.method = "swap" if session else "disk"
        plan = self.folder.load("plan")
        self.plans: dict[str, dict[str, list[str]]] = plan["trials"]
        self.allowance: dict[str, float] = plan["allowance"]
        self.seen_passing: set[str] = set()

    def run(self) -> None:
        controlled = False
        crashes = []
        for mutant in filter(self._claim, self.worker.mutants):
            controlled = controlled or self._controls_behave()
            if not controlled:
                return
            result = self._judge(mutant, self._tests_of(mutant))
            if "killer" in result and self.worker.job.wants_every_killer:
                self._save(mutant, self._with_every_killer(mutant, result))
                continue
            self._save(mutant, result)
            if "killer" in result and not result["asserted"]:
                crashes.append((mutant, result))
        for mutant, result in crashes:
            if not self.folder.load("asserted"):
                self._look_for_an_assertion(mutant, result)

    def _tests_of(self, mutant: Mutant) -> list[str]:
        return self.plans[mutant.id][self.method]

    def _claim(self, mutant: Mutant) -> bool:
        """One that can be swapped is tried on disk only once it has survived that."""
        if not self._tests_of(mutant):
            return False
        if self.method == "disk" and self.plans[mutant.id]["swap"] and not self.folder.load(f"again-{mutant.id}"):
            return False
        return self.folder.claim(f"{self.method}-{mutant.id}")

    def _save(self, mutant: Mutant, result: Result) -> None:
        if self.method == "swap" and result["outcome"] == "survived" and self.plans[mutant.id]["disk"]:
            self.folder.save(f"again-{mutant.id}", result)
            return
        self.folder.save(f"result-{mutant.id}", result)
        if result.get("asserted"):
            self.folder.save("asserted", True)

    def _look_for_an_assertion(self, mutant: Mutant, result: Result) -> None:
        """Its killer failed by an exception. An assertion of a later test may notice the mutant too."""
        tests = self._tests_of(mutant)
        later = tests[tests.index(result["killer"]) + 1 :]
        if later and self._attempt(mutant, _mutated(mutant), later, by_assertion=True).get("asserted"):
            self._save(mutant, result | {"asserted": True})

    def _controls_behave(self) -> bool:
        """Unchanged code must survive, and a `raise` at a covered statement must be noticed."""
        by_statement = {mutant.place: mutant for mutant in self.worker.mutants if self._tests_of(mutant)}
        for statement, mutant in product(_FATAL_STATEMENTS, list(by_statement.values())[:_CONTROL_STATEMENTS]):
            outcomes = self._controls(mutant, statement)
            behave = outcomes == ("survived", "killed")
            if behave:
                break
        self.folder.save(f"controls-{os.urandom(8).hex()}", outcomes)
        return behave

    def _controls(self, mutant: Mutant, statement: str) -> tuple[str, str]:
        tests = self._tests_of(mutant)[:_CONTROL_TESTS]
        unchanged = self._attempt(mutant, _parsed, tests)
        fatal = self._attempt(mutant, partial(inserted, statements={tuple(mutant.statement): statement}), tests)
        if fatal.get("collection") and self.method == "disk":  # it died on import
            return unchanged["outcome"], "killed"
        return unchanged["outcome"], fatal["outcome"]

    def _with_every_killer(self, mutant: Mutant, first: Result) -> Result:
        tests = self._tests_of(mutant)
        kills = []
        result = first
        while "killer" in result:
            kills.append(result)
            result = self._judge(mutant, tests[tests.index(result["killer"]) + 1 :])
        killers = [kill["killer"] for kill in kills]
        return {**first, "killers": killers, "asserted": any(kill["asserted"] for kill in kills)}

    def _judge(self, mutant: Mutant, tests: list[str]) -> Result:
        """A failure is a kill only if the same tests pass without the mutant: they may depend on their order."""
        while tests:
            result = self._attempt(mutant, _mutated(mutant), tests)
            killer = result.get("killer")
            if not killer:
                return result
            if killer not in self.seen_passing:
                self._attempt(mutant, _parsed, tests[: tests.index(killer) + 1])
            if killer in self.seen_passing:
                return result
            tests = [test for test in tests if test != killer]
        return {"outcome": "error"}

    def _attempt(self, mutant: Mutant, edit: Edit, tests: list[str], by_assertion: bool = False) -> Result:
        """Run the tests on what the edit makes of the mutant's file."""
        file = self.worker.files[mutant.path]
        expected = sum(self.allowance.get(test, 0) for test in tests) / 2
        seconds = 20 + 2 * max(self.allowance.values()) + expected

        def run(session: PytestSession) -> Result:
            return session.run(tests, self.allowance, by_assertion)

        def swap_and_run(session: PytestSession) -> Result:
            file.swap(edit(file.around(mutant.line)), mutant.functions)
            return run(session)

        if self.session:
            result: Result = forked(partial(swap_and_run, self.session), seconds)
        else:
            file.write(edit(file.original))
            result = forked(lambda: PytestSession(run).start(self.worker.job.options, tests), seconds)
            file.restore()
        if result["outcome"] == "survived" and not by_assertion:
            self.seen_passing.update(tests)
        return result


def _parsed(source: bytes) -> ast.Module:
    return ast.parse(source.decode())


def _mutated(mutant: Mutant) -> Edit:
    return lambda source: _parsed(mutant.apply(source))
