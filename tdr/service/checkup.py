"""`tdr init` and `tdr doctor`: finding out what is here, and whether it works."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

import msgspec

from tdr import extras
from tdr.concurrency import finish_in_thread
from tdr.errors import TdrError
from tdr.languages.stacks import stacks_at
from tdr.models.config import Models
from tdr.models.spec import ROLES
from tdr.sandbox import Sandbox
from tdr.sandbox.backends.registry import BACKENDS
from tdr.service import notify
from tdr.service.keys import load_home_keys
from tdr.service.model_checkup import to_try, try_model
from tdr.service.model_setup import NoModels
from tdr.service.working_home import WorkingHome
from tdr.task import Flow
from tdr.verify import Policy, check_projects, settings_at, test_command


class NewHome(msgspec.Struct, frozen=True, kw_only=True):
    home: str
    repository: str
    base: str  # the branch that it follows
    tests: str  # the command that runs them
    models: dict[str, str]  # by role
    advice: str  # how to set up a model, if none was found


class DoctorCheck(msgspec.Struct, frozen=True):
    name: str
    ok: bool
    detail: str  # what was found; if not ok, how to mend it


class DoctorReport(msgspec.Struct, frozen=True):
    ok: bool
    checks: list[DoctorCheck]


async def init(opened: WorkingHome) -> NewHome:
    """Make the home and choose models. What is already there is kept."""
    branch = await opened.branch()
    tip = await branch.peek()
    if not opened.home.settings_file.exists():
        await finish_in_thread(opened.set)
    try:
        models, advice = _first_choices(await finish_in_thread(opened.models)), ""
    except NoModels as error:
        models, advice = {}, str(error)
    settings = opened.settings.with_repository(await settings_at(branch.mirror, tip))
    return NewHome(
        home=str(opened.home.root),
        repository=str(branch.checkout),
        base=branch.base.removeprefix("refs/heads/"),
        tests=await test_command(branch.mirror, tip, settings),
        models=models,
        advice=advice,
    )


def _first_choices(models: Models) -> dict[str, str]:
    chains = {role: models.chain(role, Flow.FULL) for role in ("planner", *ROLES)}
    return {role: chain[0].name for role, chain in chains.items() if chain}


async def doctor(opened: WorkingHome, on_check: Callable[[DoctorCheck], None]) -> DoctorReport:
    """Try each part for real, and go on after one fails. `on_check` hears each result as it comes."""
    checks = []
    async for check in _checks(opened):
        checks.append(check)
        on_check(check)
    return DoctorReport(all(check.ok for check in checks), checks)


async def _checks(opened: WorkingHome) -> AsyncIterator[DoctorCheck]:
    repository = await _check("repository", _repository(opened))
    yield repository
    if opened.settings.cluster:  # the sandbox, the tests and the keys are the workers'
        yield await _check("cluster", _cluster(opened))
    else:
        sandbox = await _check("sandbox", _sandbox(opened))
        yield sandbox
        if repository.ok and sandbox.ok:
            yield await _check("tests", _suite(opened))
    async for check in _model_checks(opened, call_them=repository.ok and not opened.settings.cluster):
        yield check
    for number, url in enumerate(opened.settings.notify, 1):
        yield await _check(f"notify {number}", _notify(url, number))
    problems = await asyncio.to_thread(opened.file_problems)
    yield DoctorCheck("files", not problems, "\n".join(problems) or "The task and settings files can be read.")


async def _model_checks(opened: WorkingHome, *, call_them: bool) -> AsyncIterator[DoctorCheck]:
    try:
        models = await finish_in_thread(opened.models)
    except TdrError as error:
        yield DoctorCheck("models", False, str(error))
        return
    unset = [role for role in ROLES if not models.chain(role, Flow.FULL)]
    faults = [*models.warnings, *(_advice_for_unset(role, models) for role in unset)]
    if faults:
        can_work = "executor" not in unset and not models.warnings
        yield DoctorCheck("models", can_work, "\n".join(faults))
    if call_them:
        for spec in to_try(models):
            yield await _check(f"model {spec.name}", try_model(opened, spec))


def _advice_for_unset(role: str, models: Models) -> str:
    users = "Every flow uses" if role == "executor" else "Only the full and advanced flows use"
    return f'{users} the {role}, which has no model. To set one, fill in "roles.{role}" in {models.source}.'


async def _check(name: str, trial: Awaitable[str]) -> DoctorCheck:
    try:
        return DoctorCheck(name, True, await trial)
    except TdrError as error:
        return DoctorCheck(name, False, str(error))


async def _repository(opened: WorkingHome) -> str:
    branch = await opened.branch()
    tip = await branch.peek()
    return f"{branch.checkout}, from {branch.base.removeprefix('refs/heads/')} at {tip[:12]}."


async def _cluster(opened: WorkingHome) -> str:
    extras.require("cluster")
    from tdr.cluster.server import TemporalServer

    await asyncio.to_thread(load_home_keys, opened)
    server = TemporalServer.parse(opened.settings.cluster, opened.home.root)
    await server.require_workers(await server.connect())
    return f"{server.address} answers, and a worker is polling. The workers' sandboxes and keys were not tried."


async def _sandbox(opened: WorkingHome) -> str:
    sandbox = await Sandbox.open(opened.settings.sandbox)
    found = f"{sandbox.description.rstrip('.')}."
    strongest = BACKENDS[0].level
    if sandbox.level != strongest:
        found += f" For the strongest level, install {strongest}."
    return found


async def _suite(opened: WorkingHome) -> str:
    workspace = await opened.workspace()
    branch = await opened.branch()
    tip = await branch.peek()
    settings = opened.settings.with_repository(await settings_at(workspace.mirror, tip))
    run, faults = await check_projects(tip, Policy(settings=settings, tier=1), workspace)
    found = f"{len(run.passed())} pass on the base."
    if not run.tests:
        frameworks = {stack.guidance.test_framework for stack in await stacks_at(workspace.mirror, tip, settings)}
        found = f"There are none yet. New ones will use {' and '.join(sorted(frameworks))}."
    elif run.failed():
        found += f" {len(run.failed())} fail already, and no task will be blamed for those."
    return "\n".join([found, *faults, *settings.warnings])


async def _notify(url: str, number: int) -> str:
    await asyncio.to_thread(notify.load_service, url, number)
    return "Apprise reads this URL. Nothing was sent."
