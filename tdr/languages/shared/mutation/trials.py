"""Trying mutants on disk, with any test runner. A tree serves for many, so that a compiler builds only what differs."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tdr.concurrency import finish_in_thread, task_group
from tdr.languages.environments.environment import Environment
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.mutator import MutantOutcome, MutantTrial, require_controls
from tdr.languages.results import Cause, RunRequest, TestResult, TestRun, family, file_of, names
from tdr.languages.shared.mutation.mutants import FileMutant
from tdr.workspace.tree import Tree

NOT_COMPILED = "CompileError"  # the `exception` of each of a run's `errors` that the compiler gave

_CONTROL_PLACES = 3  # the most to try
_NONSENSE = b")]} no source {[(\n"
_LEAST_SECONDS = 20  # before a mutant is taken to hang
_SLOWER = 4  # times the unchanged code's run, on top of that

_Tried = tuple[FileMutant, MutantTrial]


@dataclass(frozen=True)
class TrialRun:
    """What a run of a mutant shows, beside the run of the unchanged code."""

    run: TestRun
    usual: TestRun
    select: tuple[str, ...] = ()

    @property
    def killers(self) -> dict[str, TestResult]:
        """Those that passed, and now run and fail."""
        failures = {test: self.run.tests[test] for test in self.run.failed() & self.usual.passed()}
        return {
            test: each for test, each in failures.items() if each.outcome == "failed" and each.cause is not Cause.LIMIT
        }

    @property
    def new_errors(self) -> list[TestResult]:
        return [error for path, error in self.run.errors.items() if path not in self.usual.errors]

    @property
    def compiles(self) -> bool:
        return all(error.exception != NOT_COMPILED for error in self.new_errors)

    @property
    def outcome(self) -> MutantOutcome:
        run = self.run
        if not self.compiles:
            return "error"
        if self.killers:
            return "killed"
        if Cause.LIMIT in (run.cause, *(each.cause for each in (*run.tests.values(), *self.new_errors))):
            return "timeout"
        if run.broken or self.new_errors or not run.tests or not run.passed().issuperset(self._due):
            return "error"
        return "survived"

    @property
    def _due(self) -> list[str]:
        """The tests that must have passed, for a mutant to have survived. A row's name may differ from run to run."""
        passed = {test for test in self.usual.passed() if family(test) == test or test in self.run.tests}
        if not self.select:
            return list(passed)
        return [test for test in passed if test in self.run.tests or any(names(one, test) for one in self.select)]


@dataclass(kw_only=True)
class TreeTrials:
    """Tries mutants on one commit: on all cores, each with a tree of its own."""

    runs: CodeRunner
    commit: str
    usual: TestRun  # of that commit
    select: Mapping[str, tuple[str, ...]]  # by a source's path: the tests that could notice a fault in it
    cap: int  # the most mutants to try that compile
    every_killer: bool = False
    waiting: list[FileMutant] = field(default_factory=list)  # in the end, those that were over the cap
    not_compiled: int = 0
    _begun: int = 0
    _controls_passed: asyncio.Event = field(default_factory=asyncio.Event)

    async def run(self, mutants: Sequence[FileMutant], fatal: str = "") -> list[MutantTrial]:
        """Given a `fatal` statement, the controls come first. Mutants that do not compile are left out."""
        self.waiting = list(reversed(mutants))
        if not fatal:
            self._controls_passed.set()
        count = min(len(mutants), self.cap, self.runs.cores)
        async with task_group() as group:
            workers = [group.create_task(self._work(fatal if number == 0 else "")) for number in range(count)]
        return [trial for worker in workers for trial in worker.result()]

    async def _work(self, fatal: str) -> list[MutantTrial]:
        if not fatal:
            await self._controls_passed.wait()
        environment = await self.runs.environment()
        hurried = _with_seconds(environment, self.usual)
        async with environment.tree(self.commit) as tree:
            if fatal:
                await self._check_controls(environment, tree, fatal)
                self._controls_passed.set()
            tried = await self._try_waiting(hurried, tree)
            if not await self._is_spoilt(tried, environment, tree):
                return [trial for _, trial in tried]
        return [await self._try_in_a_fresh_tree(mutant, hurried) for mutant, _ in tried]

    async def _is_spoilt(self, tried: Sequence[_Tried], environment: Environment, tree: Tree) -> bool:
        """Whether a test that killed fails there with no mutant too, as over a file that an earlier run left."""
        killers = {test for _, trial in tried for test in trial.killers}
        if not killers:
            return False
        request = RunRequest(select=tuple(sorted(set(map(file_of, killers)))), network=self.runs.network)
        async with self.runs.turns:
            run = await self.runs.runner_for(tried[0][1].path).run(environment, tree, request)
        return bool(run.broken or killers & run.failed())

    async def _try_in_a_fresh_tree(self, mutant: FileMutant, environment: Environment) -> MutantTrial:
        async with environment.tree(self.commit) as tree:
            return _judged(mutant.trial, await self._run_with(mutant.source, mutant, environment, tree))

    async def _try_waiting(self, environment: Environment, tree: Tree) -> list[_Tried]:
        trials = []
        while self.waiting and self._begun < self.cap and self.not_compiled < 2 * self.cap:
            mutant = self.waiting.pop()
            self._begun += 1
            tried = await self._run_with(mutant.source, mutant, environment, tree)
            if tried.compiles:
                trials.append((mutant, _judged(mutant.trial, tried)))
            else:
                self._begun -= 1
                self.not_compiled += 1
        return trials

    async def _check_controls(self, environment: Environment, tree: Tree, fatal: str) -> None:
        first = self.waiting[-1]
        unchanged = await self._run_with(first.original, first, environment, tree)
        require_controls(unchanged.outcome, await self._fatal_outcome(environment, tree, fatal))

    async def _fatal_outcome(self, environment: Environment, tree: Tree, fatal: str) -> MutantOutcome:
        """A function may run before any test does. Outside functions, it is enough that the file is read."""
        first = self.waiting[-1]
        in_functions = {(mutant.trial.path, mutant.body): mutant for mutant in self.waiting if mutant.body}
        if not in_functions:
            tried = await self._run_with(_NONSENSE, first, environment, tree)
            return "killed" if tried.new_errors else tried.outcome
        for mutant in list(in_functions.values())[:_CONTROL_PLACES]:
            tried = await self._run_with(mutant.with_first_statement(fatal), mutant, environment, tree)
            if tried.compiles and (tried.killers or tried.outcome == "error"):
                return "killed"
        return tried.outcome

    async def _run_with(self, source: bytes, mutant: FileMutant, environment: Environment, tree: Tree) -> TrialRun:
        path = mutant.trial.path
        stop_early = not self.every_killer and not self.usual.failed()
        request = RunRequest(select=self.select[path], network=self.runs.network, stop_early=stop_early)
        await finish_in_thread(tree.write, path, source)
        async with self.runs.turns:
            run = await self.runs.runner_for(path).run(environment, tree, request)
        await finish_in_thread(tree.write, path, mutant.original)
        return TrialRun(run, self.usual, request.select)


def _with_seconds(environment: Environment, usual: TestRun) -> Environment:
    """With no more time than it takes to tell that a mutant hangs."""
    seconds = min(environment.settings.command_seconds, _LEAST_SECONDS + _SLOWER * usual.seconds)
    settings = replace(environment.settings, command_seconds=seconds)
    return replace(environment, installer=replace(environment.installer, settings=settings))


def _judged(trial: MutantTrial, tried: TrialRun) -> MutantTrial:
    killers = tried.killers
    return replace(
        trial,
        outcome=tried.outcome,
        killers=frozenset(killers),
        asserted=any(result.exception in ("", "AssertionError") for result in killers.values()),
        by_property=bool(killers) and all(tried.usual.tests[test].is_property for test in killers),
    )
