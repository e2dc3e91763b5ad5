"""The test runner of a package."""

import asyncio
import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import basename

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.environment import Environment
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.running.coverage import ProbedSources
from tdr.languages.javascript.running.kinds import COMMANDS, NODE, VITEST, runner_among
from tdr.languages.javascript.running.launches import ScriptPlan
from tdr.languages.javascript.running.script import TestScript
from tdr.languages.parts.runner import TestRunner
from tdr.languages.paths import is_test_module
from tdr.languages.results import LineCoverage, RunRequest, TestRun, file_of
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace.tree import Tree

_DECLARATIONS = (".d.ts", ".d.mts", ".d.cts")  # types alone, which never run


@dataclass(frozen=True)
class NodeRunner(TestRunner):
    kind: str  # a key of `COMMANDS`, as far as package.json shows
    manager: str = ""  # what runs the `test` script; empty if there is none

    property_library = "fast-check"
    suffixes = JAVASCRIPT

    @property
    def name(self) -> str:
        return self.kind

    @property
    def framework(self) -> str:
        return "" if self.kind == NODE else self.kind

    @property
    def command(self) -> str:
        return f"{self.manager} test" if self.manager else self.default_command

    @property
    def default_command(self) -> str:
        """For a package that has no `test` script."""
        return COMMANDS[self.kind]

    def measures(self, path: str) -> bool:
        return path.endswith(self.suffixes) and not path.endswith(_DECLARATIONS)

    @property
    def shuffles(self) -> bool:
        return self.kind == VITEST

    @property
    def isolates(self) -> bool:
        return self.kind not in (VITEST, "tap")

    async def script(self, environment: Environment, tree: Tree, request: RunRequest) -> TestScript:
        return await TestScript.open(self.default_command, environment, tree, request)

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        script = await self.script(environment, tree, request)
        plan, run = await _run_selected(script, request)
        if plan.files == [] and request.repeat > 1:
            run = replace(run, tries=_steady_tries(run, request))
        if not request.cover or run.broken:
            return run
        return replace(run, coverage=await self._measure(script, plan, request, run))

    async def _measure(
        self, script: TestScript, plan: ScriptPlan, request: RunRequest, usual: TestRun
    ) -> dict[str, LineCoverage]:
        """In a run of its own, so that the results are those of the code as it is. Nothing if the probes broke it."""
        async with async_scratch_folder() as folder:
            probes = await asyncio.to_thread(ProbedSources.read, script.tree, request.cover, folder)
            await finish_in_thread(probes.insert)
            script = await self.script(script.environment, script.tree, request)
            run = await script.run_in(folder, replace(plan, checks=False, measures=True, patience=None))
            await finish_in_thread(probes.remove)
            if run.broken or run.errors.keys() - usual.errors.keys():
                return {}
            return await asyncio.to_thread(probes.coverage, usual)


async def _run_selected(script: TestScript, request: RunRequest) -> tuple[ScriptPlan, TestRun]:
    """As few tests as will do, and the plan that ran them."""
    root = script.tree.path
    steps = [test for test in request.select if basename(file_of(test)) == "package.json"]
    chosen = {file_of(test) for test in request.select if test not in steps}
    plan = ScriptPlan(
        root=str(root),
        canary=f"check {secrets.token_hex(6)}",
        lints=_wants_lints(request),
        steps=_names_of_steps(steps),
        seed=request.seed,
        patience=request.patience,
    )
    if not request.select or any(runner_among(step.split()) for step in plan.steps):  # such a step needs every test
        return plan, await script.run(plan)
    plan = replace(plan, checks=False)
    if await asyncio.to_thread(_can_narrow_to, chosen, root):
        names = list(map(_name_of, request.select)) if request.alone else []
        narrowed = replace(plan, files=[f"{root}/{path}" for path in sorted(chosen)], names=names)
        run = await script.run(narrowed)
        if run.broken or not chosen or _has_run(chosen, run):
            return narrowed, run
    return plan, await script.run(plan)


def _wants_lints(request: RunRequest) -> bool:
    return not (request.select or request.only_tests) and request.seed is None


def _names_of_steps(steps: Collection[str]) -> list[str]:
    """Less their complaints, whose words name no program."""
    starts_of_complaints = tuple(f"{step}[" for step in steps)
    return [_name_of(step) for step in steps if not step.startswith(starts_of_complaints)]


def _steady_tries(run: TestRun, request: RunRequest) -> dict[str, list[bool]]:
    """A linter or a build that is run without any test says the same each time, so one more try stands for all."""
    passed = run.passed()
    return {step: [step in passed] * request.repeat for step in request.select}


def _name_of(test: str) -> str:
    return test.partition("::")[2]


def _can_narrow_to(paths: Collection[str], root: Path) -> bool:
    return all(path.endswith(JAVASCRIPT) and (root / path).is_file() for path in paths)


def _has_run(chosen: set[str], run: TestRun) -> bool:
    """It has not if the runner knows a chosen file by another name, as it does after a build."""
    with_results = run.files()
    due = set(filter(is_test_module, chosen))
    return bool(with_results & chosen) and due <= with_results
