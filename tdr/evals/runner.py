"""Running the trials of a run that have no score yet, several at once."""

import asyncio
import re
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import filelock

from tdr import events
from tdr.concurrency import finish_in_thread, task_group
from tdr.digests import digest
from tdr.errors import InputError
from tdr.evals.host import EvalBudget
from tdr.evals.jobs import Jobs, fingerprint
from tdr.evals.records import RunManifest, TrialResult
from tdr.evals.run_folder import EvalRun
from tdr.evals.start import CaseStart, make_start
from tdr.evals.suite import Condition, Suite
from tdr.evals.trial import EvalTrial
from tdr.sandbox.scratch import async_scratch_folder

OnProgress = Callable[[int, int, TrialResult | None], None]  # trials done, trials in all, and the result that just came


async def run_trials(
    run: EvalRun, suite: Suite, jobs: Jobs, *, workers: int, usd: float, on_progress: OnProgress
) -> list[str]:
    """Spend at most `usd`, counting what the run has spent before. Returns warnings."""
    suite = _hiding_results(suite, run)
    async with async_scratch_folder() as scratch:
        starts = {case.name: await make_start(suite, case, scratch / str(n)) for n, case in enumerate(suite.cases)}
        trees = {name: await start.mirror.tree_id(start.commit) for name, start in starts.items()}
        await finish_in_thread(_declare, run, suite, jobs, trees)
        with _only_runner(run):
            budget = EvalBudget(usd, await asyncio.to_thread(run.spent))
            await _work_through(run, list(_in_turn(suite, jobs)), starts, budget, workers, on_progress)
    warnings = [warning for start in starts.values() for warning in start.warnings]
    if budget.refusal:
        warnings.append(budget.refusal)
    return warnings


async def _work_through(
    run: EvalRun,
    trials: list[EvalTrial],
    starts: Mapping[str, CaseStart],
    budget: EvalBudget,
    workers: int,
    on_progress: OnProgress,
) -> None:
    scored = {result.trial for result in await asyncio.to_thread(run.results) if not result.error}
    waiting = deque(trial for trial in trials if trial.id not in scored)
    done = len(trials) - len(waiting)

    async def work() -> None:
        nonlocal done
        while waiting and not budget.refusal:
            trial = waiting.popleft()
            result = await trial.run(starts[trial.case.name], _folder_for(trial, run), budget)
            logged = await finish_in_thread(run.record, result)
            done += 1
            on_progress(done, len(trials), logged)

    on_progress(done, len(trials), None)
    async with task_group() as group:
        for _ in range(min(workers, len(waiting))):
            group.create_task(work())


def _hiding_results(suite: Suite, run: EvalRun) -> Suite:
    """Transcripts give keys away, so the folders of runs are kept out of every start that lies around them."""
    folders = [case.folder for case in suite.cases if case.folder]
    private = list(suite.private)
    for place in (run.folder.parent, run.folder):
        if not any(folder.is_relative_to(place) for folder in folders):
            private.append(place)
    return replace(suite, private=private)


@contextmanager
def _only_runner(run: EvalRun) -> Iterator[None]:
    try:
        lock = filelock.FileLock(run.folder / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Run {run.name} is under way in another process. Wait for it.") from None
    with lock:
        yield


def _declare(run: EvalRun, suite: Suite, jobs: Jobs, trees: Mapping[str, str]) -> None:
    """Write down what is tested and what would count as good enough; on resuming, hold the suite to that."""
    inputs = {condition.name: _inputs_hash(condition, jobs, trees) for condition in suite.conditions}
    if not run.folder.exists():
        manifest = RunManifest(
            suite=str(suite.path.resolve()),
            started=events.timestamp(),
            conditions=list(inputs),
            repeats=suite.repeats,
            accept=suite.accept,
            inputs=inputs,
            keys={case.name: case.key.hash for case in suite.cases},
        )
        return run.begin(manifest)
    advice = "Start a new run, without --resume."
    run.check_keys(suite, advice)
    for name, stated in run.manifest.inputs.items():
        if inputs[name] != stated:
            raise InputError(f'A case or the condition "{name}" has changed since run {run.name}. {advice}')


def _inputs_hash(condition: Condition, jobs: Jobs, trees: Mapping[str, str]) -> str:
    parts = [fingerprint(jobs[case, condition.name], trees[case], condition.seconds) for case in sorted(trees)]
    return digest("".join(parts))


def _folder_for(trial: EvalTrial, run: EvalRun) -> Path:
    names = [re.sub(r"\W+", "-", name)[:30] for name in (trial.case.name, trial.condition.name)]
    return run.folder / "_".join([*names, str(trial.repeat), secrets.token_hex(3)])


def _in_turn(suite: Suite, jobs: Jobs) -> Iterator[EvalTrial]:
    """The conditions take turns to go first, so that none always meets a cold cache or a busy hour."""
    for repeat in range(suite.repeats):
        for number, case in enumerate(suite.cases):
            first = (number + repeat) % len(suite.conditions)
            for condition in suite.conditions[first:] + suite.conditions[:first]:
                yield EvalTrial(case, condition, repeat + 1, jobs[case.name, condition.name])
