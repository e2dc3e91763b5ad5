"""`tdr eval`: evaluating a suite with a home's models. The queue is never touched."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from tdr.atomic import write_atomic
from tdr.concurrency import finish_in_thread
from tdr.documents import write_json
from tdr.errors import InputError
from tdr.evals import baseline, page, report
from tdr.evals.jobs import Jobs, jobs_of
from tdr.evals.records import TrialResult
from tdr.evals.report import EvalReport
from tdr.evals.run_folder import EvalRun, find_run, new_run
from tdr.evals.runner import OnProgress, run_trials
from tdr.evals.suite import Suite
from tdr.models.config import Models
from tdr.models.litellm_setup import preload
from tdr.models.spec import ModelSpec
from tdr.redaction import redact_data
from tdr.sandbox import Sandbox
from tdr.service.working_home import WorkingHome

__all__ = ["EvalOptions", "Evaluation", "OnProgress", "TrialResult", "evaluate_suite"]


@dataclass(frozen=True, kw_only=True)
class EvalOptions:
    cases: Sequence[str] = ()
    conditions: Sequence[str] = ()
    repeats: int | None = None
    workers: int | None = None
    budget_usd: float | None = None
    out: Path | None = None  # the folder that holds the runs
    resume: str | None = None
    against: str | None = None


@dataclass(frozen=True)
class Evaluation:
    report: EvalReport
    table: dict[str, dict[str, str]]  # the report's figures in words, by condition and then by row
    findings: list[str]  # its comparisons in words


@dataclass(frozen=True)
class _Prepared:
    suite: Suite
    run: EvalRun
    earlier: EvalRun | None
    jobs: Jobs
    models: list[ModelSpec]  # all that a job may call
    warnings: list[str]


async def evaluate_suite(opened: WorkingHome, path: Path, options: EvalOptions, on_progress: OnProgress) -> Evaluation:
    """Run the suite, or what is left of a run. Bad input is refused before anything is paid."""
    ready = await asyncio.to_thread(_prepare, opened, path, options)
    warnings = list(ready.warnings)
    sandbox = await Sandbox.open(opened.settings.sandbox)
    if not sandbox.isolates:
        warnings.append("The sandbox here is not a full one, so a role's commands may be able to read the keys.")
    if any(not spec.is_agent for spec in ready.models):
        await preload()  # or the first trial's time would include it
    if not options.out:
        await asyncio.to_thread(opened.home.create)
    warnings += await run_trials(
        ready.run,
        ready.suite,
        ready.jobs,
        workers=options.workers or opened.settings.workers,
        usd=_budget(options, ready.suite, opened.settings.day_usd),
        on_progress=on_progress,
    )
    return await finish_in_thread(_write_report, ready, warnings)


def _prepare(opened: WorkingHome, path: Path, options: EvalOptions) -> _Prepared:
    default_root = opened.home.logs / "evals"
    root = (options.out or default_root).resolve()
    run, suite = _choose_run(Suite.load(path), root, options)
    earlier = baseline.choose_baseline(root, options.against, suite, run) if options.against else None
    needs_home_models = not all(condition.models for condition in suite.conditions)
    jobs = jobs_of(suite, opened.settings, opened.models(detect=needs_home_models))
    models: list[ModelSpec] = []
    for job in jobs.values():
        models += Models.parse(job.models).in_flow(job.task["flow"])
    warnings = suite.warnings + _exposed_keys(suite, models)
    suite = replace(suite, private=[*suite.private, default_root, opened.home.state])
    return _Prepared(suite, run, earlier, jobs, models, warnings)


def _choose_run(suite: Suite, root: Path, options: EvalOptions) -> tuple[EvalRun, Suite]:
    """The run, and the part of the suite that is in it."""
    if not options.resume:
        chosen = suite.only(options.cases, options.conditions)
        return new_run(root), replace(chosen, repeats=options.repeats or suite.repeats)
    run = find_run(root, options.resume, suite)
    stated = run.manifest
    if options.repeats not in (None, stated.repeats):
        raise InputError(f"Run {run.name} was begun with {stated.repeats} repeats. Leave out --repeats.")
    return run, replace(suite.only(stated.keys, stated.conditions), repeats=stated.repeats)


def _exposed_keys(suite: Suite, models: list[ModelSpec]) -> list[str]:
    warnings = []
    for shared in dict.fromkeys(name for spec in models for name in spec.paths):
        folder = os.path.realpath(os.path.expanduser(shared))
        if any(place.is_relative_to(folder) for place in suite.private):
            warnings.append(f'An agent\'s "paths" has {shared}, where it can read the keys. Give a narrower folder.')
    return warnings


def _budget(options: EvalOptions, suite: Suite, day_usd: float) -> float:
    if options.budget_usd is not None:
        return options.budget_usd
    return day_usd if suite.budget_usd is None else suite.budget_usd


def _write_report(ready: _Prepared, warnings: list[str]) -> Evaluation:
    """An earlier report of the run is kept."""
    number = len(ready.run.reports()) + 1
    file = ready.run.folder / ("report.html" if number == 1 else f"report-{number}.html")
    data = redact_data(msgspec.to_builtins(report.build_report(ready.run, ready.earlier, warnings))) | {
        "page": str(file)
    }
    redacted = msgspec.convert(data, EvalReport)
    write_json(file.with_suffix(".json"), data)
    write_atomic(file, page.html(redacted))
    table = {scores.name: page.figures(scores) for scores in redacted.conditions}
    return Evaluation(redacted, table, list(page.findings(redacted)))
