"""One run of the selected tests, in as many `go test` commands as it takes."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from tdr.encoding import decode
from tdr.languages.go.running.compiler import read_complaints
from tdr.languages.go.running.events import read_events
from tdr.languages.go.running.package_run import LAST_EXAMPLE, PackageRun
from tdr.languages.go.running.selection import Selection
from tdr.languages.go.running.tool import GoTool
from tdr.languages.parts.runner import read_report
from tdr.languages.results import Cause, RunRequest, TestResult, TestRun, cause_of_ending, cut_short
from tdr.sandbox import ProcessResult
from tdr.text import clip, one_line

# No cached result is believed. `go vet` is the layer `lint`'s, which blames only what is new. `-e` lists every error.
# `go test` links no data for debuggers, so the compiler need not write any.
_ALWAYS = ("-json", "-count=1", "-vet=off", "-gcflags=-e -dwarf=false")
_MOST_ROUNDS = 12
_SHARE_FOR_TESTS = 0.8  # of the time that is left, so that `go` says which test hangs before the sandbox ends it
_HUNG_SHARE = 2 / 3  # of a process's time
_OUTPUT_CHARACTERS = 20000


@dataclass(kw_only=True)
class GoSession:
    go: GoTool
    request: RunRequest
    flags: Sequence[str]
    profiles: list[str] = field(default_factory=list)  # of coverage
    _seconds: float = 0
    _text: list[str] = field(default_factory=list)
    _broken: str = ""
    _cause: Cause = Cause.OTHER

    async def run(self, selection: Selection) -> TestRun:
        tested = [package for package in selection if package.test_files]
        runs = [PackageRun(package=package, go=self.go, wanted=selection[package]) for package in tested]
        for run in runs:
            await asyncio.to_thread(run.prepare)
        for _ in range(1 if self.request.stop_early else _MOST_ROUNDS):
            for group in _groups(runs):
                if not self._broken:
                    await self._launch(group)
        return self._result(runs)

    def _result(self, runs: Sequence[PackageRun]) -> TestRun:
        tests: dict[str, TestResult] = {}
        errors: dict[str, TestResult] = {}
        for run in runs:
            tests |= run.tests
            errors |= run.errors
        left = [run.package.import_path for run in runs if not run.is_done]
        return TestRun(
            command="",
            tests=tests,
            errors=errors,
            broken=self._broken or "; ".join(run.broken for run in runs if run.broken),
            cause=self._cause,
            ran_to_the_end=any(run.ran_to_the_end for run in runs),
            unfinished=f"not all the tests of {', '.join(left)} ran" if left else "",
            output=clip("".join(self._text), _OUTPUT_CHARACTERS),
            seconds=self._seconds,
        )

    async def _launch(self, runs: Sequence[PackageRun]) -> None:
        """These packages want the same tests."""
        left = max(1, self.go.environment.settings.command_seconds - self._seconds)
        timeout = _SHARE_FOR_TESTS * left
        if self.request.patience:
            timeout = min(timeout, self.request.patience / _HUNG_SHARE)
        profile = self.go.outputs / f"coverage-{secrets.token_hex(4)}"
        words = [*_ALWAYS, *self.flags, f"-timeout={timeout:.1f}s", *_filter(runs[0])]
        if self.request.cover:
            words.append(f"-coverprofile={profile}")
        words += [self.go.pattern_for(run.package.dir) for run in runs]
        result = await self.go.run("test", words, network=self.request.network, seconds=left)
        self._seconds += result.seconds
        self.profiles.append(decode(await asyncio.to_thread(read_report, profile)))
        await asyncio.to_thread(self._take, result, runs, _HUNG_SHARE * timeout)

    def _take(self, result: ProcessResult, runs: Sequence[PackageRun], hung_after: float) -> None:
        report = read_events(result.output)
        self._text += [result.errors, *(line for line in report.text if LAST_EXAMPLE not in line)]
        if result.ended:
            self._broken = f"go test {cut_short(result.ended, result.status)}"
            self._cause = cause_of_ending(result.ended)
            return
        building = self.go.with_own_paths("".join(report.building) + result.errors)
        complaints = read_complaints(building)
        for run in runs:
            process = report.processes[run.package.import_path]
            if process.is_built and process.outcome:
                run.take(process, hung_after)
            elif not process.is_built or complaints:
                run.take_failed_build(process, complaints, building)
            else:
                self._broken = f"go test says nothing of {run.package.import_path}: {one_line(building, 300)}"


def _groups(runs: Sequence[PackageRun]) -> list[list[PackageRun]]:
    """Those that have tests left, by command. `-run` holds for a whole command."""
    due = [run for run in runs if not run.is_done]
    whole = [run for run in due if run.wanted is None]
    named = [[run] for run in due if run.wanted is not None]
    return [whole, *named] if whole else named


def _filter(run: PackageRun) -> list[str]:
    if run.wanted is None:
        return []
    return [f"-run=^({'|'.join(sorted({*run.wanted, LAST_EXAMPLE}))})$"]
