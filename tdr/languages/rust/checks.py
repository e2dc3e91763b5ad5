"""The compiler as Rust's type checker and linter, with Clippy and rustfmt where the project runs them."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.languages.diff import FileDiff
from tdr.languages.environments.environment import Environment
from tdr.languages.parts.runner import read_report
from tdr.languages.paths import is_sample, is_test_path
from tdr.languages.rust.conditions import is_test_code
from tdr.languages.rust.environment.language_environment import RustEnvironment, rust_in
from tdr.languages.rust.messages import AS_JSON, BuildMessages, Diagnostic, read_messages
from tdr.languages.rust.running.cargo import CargoCalls
from tdr.languages.rust.running.runner import CargoRunner
from tdr.languages.rust.syntax import GRAMMAR
from tdr.languages.rust.workspace import package_options
from tdr.languages.shared.check_tool import CheckTool, Complaint, ToolOutput, ToolRunner, not_formatted, placed
from tdr.languages.shared.checker import CheckedFiles, Checker, paths_of, with_suffix
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.syntax_check import syntax_check
from tdr.languages.shared.tool_settings import ToolSettings

# The warnings that count in a project that does not forbid warnings. Each shows a slip, and has for many releases.
_SLIPS = (
    *("unused_must_use", "unused_variables", "unused_assignments", "unused_imports", "path_statements"),
    *("unreachable_code", "unreachable_patterns", "unconditional_recursion", "unused_comparisons"),
)
_DENY_WARNINGS = ("-Dwarnings", "--denywarnings", "--deny=warnings")
_WITH_TESTS = ("--all-targets", "--tests")
_NEEDS_NIGHTLY = "E0554"
# The compiler parses a crate that is switched off, and checks no more of it. The file may be of any edition.
_PARSE = """for edition in 2015 2024 2018; do
  words=$({ printf '#![cfg(any())]'; sed '1s,^#! */.*,,' "$file"; } |
    rustc - --edition $edition --crate-type lib --error-format short --emit dep-info=- 2>&1) && exit
done; echo "$words"; exit 1"""
_PARSER = syntax_check("rustc's parser", _PARSE, r":(?P<line>\d+):\d+: error\S* (?P<message>.*)")


def _unused(output: str) -> list[Complaint]:
    return []


@dataclass(frozen=True, kw_only=True)
class _Compiler(CheckTool):
    """`cargo check` or `cargo clippy`, on every target of the packages that the tests are run for."""

    tests: CargoRunner
    level: str  # of the complaints that count
    codes: tuple[str, ...] = ()  # only these count, if any are given
    spares_tests: bool = False  # from Clippy's own lints

    async def _run_in(self, environment: Environment, commit: str, paths: list[str]) -> ToolOutput:
        async with environment.tree(commit) as tree:
            cargo = CargoCalls(environment, tree)
            result = await cargo.build([*self.argv[1:], AS_JSON, *await self._options(cargo)])
            messages = await asyncio.to_thread(read_messages, result.output, tree.path)
            if result.ended:
                raise self._could_not_run(result.ended)
            if not result.ok and not messages.errors:
                return ToolOutput()  # it lacks a crate, or a build script fails: the layer `suite` says so
            counted = list(filter(self._counts, _about_the_code(messages, rust_in(environment))))
            if self.spares_tests:
                counted = await asyncio.to_thread(_less_clippy_on_tests, counted, tree.path)
            complaints = [Complaint(each.path, each.line, each.summary) for each in counted]
            files = await asyncio.to_thread(messages.compiled_files, tree.path)
            return ToolOutput(await asyncio.to_thread(placed, complaints, tree.path), frozenset(files))

    async def _options(self, cargo: CargoCalls) -> list[str]:
        everything, _ = await cargo.packages()
        packages, rust = self.tests.packages_among(everything), rust_in(cargo.environment)
        options = ["--all-targets", *package_options(packages), *self.tests.options]
        options += [f"--features={feature}" for feature in self.tests.features_to_add(packages, rust)]
        if rust and rust.toolchain.is_at_least(74):
            options.append("--keep-going")
        return options

    def _counts(self, diagnostic: Diagnostic) -> bool:
        """A lint that the project denies has the level of an error, and is still a lint."""
        is_a_lint = bool(diagnostic.code) and not diagnostic.code[1:].isdigit()
        if self.level == "error":
            return diagnostic.level.startswith("error") and not is_a_lint
        return is_a_lint and (diagnostic.level == "error" or not self.codes or diagnostic.code in self.codes)


def _about_the_code(messages: BuildMessages, rust: RustEnvironment | None) -> list[Diagnostic]:
    """Less those that say only that a benchmark needs a nightly compiler, or a crate that could not be had."""
    unbuildable = {
        each.benchmark for each in messages.errors if each.benchmark and rust and rust.explains(each.message)
    }
    buildable = [each for each in messages.diagnostics if each.benchmark not in unbuildable]
    return [each for each in buildable if not (each.benchmark and each.code == _NEEDS_NIGHTLY)]


def _less_clippy_on_tests(diagnostics: list[Diagnostic], root: Path) -> list[Diagnostic]:
    return [each for each in diagnostics if not (each.code.startswith("clippy::") and _is_in_a_test(each, root))]


def _is_in_a_test(diagnostic: Diagnostic, root: Path) -> bool:
    if diagnostic.benchmark or is_test_path(diagnostic.path):
        return True
    file, byte = GRAMMAR.parse(read_report(root / diagnostic.path)), diagnostic.byte
    if not file or byte is None:
        return False
    return any(map(is_test_code, outwards(file.descendant_for_byte_range(byte, byte + 1))))


@dataclass(frozen=True, kw_only=True)
class _Linter(_Compiler):
    """Lints change with each release. A kind that the base has too is not one that the project keeps to.

    If it denies warnings and the base has some, it keeps to another release. Then only slips count.
    """

    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        output = await super().run(runner, commit, paths)
        if not output.complaints or commit == runner.change.base:
            return replace(output, complaints=[])
        tolerated = set(map(_code_of, (await super().run(runner, runner.change.base, paths)).complaints))
        counted = set(map(_code_of, output.complaints)) - tolerated
        if tolerated and await runner.uses(denies_warnings):
            counted.intersection_update(_SLIPS)
        return replace(output, complaints=[each for each in output.complaints if _code_of(each) in counted])


@dataclass(frozen=True, kw_only=True)
class _Formatter(CheckTool):
    """Where the base is not formatted, the project uses another release of rustfmt, or none."""

    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        output = await super().run(runner, commit, paths)
        if output.complaints and (await super().run(runner, runner.change.base, paths)).complaints:
            return ToolOutput()
        return output


def _code_of(complaint: Complaint) -> str:
    return complaint.message.rpartition("[")[2].removesuffix("]")


def _unformatted(output: str) -> list[Complaint]:
    return [not_formatted(path) for path in output.splitlines() if os.path.isabs(path)]


class RustChecks:
    settings_files = ("/Cargo.toml", "/{.,}clippy.toml", "/{J,j}ustfile", "/.{gitlab-ci,travis}.yml")

    async def check_types(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due, tests = _due(files, checker)
        if tests:
            tool = _Compiler(name="rustc", argv=("cargo", "check"), read=_unused, tests=tests, level="error")
            await checker.check(tool, None)
        return CheckedFiles(due)

    async def lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due, tests = _due(files, checker)
        if not tests:
            return CheckedFiles()
        tool = _Linter(name="rustc", argv=("cargo", "check"), read=_unused, tests=tests, level="warning")
        if await checker.runner.uses(uses_clippy) and await _has(checker, "cargo-clippy"):
            spares_tests = not await checker.runner.uses(runs_clippy_on_tests)
            tool = replace(tool, name="clippy", argv=("cargo", "clippy"), spares_tests=spares_tests)
        elif not await checker.runner.uses(denies_warnings):
            tool = replace(tool, codes=_SLIPS)
        verdict = await checker.check(tool, None)
        unread = [file for file in due if file.role == "source" and file.new and file.path not in verdict.files_read]
        await _parse([path for path in paths_of(unread) if not is_sample(path)], checker)
        if await checker.runner.uses(checks_format) and await _has(checker, "cargo-fmt"):
            argv = ("cargo", "fmt", "--all", "--", "--check", "-l")
            await checker.check(_Formatter(name="rustfmt", argv=argv, read=_unformatted), None)
        return CheckedFiles(due)


async def _parse(paths: list[str], checker: Checker) -> None:
    """No build has these files, as with a fuzz target or an example that is a crate of its own."""
    if paths:
        await checker.check(_PARSER, paths)


def uses_clippy(settings: ToolSettings) -> bool:
    return settings.has_file("*clippy.toml") or any("clippy" in line for line in settings.lines())


def runs_clippy_on_tests(settings: ToolSettings) -> bool:
    return any("clippy" in line and option in line for line in settings.lines() for option in _WITH_TESTS)


def denies_warnings(settings: ToolSettings) -> bool:
    return any(option in line.replace(" ", "") for line in settings.lines() for option in _DENY_WARNINGS)


def checks_format(settings: ToolSettings) -> bool:
    return any("cargo" in line and "fmt" in line and "--check" in line for line in settings.lines())


def _due(files: list[FileDiff], checker: Checker) -> tuple[list[FileDiff], CargoRunner | None]:
    """None where the `test` setting runs Cargo in its own way, since TDR then has not fetched the crates."""
    due = with_suffix(files, (".rs",))
    tests = checker.runner.code.runner_for(due[0].path) if due else None
    return (due, tests) if isinstance(tests, CargoRunner) else ([], None)


async def _has(checker: Checker, program: str) -> bool:
    """Rustup has a stand-in on PATH also for what is not installed, so the toolchain's own folder is asked."""
    rust = rust_in(await checker.runner.code.environment())
    return rust is not None and await asyncio.to_thread((rust.toolchain.sysroot / "bin" / program).exists)
