"""One build of the tests, with one set of features, and its runs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tdr.languages.results import Cause, RunRequest, TestRun, cause_of_ending, cut_short
from tdr.languages.rust.running.building import TestBuild, build_tests
from tdr.languages.rust.running.cargo import CargoCalls
from tdr.languages.rust.running.ids import TestFiles
from tdr.languages.rust.running.report import CargoReport
from tdr.languages.rust.running.selection import CargoSelection
from tdr.languages.rust.workspace import CargoPackage, package_options
from tdr.text import clip, one_line

_SECONDS_FOR_REPEATS = 30


@dataclass(frozen=True)
class CargoPass:
    cargo: CargoCalls
    packages: Sequence[CargoPackage]
    selection: CargoSelection
    options: Sequence[str]  # that choose the features and the profile

    async def run(self, request: RunRequest) -> tuple[TestRun, TestBuild]:
        crates = {target.root for target in self.selection.targets if target.has_harness}
        build = await build_tests(self.cargo, self._words, crates)
        if not build.result.ok:
            return _not_built(build), build
        runs = [await self._run_once(build, request)]
        while len(runs) < request.repeat and not runs[-1].broken and _seconds(runs) < _SECONDS_FOR_REPEATS:
            runs.append(await self._run_once(build, request))
        run = replace(runs[0], seconds=build.result.seconds + runs[0].seconds)
        if request.repeat > 1:
            run = replace(run, tries={test: [test in each.passed() for each in runs] for test in run.tests})
        return run, build

    @property
    def _words(self) -> list[str]:
        return [*package_options(self.packages), *self.options, *self.selection.options]

    async def _run_once(self, build: TestBuild, request: RunRequest) -> TestRun:
        """Tests that are named, and asked for alone, run even if they are marked `#[ignore]`."""
        arguments = []
        if self.selection.filters:
            arguments = ["--", build.canary, *self.selection.filters]
        if arguments and request.alone:
            arguments.append("--include-ignored")
        result = await self.cargo.test([*self._words, *arguments], request.patience)
        report = CargoReport(build, self.packages, TestFiles(self.cargo.tree.path))
        await asyncio.to_thread(report.read, result.output)
        for program, crate in report.out_of_time.items():
            await asyncio.to_thread(report.add_hanging, crate, await self.cargo.names_in(program, arguments[1:]))
        broken = _why_unbelievable(report)
        if result.ended:
            broken = f"cargo test {cut_short(result.ended, result.status)}"
        return TestRun(
            command="",
            tests=report.tests | build.tests_left_out,
            errors=build.errors_by_file,
            broken=broken,
            cause=cause_of_ending(result.ended),
            canary=report.has_canary and not report.forged,
            output=build.output + _for_people(result.output, build.canary),
            seconds=result.seconds,
        )


def _not_built(build: TestBuild) -> TestRun:
    """Where Cargo could not even begin, it lacks a crate that the manifest asks for."""
    result = build.result
    run = TestRun(command="", errors=build.errors_by_file, output=build.output, seconds=result.seconds)
    if result.ended:
        ending = f"the build {cut_short(result.ended, result.status)}"
        return replace(run, broken=ending, cause=cause_of_ending(result.ended))
    if run.errors:
        return run
    cause = Cause.OTHER if build.messages.began else Cause.MISSING_MODULE
    return replace(run, broken=f"Cargo cannot build them: {first_error(result.errors)}", cause=cause)


def first_error(said: str) -> str:
    """Of what Cargo wrote to standard error."""
    _, word, rest = said.partition("error")
    return one_line(word + rest or said, 400)


def _why_unbelievable(report: CargoReport) -> str:
    if report.unfinished:
        return f"the tests of {report.unfinished[0]} ended early, or do not add up to their summary"
    if report.forged:
        return f"a test that must fail was planted in {report.forged[0]}, and is not reported as failed"
    return ""


def _for_people(output: str, canary: str) -> str:
    lines = [line for line in output.split("\n") if canary not in line]
    return clip("\n".join(lines), 12_000)


def _seconds(runs: list[TestRun]) -> float:
    return sum(run.seconds for run in runs)
