"""Which steps of a project's test command the main run of pytest and the linters' layers leave to be run."""

import re
from collections.abc import Sequence
from dataclasses import replace
from posixpath import normpath

from tdr.languages.parts.runner import PYTEST_SETTINGS
from tdr.languages.python.project_command.options import sort_arguments
from tdr.languages.python.project_command.steps import ROOT, Command, Step
from tdr.languages.python.running.runner import PytestAdapter
from tdr.languages.results import names
from tdr.languages.shared.tools import setup_text
from tdr.verify.context import Context

_HAVE_LAYERS = ("ruff", "flake8", "black", "mypy", "pyright")
_TEST_FILE = re.compile(r"(.*/)?(test[^/]*|[^/]*_test)\.py")


async def steps_left(context: Context, adapter: PytestAdapter, command: Command) -> list[Step]:
    """A test runner that comes after another program is always run, as that program may have changed the tree."""
    steps: list[Step] = []
    for step in command.steps:
        prepared = any(earlier.kind == "other" for earlier in steps)
        if step.kind == "install" or (step.kind == "linter" and await _is_linted(context, step)):
            continue
        if step.kind not in ("pytest", "unittest") or not await _is_covered(context, adapter, step):
            steps.append(step)
        elif prepared:  # under pytest, unittest's tests too have results of their own
            steps.append(replace(step, kind="pytest"))
    return steps


async def _is_linted(context: Context, step: Step) -> bool:
    """Whether the project has settings for this tool, so that the layer `lint` or `types` runs it."""
    name = step.arguments[0]
    settings = rf"^\.?{name}(config)?(\.\w+)?:|\[(tool\.)?{name}\b"
    return name in _HAVE_LAYERS and bool(re.search(settings, await setup_text(context), re.MULTILINE))


async def _is_covered(context: Context, adapter: PytestAdapter, step: Step) -> bool:
    """Whether the main run had all of this call's tests, in the same conditions."""
    arguments = sort_arguments(step.arguments)
    if step.folder != "." or step.variables != adapter.exported or arguments.others:
        return False
    if step.kind == "pytest" and (
        tuple(w.replace(ROOT, ".") for w in arguments.setup) != adapter.options or not adapter.own.source
    ):
        return False
    mirror = context.workspace.mirror
    if arguments.exclusions:  # they replace any in the project's settings, and may so let other tests in
        settings = await mirror.read_many(context.candidate, PYTEST_SETTINGS)
        if any(re.search(rb"""(?s)addopts.*[\s"'=]-[mk]\b""", text) for text in settings.values()):
            return False
    places = [normpath(path.replace(ROOT, ".")) for path in arguments.paths] or (
        ["."] if step.kind == "unittest" else []
    )
    return await _ran_everything_in(context, places)


async def _ran_everything_in(context: Context, places: Sequence[str]) -> bool:
    if not places:
        return True
    mirror, run = context.workspace.mirror, await context.candidate_run()
    if not all(place == "." or any(names(place, test) for test in run.tests) for place in places):
        return False
    paths = [p for p in await mirror.files(context.candidate) if any(at == "." or names(at, p) for at in places)]
    seen = {case.file for case in run.tests.values()}
    unseen = [path for path in paths if _TEST_FILE.fullmatch(path) and path not in seen]
    packages = [path for path in paths if re.search(r"test.*/__init__\.py$", path)]
    texts = await mirror.read_many(context.candidate, [*unseen, *packages])
    return not any(re.search(rb"def (test|load_tests)", text) for text in texts.values())
