"""`tdr init` and `tdr doctor`: finding out what is here, and whether it works."""

from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass

from tdr import extras
from tdr.documents import Json
from tdr.errors import TdrError
from tdr.models.config import ROLES
from tdr.sandbox import Sandbox
from tdr.service import notify, running
from tdr.service.model_checkup import to_try, try_model
from tdr.service.project import NoModels, OpenHome
from tdr.task import Flow
from tdr.verify import check_base, settings_at, test_command
from tdr.verify.policy import Policy


async def init(project: OpenHome) -> Json:
    """Make the home and choose models. What is already there is kept."""
    branch = await project.branch()
    tip = await branch.peek()
    if not project.home.settings_file.exists():
        project.set()
    try:
        models = project.models()
        chosen = {role: chain[0].name for role in ("planner", *ROLES) if (chain := models.chain(role, Flow.FULL))}
        advice = ""
    except NoModels as error:
        chosen, advice = {}, str(error)
    settings = project.settings.over(await settings_at(branch.mirror, tip))
    return {
        "home": str(project.home.root),
        "repository": str(branch.checkout),
        "base": branch.base.removeprefix("refs/heads/"),
        "tests": await test_command(branch.mirror, tip, settings),
        "models": chosen,
        "advice": advice,
    }


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str  # what was found; if not ok, how to mend it


async def doctor(project: OpenHome) -> AsyncIterator[Check]:
    """Try each part for real, and go on after one fails."""
    yield (repository := await _check("repository", _repository(project)))
    if project.settings.cluster:  # the sandbox, the tests and the keys are the workers'
        yield await _check("cluster", _cluster(project))
    else:
        yield (sandbox := await _check("sandbox", _sandbox(project)))
        if repository.ok and sandbox.ok:
            yield await _check("tests", _suite(project))
    try:
        models = project.models()
    except TdrError as error:
        yield Check("models", False, str(error))
    else:
        unset = [role for role in ROLES if not models.chain(role, Flow.FULL)]
        if faults := [*models.warnings, *(f'Fill in "roles.{role}" in {models.source}.' for role in unset)]:
            yield Check("models", "executor" not in unset and not models.warnings, "\n".join(faults))
        if repository.ok and not project.settings.cluster:
            for spec in to_try(models):
                yield await _check(f"model {spec.name}", try_model(project, spec))
    for number, url in enumerate(project.settings.notify, 1):
        yield await _check(f"notify {number}", _notify(url, number))
    problems = running.problems_of(project, project.store.snapshot())
    yield Check("files", not problems, "\n".join(problems) or "The task and settings files can be read.")


async def _check(name: str, trial: Awaitable[str]) -> Check:
    try:
        return Check(name, True, await trial)
    except TdrError as error:
        return Check(name, False, str(error))


async def _repository(project: OpenHome) -> str:
    branch = await project.branch()
    return f"{branch.checkout}, from {branch.base.removeprefix('refs/heads/')} at {(await branch.peek())[:12]}."


async def _cluster(project: OpenHome) -> str:
    extras.require("cluster")
    from tdr.cluster.server import TemporalServer

    project.load_keys()
    server = TemporalServer.parse(project.settings.cluster or {}, project.home.root)
    await server.require_workers(await server.connect())
    return f"{server.address} answers, and a worker is polling. The workers' sandboxes and keys were not tried."


async def _sandbox(project: OpenHome) -> str:
    sandbox = await Sandbox.open(project.settings.sandbox)
    advice = "" if sandbox.level == "bubblewrap" else " For the strongest level, install bubblewrap."
    return f"{sandbox.description.rstrip('.')}.{advice}"


async def _suite(project: OpenHome) -> str:
    workspace, tip = await project.workspace(), await (await project.branch()).peek()
    settings = project.settings.over(await settings_at(workspace.mirror, tip))
    run = await check_base(tip, Policy(settings=settings, tier=1), workspace)
    failing = f" {len(run.failed())} fail already, and no task will be blamed for those." if run.failed() else ""
    found = f"{len(run.passed())} pass on the base.{failing}"
    return "\n".join([found if run.tests else "There are none yet; TDR supplies pytest.", *settings.warnings])


async def _notify(url: str, number: int) -> str:
    notify.load(url, number)
    return "Apprise reads this URL. Nothing was sent."
