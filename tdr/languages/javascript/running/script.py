"""Running the package's own test script, whole, and reading every test runner that it starts."""

import asyncio
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from tdr.concurrency import finish_in_thread, task_group
from tdr.encoding import decode
from tdr.languages.environments.environment import Environment
from tdr.languages.javascript.environment.links import link_modules
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.running.kinds import COMMANDS
from tdr.languages.javascript.running.launches import (
    Launch,
    ScriptPlan,
    fill_launch_folder,
    hanging_test,
    read_launches,
    read_steps,
)
from tdr.languages.javascript.running.package import Package
from tdr.languages.javascript.running.reports import ReportReader
from tdr.languages.javascript.running.sources import TestSources
from tdr.languages.javascript.running.steps import results_of, status_that_hides_tests
from tdr.languages.javascript.running.tools import missing_managers
from tdr.languages.parts.runner import read_report
from tdr.languages.paths import is_run_unasked, is_test_code
from tdr.languages.results import RunRequest, TestRun, cause_of_ending, cut_short
from tdr.languages.shell_programs import only_program
from tdr.sandbox import ProcessResult
from tdr.sandbox.scratch import async_scratch_folder
from tdr.text import clip, plain
from tdr.workspace.tree import Tree

_NEEDS_REPORT = 'It needs a "test" setting that runs all the tests and writes JUnit XML to {report}'
_UNLESS_NPM_IS_READ = """git grep -qE --untracked 'npm_[a-z]|INIT_CWD|env[.]NODE([^_]|$)'
[ $? = 1 ] || exec npm test
npm_lifecycle_event=test npm_lifecycle_script="$1" exec sh -c "$1"
"""
_VARIABLES = {"CI": "1", "npm_config_fetch_retries": "0"}  # or an audit waits a minute for the network
_MAX_HANGS = 4  # each costs a run


@dataclass(frozen=True, kw_only=True)
class TestScript:
    """One tree's test command, with all that it needs."""

    command: str
    argv: list[str]
    environment: Environment
    tree: Tree
    network: bool
    paths: frozenset[str]  # the tree's own, before any build
    tests: list[str]  # the files that look like tests or their helpers
    missing_tools: list[str]

    @classmethod
    async def open(cls, default_command: str, environment: Environment, tree: Tree, request: RunRequest) -> Self:
        """`default_command` is for a package that has no `test` script."""
        paths = frozenset(await tree.paths())
        script = await asyncio.to_thread(cls._read, default_command, environment, tree, request, paths)
        if not script.missing_tools:
            return script
        environment = await environment.with_tools(script.missing_tools)
        async with environment.tree(tree.commit) as other:
            modules = other.path / "node_modules"
            await finish_in_thread(link_modules, modules, tree.path / "node_modules", other.path, tree.path)
        return replace(script, environment=environment, missing_tools=[])

    @classmethod
    def _read(
        cls, default_command: str, environment: Environment, tree: Tree, request: RunRequest, paths: frozenset[str]
    ) -> Self:
        package = Package.read(read_report(tree.path / "package.json"), paths)
        command = f"{package.manager} test" if "test" in package.scripts else default_command
        tests = sorted(filter(_looks_like_a_test, paths))
        sources = TestSources(tree.path)
        wanted = []
        if any(sources.quotes(path, "fast-check") for path in tests) and not environment.version_of("npm:fast-check"):
            wanted.append("npm:fast-check@4")
        return cls(
            command=command,
            argv=_without_npm(package, paths) or shlex.split(command),
            environment=environment,
            tree=tree,
            network=request.network,
            paths=paths,
            tests=tests,
            missing_tools=wanted + missing_managers(package),
        )

    async def run(self, plan: ScriptPlan) -> TestRun:
        """Nothing can stop an endless loop from within. So after a hang all starts again, with that test failing."""
        while plan.patience and len(plan.hung) < _MAX_HANGS:
            async with async_scratch_folder() as folder, task_group() as group:
                running = group.create_task(self.run_in(folder, plan))
                hung = await _first_hang(running, folder, plan.patience)
                running.cancel()
            if not hung:
                return running.result()
            plan = replace(plan, hung=[*plan.hung, hung])
        async with async_scratch_folder() as folder:
            return await self.run_in(folder, plan)

    async def run_in(self, folder: Path, plan: ScriptPlan) -> TestRun:
        """`folder` is an empty one, for the files of `inside/` and what they write."""
        argv, variables = await finish_in_thread(fill_launch_folder, folder, plan, self.argv)
        result = await self.environment.run(
            argv, self.tree, env=_VARIABLES | variables, write=[folder], network=self.network
        )
        return await finish_in_thread(self._read_run, folder, plan, result)

    def _read_run(self, folder: Path, plan: ScriptPlan, result: ProcessResult) -> TestRun:
        output = plain(result.output).replace(f"{self.tree.path}/", "").replace(f"{folder}/", "")
        try:
            run = self._results(folder, plan, replace(result, output=output))
        except (ValueError, KeyError, TypeError) as error:
            run = TestRun(command="", broken=f"the report cannot be read: {error}")
        command = self.command
        if plan.seed is not None:
            command += f"  # Vitest with --sequence.shuffle --sequence.seed={plan.seed}"
        return replace(run, command=command, output=clip(output, 6000), seconds=result.seconds)

    def _results(self, folder: Path, plan: ScriptPlan, result: ProcessResult) -> TestRun:
        launches, steps = read_launches(folder), read_steps(folder)
        reader = ReportReader(self.tree.path, TestSources(self.tree.path))
        for launch in launches:
            reader.add(launch)
        run = replace(reader.run(), tools=_versions(launches))
        if result.ended:
            broken = f"the run {cut_short(result.ended, result.status)}: {_last_words(result)}"
            return replace(run, broken=broken, cause=cause_of_ending(result.ended))
        unread = decode(read_report(folder / "unread"))
        if unread:
            broken = f"`{self.command}` runs {unread}, whose results TDR cannot read. {_NEEDS_REPORT}"
            return replace(run, broken=broken)
        if self._has_no_tests_yet(run, launches):
            return TestRun(command="")  # some runners take that for an error
        steps += reader.thresholds
        result = replace(result, status=result.status or status_that_hides_tests(steps, self.paths))
        run = replace(run, tests={**run.tests, **results_of(steps, plan)})
        return self._with_status(run, launches, result, whole=plan.checks)

    def _has_no_tests_yet(self, run: TestRun, launches: list[Launch]) -> bool:
        only_runners = bool(launches) and all(launch.call.kind != "script" for launch in launches)
        return only_runners and not self.tests and not run.tests

    def _with_status(self, run: TestRun, launches: list[Launch], result: ProcessResult, whole: bool) -> TestRun:
        """What the script's own exit status adds to its runners' reports."""
        status, said = result.status, _last_words(result)
        if run.broken:
            return replace(run, broken=f"{run.broken}: {said}")
        if status and any(launch.status and launch.call.shows_status for launch in launches):
            return replace(run, unfinished=f"`{self.command}` ended with status {status} after a test failed")
        if status and (whole or not launches):
            return replace(run, broken=f"a step of `{self.command}` failed, with status {status}: {said}")
        if not whole:
            return run
        if self.tests and not launches:
            broken = f"`{self.command}` starts no test runner that TDR knows, and no test script. {_NEEDS_REPORT}"
            return replace(run, broken=broken)
        return replace(run, broken=self._left_out_typescript(run, launches))

    def _left_out_typescript(self, run: TestRun, launches: list[Launch]) -> str:
        """An older `node --test` passes over such tests in silence. Empty if it has not."""
        searched = [launch.call.cwd for launch in launches if launch.call.kind == "node" and not launch.call.args]
        stems = {Path(path).stem for path in run.files()}  # a build changes the folder and the suffix
        sources = TestSources(self.tree.path)
        for path in filter(_is_typescript_test, self.tests):
            is_due = any((self.tree.path / path).is_relative_to(folder) for folder in searched)
            if is_due and Path(path).stem not in stems and sources.quotes(path, "node:test"):
                return f"this version of Node leaves out {path}. Name it in the test script, or use Node 22.18 or newer"
        return ""


async def _first_hang(running: asyncio.Task[TestRun], folder: Path, patience: float) -> str:
    """The id of a test that hangs; empty if the run ends first."""
    hung = ""
    while not hung and not running.done():
        await asyncio.wait([running], timeout=patience / 10)
        hung = await asyncio.to_thread(hanging_test, folder, patience)
    return hung


def _versions(launches: list[Launch]) -> dict[str, str]:
    return {launch.call.kind: launch.call.version for launch in launches if launch.call.version}


def _looks_like_a_test(path: str) -> bool:
    return path.endswith(JAVASCRIPT) and (is_test_code(path) or is_run_unasked(path))


def _is_typescript_test(path: str) -> bool:
    """Whether a recent `node --test` finds it by its name."""
    file = Path(path)
    return file.suffix in (".ts", ".cts", ".mts") and file.stem.endswith((".test", "_test", "-test"))


def _last_words(result: ProcessResult) -> str:
    return result.output[-600:].strip()


def _without_npm(package: Package, paths: frozenset[str]) -> list[str]:
    """For a script that is one runner alone, since npm takes longer to start than a small suite takes to run.

    npm would hand the same text to the same shell. It is still used if any file could read a variable that it sets.
    """
    script = package.scripts.get("test", "")
    is_alone = only_program(script) in ("node", *COMMANDS) and not package.scripts.keys() & {"pretest", "posttest"}
    if not is_alone or package.manager != "npm" or ".npmrc" in paths:
        return []
    return ["sh", "-c", _UNLESS_NPM_IS_READ, "sh", script]
