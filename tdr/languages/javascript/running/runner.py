"""Running the package's own test script, whole, and reading every test runner that it starts."""

from __future__ import annotations

import json
import posixpath
import re
import secrets
import shutil
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tdr.documents import Json
from tdr.languages.javascript.files import JAVASCRIPT, PLAIN_JAVASCRIPT
from tdr.languages.javascript.running import TEST_FILE
from tdr.languages.javascript.running.coverage import measure
from tdr.languages.javascript.running.launches import Launch, Plan, prepare, read_launches
from tdr.languages.javascript.running.package import Package
from tdr.languages.javascript.running.reports import Results
from tdr.languages.javascript.running.sources import TestSources
from tdr.languages.parts.runner import read_report
from tdr.languages.paths import is_test_code
from tdr.languages.python.environment.links import link_node
from tdr.languages.results import RunRequest, TestRun, cut_short, file_of
from tdr.sandbox import ProcessResult
from tdr.sandbox.scratch import scratch_folder
from tdr.text import clip, plain
from tdr.workspace.tree import Tree

if TYPE_CHECKING:
    from tdr.languages.environments.environment import Environment
    from tdr.verify.context import Context
    from tdr.verify.layer import LayerReport

_NEEDS_REPORT = 'It needs a "test" setting that runs all the tests and writes JUnit XML to {report}'
_NAMED_AS_TEST = re.compile(r".*[._-](test|spec)\.[cm]?[jt]sx?")
_ONE_RUNNER = re.compile(r"(\w+=\S* +)*(node|vitest)( [^&;|$`\n]*)?")
_UNLESS_NPM_IS_READ = """git grep -qE --untracked 'npm_[a-z]|INIT_CWD|env[.]NODE([^_]|$)'
[ $? = 1 ] || exec npm test
npm_lifecycle_event=test npm_lifecycle_script="$1" exec sh -c "$1"
"""
# The packages are in place and there is no network, so a package manager must not look for newer ones.
_VARIABLES = {
    "CI": "1",
    "COREPACK_ENABLE_STRICT": "0",
    "npm_config_manage_package_manager_versions": "false",
    "npm_config_verify_deps_before_run": "false",
    "pnpm_config_verify_deps_before_run": "false",
}


@dataclass(frozen=True)
class NodeAdapter:
    vitest: bool  # as far as package.json shows
    manager: str = ""  # what runs the `test` script; empty if there is none
    transpiled: bool = False  # `node --test` does not run the TypeScript files as they are

    @property
    def name(self) -> str:
        return "vitest" if self.vitest else "node --test"

    @property
    def command(self) -> str:
        return f"{self.manager} test" if self.manager else self.default_command

    @property
    def default_command(self) -> str:
        """For a package that has no `test` script."""
        return "vitest run" if self.vitest else "node --test"

    @property
    def suffixes(self) -> tuple[str, ...]:
        return PLAIN_JAVASCRIPT if self.transpiled else JAVASCRIPT

    @property
    def shuffles(self) -> bool:
        return self.vitest

    async def mutate(self, context: Context) -> LayerReport:
        from tdr.languages.javascript.mutation.engine import mutate

        return await mutate(context, self)

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        script = await TestScript.open(self, environment, tree, request)
        plan = Plan(
            root=str(tree.path),
            canary=f"check {secrets.token_hex(6)}",
            cover=[f"{tree.path}/{path}" for path in request.cover],
            seed=request.seed,
        )
        chosen = set(map(file_of, request.select))
        if chosen and all(path.endswith(JAVASCRIPT) and (tree.path / path).is_file() for path in chosen):
            files = [f"{tree.path}/{path}" for path in sorted(chosen)]
            names = _name_patterns(request.select) if request.alone else []
            run = (await script.run(replace(plan, files=files, names=names))).run
            ran = _files_with_results(run)
            due = {path for path in chosen if _NAMED_AS_TEST.fullmatch(path)}
            if run.broken or (ran & chosen and due <= ran):
                return run
        return (
            await script.run(plan)
        ).run  # also if the runner knows a selected file by another name, as after a build


@dataclass(frozen=True)
class Execution:
    run: TestRun
    calls: list[Json] = field(default_factory=list)  # how each runner was started
    timed_out: bool = False


@dataclass(frozen=True)
class TestScript:
    """One tree's test command, with all that it needs."""

    command: str
    argv: list[str]
    environment: Environment
    tree: Tree
    tests: dict[str, str]  # the files that look like tests or their helpers, each with its text
    paths: frozenset[str]
    vitest_version: str
    network: bool

    @classmethod
    async def open(cls, adapter: NodeAdapter, environment: Environment, tree: Tree, request: RunRequest) -> TestScript:
        paths = frozenset(await tree.paths())
        package = Package.read(read_report(tree.path / "package.json"), paths)
        command = f"{package.manager} test" if "test" in package.scripts else adapter.default_command
        sources = TestSources(tree.path)
        found = (
            path for path in paths if path.endswith(JAVASCRIPT) and (TEST_FILE.fullmatch(path) or is_test_code(path))
        )
        tests = {path: sources.text(path) for path in found}
        folders = sorted(posixpath.dirname(path) for path in paths if posixpath.basename(path) == "package.json")
        vitest = next(filter(None, (_version(tree.path / folder, "vitest") for folder in folders)), "")
        wanted = {"fast-check": "4"} if any("fast-check" in text for text in tests.values()) else {}
        if request.cover and vitest:
            wanted["@vitest/coverage-v8"] = vitest
        missing = [f"npm:{name}@{version}" for name, version in wanted.items() if not _version(tree.path, name)]
        if missing := missing + _managers(package):
            environment = await environment.with_tools(missing)
            async with environment.tree(tree.commit) as other:
                link_node(other.path / "node_modules", tree.path / "node_modules", other.path, tree.path)
        argv = _without_npm(package, paths) or command.split()
        return cls(command, argv, environment, tree, tests, paths, vitest, request.network)

    async def run(self, plan: Plan, seconds: float | None = None) -> Execution:
        with scratch_folder() as folder:
            argv, variables = prepare(folder, plan, self.argv)
            if (self.tree.path / "node_modules/.yarn-state.yml").exists():  # TDR installs so for Plug'n'Play too
                variables["YARN_NODE_LINKER"] = "node-modules"
            result = await self.environment.run(
                argv, self.tree, env=_VARIABLES | variables, write=[folder], network=self.network, seconds=seconds
            )
            output = plain(result.output).replace(f"{self.tree.path}/", "").replace(f"{folder}/", "")
            try:
                launches = read_launches(folder)
                run = self._read(folder, launches, plan, replace(result, output=output))
            except (ValueError, KeyError, TypeError) as error:
                launches, run = [], TestRun(command="", broken=f"the report cannot be read: {error}")
        has_vitest = any(launch.kind == "vitest" for launch in launches)
        shuffled = f"  # Vitest with --sequence.shuffle --sequence.seed={plan.seed}"
        run = replace(
            run,
            command=self.command + (shuffled if has_vitest and plan.seed is not None else ""),
            subprocesses=any(re.search("child_process|execa", text) for text in self.tests.values()),
            tools={"vitest": self.vitest_version} if has_vitest else {},
            output=clip(output, 6000),
            seconds=result.seconds,
        )
        return Execution(run, [launch.call for launch in launches], result.ended == "timeout")

    def _read(self, folder: Path, launches: list[Launch], plan: Plan, result: ProcessResult) -> TestRun:
        whole = plan.files is None and not plan.trial and not plan.dry
        results = Results(self.tree.path, TestSources(self.tree.path), whole)
        for launch in launches:
            results.add(launch)
        results.add_failed_steps(folder)
        run, said = results.run(), result.output[-600:].strip()
        if result.ended:
            return replace(run, broken=f"the run {cut_short(result.ended, result.status)}: {said}")
        if unread := read_report(folder / "unread").decode():
            return replace(
                run, broken=f"`{self.command}` runs {unread}, whose results TDR cannot read. {_NEEDS_REPORT}"
            )
        if launches and not self.tests and not run.tests and not any(launch.kind == "script" for launch in launches):
            run = TestRun(command="")  # there are no tests yet, which some runners take for an error
        elif run.broken:
            run = replace(run, broken=f"{run.broken}: {said}")
        elif result.status and any(launch.status and launch.shows_status for launch in launches):
            run = replace(run, unfinished=f"`{self.command}` ended with status {result.status} after a test failed")
        elif result.status and (whole or not launches):
            run = replace(run, broken=f"a step of `{self.command}` failed, with status {result.status}: {said}")
        elif whole:
            run = replace(run, broken=self._unseen(run, launches))
        ids = defaultdict(list)
        for test, case in run.tests.items():
            ids[case.file].append(test)
        cover = [path.removeprefix(f"{self.tree.path}/") for path in plan.cover]
        return replace(run, coverage=measure(self.tree.path, cover, launches, ids, self.paths))

    def _unseen(self, run: TestRun, launches: list[Launch]) -> str:
        """Why a script that succeeded shows less than it seems to. Empty if it does not."""
        if self.tests and not launches:
            return f"`{self.command}` starts neither `node --test`, Vitest nor a test script. {_NEEDS_REPORT}"
        searched = [each.call["cwd"] for each in launches if each.kind == "node" and not each.call["args"]]
        stems = {Path(path).stem for path in _files_with_results(run)}  # a build changes the folder and the suffix
        for path, text in sorted(self.tests.items()):
            is_due = any((self.tree.path / path).is_relative_to(folder) for folder in searched)
            is_typescript_test = re.search(r"[._-]test\.[cm]?ts$", path) and "node:test" in text
            if is_due and is_typescript_test and Path(path).stem not in stems:
                return f"this version of Node leaves out {path}. Name it in the test script, or use Node 22.18 or newer"
        return ""


def _files_with_results(run: TestRun) -> set[str]:
    return {case.file for case in (*run.tests.values(), *run.errors.values())}


def _name_patterns(tests: tuple[str, ...]) -> list[str]:
    """A subtest runs only inside its parent, so each part of a name is asked for."""
    names = (name for test in tests for name in test.partition("::")[2].split(" > "))
    return ["^" + re.sub(r"[^\w ]", ".{1,2}", name) + "$" for name in names]


def _without_npm(package: Package, paths: frozenset[str]) -> list[str]:
    """For a script that is one runner alone, since npm takes longer to start than a small suite takes to run.

    npm would hand the same text to the same shell. It is still used if any file could read a variable that it sets.
    """
    script = package.scripts.get("test", "")
    is_alone = _ONE_RUNNER.fullmatch(script) and not package.scripts.keys() & {"pretest", "posttest"}
    if not is_alone or package.manager != "npm" or ".npmrc" in paths:
        return []
    return ["sh", "-c", _UNLESS_NPM_IS_READ, "sh", script]


def _managers(package: Package) -> list[str]:
    """The package managers that the test script needs, where the machine lacks them or the project pins one."""
    script, wanted = package.reached("test"), []
    for name in ("pnpm", "yarn"):
        version = package.version if name == package.manager else ""
        needed = script and (name == package.manager or re.search(rf"\b{name}\b", script))
        if needed and (version or not shutil.which(name)):
            is_berry = name == "yarn" and version and not version.startswith("1.")
            default = "10" if name == "pnpm" else "1"
            wanted.append(f"npm:{'@yarnpkg/cli-dist' if is_berry else name}@{version or default}")
    return wanted


def _version(folder: Path, package: str) -> str:
    manifest = folder / "node_modules" / package / "package.json"
    return str(json.loads(manifest.read_bytes())["version"]) if manifest.exists() else ""
