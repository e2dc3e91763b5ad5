"""The job for a case under a condition."""

from dataclasses import replace

from tdr.digests import digest
from tdr.documents import Json
from tdr.errors import InputError
from tdr.evals.suite import Condition, EvalCase, Suite
from tdr.flow.definition import flow_of
from tdr.flow.job import Job
from tdr.models.config import Models
from tdr.queue import inputs
from tdr.settings import Settings
from tdr.task import Flow, TaskFile

Jobs = dict[tuple[str, str], Job]  # by the names of a case and a condition

_OF_THE_MACHINE = ("sandbox", "limits", "budget")  # the home's other settings are for its own repository


def jobs_of(suite: Suite, settings: Settings, models: Models) -> Jobs:
    """Each job less its id and base, from the home's settings and models. Raises InputError for a missing model."""
    jobs = {}
    for case in suite.cases:
        for condition in suite.conditions:
            jobs[case.name, condition.name] = _job(suite, case, condition, settings, models)
    return jobs


def fingerprint(job: Job, tree: str, seconds: float | None) -> str:
    """Changes with all that is under test, but not when a model's server only moves. Stored runs hold these."""
    chains = Models.parse(job.models).chains.values()
    models = [replace(spec, api_base=None, api_key_env=None) for chain in chains for spec in chain]
    return digest(ascii((tree, job.task, models, job.references, job.skills, job.prompts, job.contract, seconds)))


def _job(suite: Suite, case: EvalCase, condition: Condition, settings: Settings, models: Models) -> Job:
    source = f'{suite.path}, condition "{condition.name}"'
    task = TaskFile.parse(case.task.data | {"flow": flow_of(case.task)} | condition.task, case.task.stem, source)
    chosen = Models.parse(_models_over(condition.models, models.data), source if condition.models else models.source)
    chosen.check_flow(flow_of(task))
    root = suite.path.parent
    try:
        skills = inputs.skills(task.skills, [root, case.folder or root])
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return Job(
        run_id="",
        stem=task.stem,
        task=task.data,
        base="",
        settings=_machine_settings(settings) | case.settings | {"spec_approval": "never"},
        models=chosen.data,
        references=_references(suite, case, task),
        skills=skills,
        prompts=condition.prompts,
        contract=case.contract,
    )


def _references(suite: Suite, case: EvalCase, task: TaskFile) -> dict[str, str]:
    """Less any that would give the key away."""
    root = suite.path.parent
    names = [name for name in task.reference_files if not suite.hides(root / name)]
    references = inputs.references(names, [root])
    return {name: text for name, text in references.items() if not case.key.shows_in(text)}


def _machine_settings(settings: Settings) -> Json:
    keys = {key: value for key, value in settings.data.items() if key in _OF_THE_MACHINE}
    if settings.python and settings.python.startswith(("/", "~")):
        keys["python"] = settings.python
    return keys


def _models_over(own: Json, home: Json) -> Json:
    """A condition's models over the home's. A role that it sets is its own in every flow."""
    own_roles = set(own.get("roles", ()))
    if "executorDefault" in own:
        own_roles.add("executor")
    merged = home | own
    merged["timeouts"] = home.get("timeouts", {}) | own.get("timeouts", {})
    for section in ("roles", *map(str, Flow)):
        inherited = {role: model for role, model in home.get(section, {}).items() if role not in own_roles}
        merged[section] = inherited | own.get(section, {})
    return merged
