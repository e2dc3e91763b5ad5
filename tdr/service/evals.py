"""Evaluating a suite with a home's models, and making a case of one of its tasks. The queue is only ever read."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.documents import Json, conform, read_json, schema, write_atomic, write_json
from tdr.errors import InputError
from tdr.evals import baseline, page, report
from tdr.evals.exam import Exam, Progress
from tdr.evals.suite import LIMIT, Suite, files_in, read_text
from tdr.flow.checkpoint import Checkpoint
from tdr.models.caller import preload
from tdr.models.config import Models
from tdr.queue import records, repository
from tdr.redaction import redact_data
from tdr.sandbox import Sandbox
from tdr.sandbox.scratch import locked
from tdr.service.working_home import WorkingHome
from tdr.workspace.git import Git
from tdr.workspace.mirror import Mirror

_OF_THE_QUEUE = ("task_id", "status", "priority", "depends_on", "schedule", "holdout")
_OF_THE_REPOSITORY = ("setup", "test", "env", "services", "protect", "thresholds", "smoke", "layers", "waive")


@dataclass(frozen=True, kw_only=True)
class Options:
    cases: Sequence[str] = ()
    conditions: Sequence[str] = ()
    repeats: int | None = None
    workers: int | None = None
    budget_usd: float | None = None
    out: Path | None = None  # the folder that holds the runs
    resume: str | None = None
    against: str | None = None


async def evaluate(project: WorkingHome, path: Path, options: Options, progress: Progress) -> Json:
    """Run the suite, or what is left of a run, and return the report. Bad input is refused before anything is paid."""
    suite, settings = Suite.load(path), project.settings
    root = (options.out or project.home.logs / "evals").resolve()
    exam = Exam.find(root, options.resume, suite) if options.resume else Exam.new(root)
    if options.resume:
        stated = exam.manifest
        if options.repeats not in (None, stated["repeats"]):
            raise InputError(f"Run {exam.folder.name} was begun with {stated['repeats']} repeats. Leave out --repeats.")
        suite = replace(suite.only(stated["keys"], stated["conditions"]), repeats=stated["repeats"])
    else:
        suite = replace(suite.only(options.cases, options.conditions), repeats=options.repeats or suite.repeats)
    earlier = _earlier(root, options.against, suite, exam) if options.against else None
    models = project.models(detect=not all(condition.models for condition in suite.conditions))
    jobs = {(c.name, d.name): suite.job(c, d, settings, models) for c in suite.cases for d in suite.conditions}
    warnings = list(suite.warnings)
    if not (await Sandbox.open(settings.sandbox)).isolates:
        warnings.append("The sandbox here is not a full one, so a role's commands may be able to read the keys.")
    specs = [spec for job in jobs.values() for spec in Models.parse(job.models).cast(job.task["flow"])]
    for shared in dict.fromkeys(name for spec in specs for name in spec.paths):
        if any(place.is_relative_to(os.path.realpath(os.path.expanduser(shared))) for place in suite.private):
            warnings.append(f'An agent\'s "paths" has {shared}, where it can read the keys. Give a narrower folder.')
    if any(not spec.is_agent for spec in specs):
        await preload()  # or the first run's time would include it
    if not options.out:
        project.home.create()
    usd = next(usd for usd in (options.budget_usd, suite.budget_usd, settings.day_usd) if usd is not None)
    suite = replace(suite, private=[*suite.private, project.home.logs / "evals", project.home.state])
    warnings += await exam.sit(suite, jobs, options.workers or settings.workers, usd, progress)

    result = redact_data(report.build(exam, earlier, warnings))
    number = len(list(exam.folder.glob("report*.json"))) + 1
    result["page"] = str(file := exam.folder / ("report.html" if number == 1 else f"report-{number}.html"))
    write_json(file.with_suffix(".json"), result)
    write_atomic(file, page.html(result))
    return result


def _earlier(root: Path, name: str, suite: Suite, exam: Exam) -> Exam:
    """The run to compare with."""
    earlier = baseline.last(root, suite, exam) if name == "last" else Exam.find(root, name, suite)
    earlier.check_keys(suite, "Choose the other cases with --case, or make a new baseline without --against.")
    if earlier == exam or not baseline.scored_by(earlier, suite):
        raise InputError(f"Run {earlier.folder.name} has no earlier score for these cases. Give --against another run.")
    return earlier


async def add(project: WorkingHome, task_id: str, path: Path, key: Path | None) -> Json:
    """Append a case that starts where the task did. The result's `message` is for the person."""
    home, task = project.home, project.store.read(project.find(task_id).stem)
    state = records.load_checkpoint(home, task.stem, records.TaskRecord.load(home, task.stem).run_id)
    mirror = await Mirror.open(project.home.mirror)
    state = state or await _as_if_begun(project, mirror)
    frozen = await mirror.read_many(state.head, state.frozen_tests)
    sources = {
        f"the tests in {key}": _given_key(key) if key else {},
        "its held-out tests": {**state.holdout_tests, **task.holdout},
        "its acceptance tests, which the task no longer shows": dict(task.test_files),
        "the Reviewer's tests; check that they are right": {p: t.decode(errors="replace") for p, t in frozen.items()},
    }
    origin, tests = next(((origin, tests) for origin, tests in sources.items() if tests), ("", {}))
    fields = {name for name, rule in schema("task")["properties"].items() if rule["description"] == "Written by TDR."}
    fields |= {*_OF_THE_QUEUE, *(["tests"] if tests and tests == task.test_files else [])}
    case: Json = {"task": {name: value for name, value in task.data.items() if name not in fields}}
    case |= {"key": {"tests": tests}} if tests else {"key": {}, "draft": True}
    if settings := {name: value for name, value in project.settings.data.items() if name in _OF_THE_REPOSITORY}:
        case["settings"] = settings
    for field, names in (("skills", task.skills), ("reference_files", task.reference_files)):
        case["task"] |= {field: [_from_suite(name, home.root, path) for name in names]} if names else {}

    async with mirror.tree(state.base) as tree:
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked(path.parent):
            data = read_json(path, LIMIT) if path.exists() else {"version": 1, "cases": []}
            cases = conform(data, "suite", str(path))[0]["cases"]
            name = re.sub(r"[^\w-]+", "-", task.stem)
            folder = path.parent / "cases" / name / "start"
            if any(item["name"] == name for item in cases) or os.path.lexists(folder):
                raise InputError(f'{path} already has a case "{name}". Rename it and its folder, or give --suite.')
            shutil.copytree(tree.path, folder, symlinks=True, ignore=shutil.ignore_patterns(".git"))
            write_json(path, data | {"cases": [*cases, {"name": name, "folder": f"cases/{name}/start"} | case]})
    about = f"Its key is {origin}." if tests else 'The task has no tests, so it is a draft: fill in its "key".'
    command = shlex.join(["tdr", "eval", str(path), "--case", name])
    message = f'Added the case "{name}" to {path}. {about}\nRun it with: {command}'
    return {"suite": str(path), "case": name, "draft": not tests, "message": message}


def _from_suite(name: str, home: Path, suite: Path) -> str:
    """A task finds files from the home, and a case from its suite."""
    in_home = not os.path.isabs(name) and os.path.exists(home / name)
    return os.path.relpath(os.path.realpath(home / name), suite.parent.resolve()) if in_home else name


def _given_key(key: Path) -> dict[str, str]:
    if not (tests := {f"tests/{key.name}": read_text(key)} if key.is_file() else files_in(key)):
        raise InputError(f"--key {key} holds no file. Give a test file, or a folder laid out like the repository.")
    return tests


async def _as_if_begun(project: WorkingHome, mirror: Mirror) -> Checkpoint:
    """A task that TDR has not run starts from the repository's HEAD."""
    checkout = repository.locate(project.home, project.settings)
    if not (checkout.exists() and (head := await Git(checkout).resolve("HEAD"))):
        raise InputError(f"The task has not run, and {checkout} has no commit to start from. Run the task first.")
    await mirror.fetch(checkout, head)
    return Checkpoint.start("", head)
