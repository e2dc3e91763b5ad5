"""Rust's `TestRunner`. The tests run with the default features, and again with the further ones that build here."""

import asyncio
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.environment import Environment
from tdr.languages.parts.runner import TestRunner
from tdr.languages.results import Cause, RunRequest, TestResult, TestRun, file_of
from tdr.languages.rust.coverage.measuring import CoverageFolder
from tdr.languages.rust.environment.language_environment import RustEnvironment, rust_in
from tdr.languages.rust.manifests import MANIFEST
from tdr.languages.rust.messages import AS_JSON, read_messages
from tdr.languages.rust.running.building import TestBuild
from tdr.languages.rust.running.cargo import CargoCalls
from tdr.languages.rust.running.not_run import CompiledCode
from tdr.languages.rust.running.passes import CargoPass, first_error
from tdr.languages.rust.running.selection import selection_of
from tdr.languages.rust.workspace import CargoPackage, package_holding, package_options, packages_to_test
from tdr.languages.shared.side_builder import require_built
from tdr.sandbox.scratch import async_scratch_folder
from tdr.text import clip
from tdr.workspace.tree import Tree

_NO_PROFILER = 'This rustc was built without its profiler. Use one from rustup, or add "coverage" to "waive".'
_UNKNOWN_FORMAT = 'TDR cannot read the profiles of this rustc. Use an earlier one, or add "coverage" to "waive".'
_NEVER_RUN = {"build.rs", "examples", "benches", "fuzz"}  # by the tests


@dataclass(frozen=True)
class CargoRunner(TestRunner):
    touched: tuple[str, ...] = ()  # the manifests of the members that the change touches; none if all may matter
    has_default_members: bool = False
    options: tuple[str, ...] = ()  # of the `test` setting. They choose the features, so no further ones are tried

    name = "cargo test"
    suffixes = (".rs",)

    @property
    def command(self) -> str:
        members = [] if self.has_default_members else ["--workspace"]
        return shlex.join(["cargo", "test", *members, "--no-fail-fast", *self.options])

    def measures(self, path: str) -> bool:
        parts = PurePosixPath(path).parts
        return path.endswith(".rs") and ("src" in parts or _NEVER_RUN.isdisjoint(parts))

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        require_built(environment, "rust")
        cargo = CargoCalls(environment, tree, request.network)
        packages, said = await cargo.packages()
        if not packages:
            return TestRun(command=self.command, broken=f"Cargo finds no package: {first_error(said)}", output=said)
        rust = rust_in(environment)
        can_measure = rust is not None and rust.toolchain.has_profiler
        if request.cover and can_measure:
            return await self._run_with_coverage(cargo, packages, request)
        run, _ = await self._run(cargo, packages, request)
        return replace(run, unmeasured="" if can_measure else _NO_PROFILER)

    async def _run_with_coverage(self, cargo: CargoCalls, packages: list[CargoPackage], request: RunRequest) -> TestRun:
        async with async_scratch_folder() as scratch:
            folder = CoverageFolder(scratch)
            await finish_in_thread(folder.prepare)
            cargo = replace(cargo, variables=folder.variables, folders=[scratch])
            run, builds = await self._run(cargo, packages, request)
            products = [product for build in builds for product in build.messages.products]
            coverage = await asyncio.to_thread(folder.read, products, cargo.tree.path, request.cover)
        return replace(run, coverage=coverage, unmeasured="" if coverage else _UNKNOWN_FORMAT)

    def features_to_add(self, packages: Sequence[CargoPackage], rust: RustEnvironment | None) -> list[str]:
        """As `package/feature`. A tree may not have one that its environment knows."""
        if self.options or not rust:
            return []
        known = [(package, feature) for package in packages for feature in rust.features.get(package.name, ())]
        return [f"{package.name}/{feature}" for package, feature in known if feature in package.further_features]

    def packages_among(self, packages: list[CargoPackage], paths: Sequence[str] = ()) -> list[CargoPackage]:
        """Those to build: the ones that the change reaches, and the ones that hold these paths."""
        chosen = packages_to_test(packages, self.touched)
        holders = {package_holding(path, packages) for path in paths}
        return [package for package in packages if package in chosen or package in holders]

    async def _run(
        self, cargo: CargoCalls, all_packages: list[CargoPackage], request: RunRequest
    ) -> tuple[TestRun, list[TestBuild]]:
        packages = self.packages_among(all_packages, list(map(file_of, request.select)))
        rust = rust_in(cargo.environment)
        usual = CargoPass(cargo, packages, selection_of(request.select, packages), self.options)
        run, build = await usual.run(request)
        builds = [build]
        features = self.features_to_add(packages, rust)
        if features and build.result.ok and not run.broken:
            option = f"--features={','.join(features)}"
            further, build = await replace(usual, options=[option]).run(request)
            run = _with_features(run, further, option)
            builds.append(build)
        run = replace(run, command=self.command + run.command, output=clip(run.output, 12_000))
        if rust:
            run = replace(run, tools={"rustc": rust.toolchain.version})
        if request.origins and builds[0].result.ok:
            run = await self._with_what_was_left_out(run, cargo, packages, builds, request.origins)
        return run, builds

    async def _with_what_was_left_out(
        self,
        run: TestRun,
        cargo: CargoCalls,
        packages: list[CargoPackage],
        builds: list[TestBuild],
        changed: Sequence[str],
    ) -> TestRun:
        """Code for when a default feature is off, as for `no_std`, is at least shown to the compiler."""
        root, flags = cargo.tree.path, cargo.environment.variables.get("RUSTFLAGS", "")
        messages = [build.messages for build in builds]
        compiled = await asyncio.to_thread(CompiledCode.of, messages, root, flags)
        note = await asyncio.to_thread(compiled.not_run_here, changed)
        unbuilt = await asyncio.to_thread(compiled.unbuilt, list(filter(self.measures, changed)))
        if unbuilt:
            holders = filter(None, {package_holding(path, packages) for path in unbuilt})
            result = await cargo.build(["check", AS_JSON, "--no-default-features", *package_options(holders)])
            messages.append(await asyncio.to_thread(read_messages, result.output, root))
            compiled = await asyncio.to_thread(CompiledCode.of, messages, root, flags)
            unbuilt = await asyncio.to_thread(compiled.unbuilt, list(unbuilt))
        return replace(run, weakness=note, unbuilt=unbuilt)


def _with_features(usual: TestRun, further: TestRun, option: str) -> TestRun:
    """A test that fails only with the features gets a second id, so that neither result hides the other."""
    tests, tries = dict(further.tests) | dict(usual.tests), dict(further.tries) | dict(usual.tries)
    for test in usual.tests.keys() & further.tests.keys():
        if usual.tests[test].outcome == "skipped":
            tests[test] = further.tests[test]
        elif test in further.failed() and test in usual.passed():
            tests[f"{test}[with more features]"] = further.tests[test]
    return replace(
        usual,
        command=f"  # and again with {option}",
        tests=tests,
        tries=tries,
        errors={**_faults_with_features(further, usual, option), **usual.errors},
        output=usual.output + further.output,
        seconds=usual.seconds + further.seconds,
    )


def _faults_with_features(further: TestRun, usual: TestRun, option: str) -> dict[str, TestResult]:
    """Where the base has them too, the usual run still judges the change."""
    errors = {path: error for path, error in further.errors.items() if path not in usual.errors}
    if further.broken:
        errors[MANIFEST] = TestResult("error", MANIFEST, further.broken)
    return {
        path: replace(error, message=f"with {option}, {error.message}", cause=Cause.MISSING_NAME)
        for path, error in errors.items()
    }
