"""Trying mutants with the project's own test script."""

import asyncio
from dataclasses import dataclass, field, replace

from tdr.concurrency import finish_in_thread, task_group
from tdr.encoding import decode
from tdr.findings import Unavailable
from tdr.languages.javascript.mutation.stryker import SourceMutant
from tdr.languages.javascript.running.launches import RunnerCall, ScriptPlan
from tdr.languages.javascript.running.reports import EXITED
from tdr.languages.javascript.running.runner import NodeRunner
from tdr.languages.javascript.running.script import Execution, TestScript
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.mutator import MutantOutcome, MutantTrial, require_controls
from tdr.languages.results import LineCoverage, RunRequest, TestResult, TestRun, file_of

_MUST_DIE = "must die"
_FATAL_EXPRESSION = f"(() => {{ throw Error('{_MUST_DIE}') }})()"
_FATAL_BLOCK = f"{{ throw Error('{_MUST_DIE}') }}"
_CONTROL_PLACES = 3  # the most to try, of each of those
_ASSERTION_WORDS = ("Assert", "Property failed", "snapshot", "Snapshot")  # in a runner's message


@dataclass
class ScriptTrials:
    """Tries mutants on one commit: on all cores, each with a tree of its own."""

    runs: CodeRunner
    runner: NodeRunner
    commit: str
    suite: TestRun  # of that commit, with coverage
    _controls_done: asyncio.Event = field(default_factory=asyncio.Event)

    async def run(self, mutants: list[SourceMutant], with_controls: bool) -> list[MutantTrial]:
        waiting = list(mutants)
        if not with_controls:
            self._controls_done.set()
        async with task_group() as group:
            count = min(len(mutants), self.runs.cores)
            workers = [group.create_task(self._work(waiting, leads=number == 0)) for number in range(count)]
        return [trial for worker in workers for trial in worker.result()]

    async def _work(self, waiting: list[SourceMutant], leads: bool) -> list[MutantTrial]:
        environment = await self.runs.environment()
        async with environment.tree(self.commit) as tree:
            script = await self.runner.script(environment, tree, RunRequest(network=self.runs.network))
            async with self.runs.turns:  # the script's other steps run once, so that none of them kills a mutant
                noted = await script.run(ScriptPlan(root=str(tree.path), dry=True))
            if not noted.calls:
                raise Unavailable(f"The test script started no runner to try mutants with: {noted.run.broken}")
            worker = _Worker(self.runs, script, noted.calls, self.suite)
            if leads and not self._controls_done.is_set():
                await worker.check_controls(waiting)
                self._controls_done.set()
            await self._controls_done.wait()
            seconds = min(self.runs.settings.command_seconds, 8 + 4 * self.suite.seconds)
            trials = []
            while waiting:
                trials.append(await worker.try_mutant(waiting.pop(), seconds))
            return trials


@dataclass(frozen=True)
class _Worker:
    runs: CodeRunner
    script: TestScript
    calls: list[RunnerCall]  # how the script starts each of its runners
    suite: TestRun

    async def try_mutant(self, mutant: SourceMutant, seconds: float) -> MutantTrial:
        execution = await self._execute(mutant, seconds)
        killers = self._killers(execution.run)
        return replace(
            mutant.trial,
            outcome=self._outcome(execution),
            asserted=any(map(_is_assertion, killers.values())),
            by_property=bool(killers) and all(self._is_property(test) for test in killers),
        )

    async def check_controls(self, mutants: list[SourceMutant]) -> None:
        original = await finish_in_thread(self.script.tree.locate(mutants[0].trial.path).read_bytes)
        unchanged = await self._execute(replace(mutants[0], before=decode(original), text="", after=""))
        for mutant in _fatal_controls(mutants):
            execution = await self._execute(mutant)
            died_on_import = any(_MUST_DIE in error.message for error in execution.run.errors.values())
            fatal = "killed" if died_on_import else self._outcome(execution)
            if fatal == "killed":
                break
        require_controls(self._outcome(unchanged), fatal)

    async def _execute(self, mutant: SourceMutant, seconds: float | None = None) -> Execution:
        path, tree = mutant.trial.path, self.script.tree
        original = await finish_in_thread(tree.locate(path).read_bytes)
        await finish_in_thread(tree.write, path, mutant.before + mutant.text + mutant.after)
        async with self.runs.turns:
            execution = await self.script.run(self._plan(path), seconds)
        await finish_in_thread(tree.write, path, original)
        return execution

    def _plan(self, path: str) -> ScriptPlan:
        """Only the test files that load the source, where that is known."""
        root = self.script.tree.path
        by_line = self.suite.coverage.get(path, LineCoverage()).tests
        users = {file_of(test) for tests in by_line.values() for test in tests}
        has_scripts = any(call.kind == "script" for call in self.calls)  # one may start the others
        plan = ScriptPlan(root=str(root), trial=True, calls=self.calls)
        if users and "" not in users and not has_scripts:
            plan = replace(plan, files=[f"{root}/{user}" for user in sorted(users)])
        if not self.suite.subprocesses:
            plan = replace(plan, related=f"{root}/{path}")
        return plan

    def _killers(self, run: TestRun) -> dict[str, TestResult]:
        """The tests that pass on the code and failed in this run."""
        killers = {test: run.tests[test] for test in run.failed() & self.suite.passed()}
        for path, error in run.errors.items():
            is_plain_script = f"{path}::(file)" in self.suite.tests  # it has no report but its end
            if is_plain_script and error.exception in ("AssertionError", EXITED):
                killers[path] = error
        return killers

    def _is_property(self, test: str) -> bool:
        return test in self.suite.tests and self.suite.tests[test].is_property

    def _outcome(self, execution: Execution) -> MutantOutcome:
        run = execution.run
        if execution.timed_out:
            return "timeout"
        if self._killers(run):
            return "killed"
        loaded = {result.file for result in run.tests.values()}
        due = {test for test in self.suite.passed() if self.suite.tests[test].file in loaded}
        has_new_errors = run.errors.keys() - self.suite.errors.keys()
        if not run.tests or run.broken or has_new_errors or due - run.passed():
            return "error"
        return "survived"


def _fatal_controls(mutants: list[SourceMutant]) -> list[SourceMutant]:
    """At the widest places, since a part of a covered line may never be evaluated."""
    widest = sorted(mutants, key=lambda mutant: len(mutant.before) + len(mutant.after))
    expressions = [replace(mutant, text=_FATAL_EXPRESSION) for mutant in widest if mutant.is_expression]
    blocks = [replace(mutant, text=_FATAL_BLOCK) for mutant in widest if not mutant.is_expression]
    return expressions[:_CONTROL_PLACES] + blocks[:_CONTROL_PLACES]


def _is_assertion(failure: TestResult) -> bool:
    return failure.exception == EXITED or any(word in failure.message for word in _ASSERTION_WORDS)
