"""From what `cargo test` printed to results by id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tdr.languages.paths import is_test_path
from tdr.languages.results import Cause, TestResult, TestStatus, file_of
from tdr.languages.rust.running.building import TestBuild
from tdr.languages.rust.running.ids import TestFiles
from tdr.languages.rust.running.output import DOES_NOT_COMPILE, OUT_OF_TIME, Section, read_section, sections_of
from tdr.languages.rust.workspace import CargoPackage
from tdr.languages.shared.mutation.trials import NOT_COMPILED
from tdr.text import clip

_WORST_LAST = ("skipped", "passed", "failed", "error")
_PANIC = re.compile(r"panicked at (?P<path>[^:\n]+):\d+")
_THREAD_NUMBER = re.compile(r"(?<=') \(\d+\)(?= panicked)|\nnote: run with `RUST_BACKTRACE=1`.*")


@dataclass
class CargoReport:
    build: TestBuild
    packages: Sequence[CargoPackage]
    files: TestFiles
    tests: dict[str, TestResult] = field(default_factory=dict)
    unfinished: list[str] = field(default_factory=list)  # the crates whose tests did not all end and get counted
    forged: list[str] = field(default_factory=list)  # those whose canary did not fail
    out_of_time: dict[Path, str] = field(default_factory=dict)  # the programs that `timeout` ended, with their crates
    has_canary: bool = False

    def read(self, output: str) -> None:
        crates = {program.name: crate for program, crate in self.build.messages.programs.items()}
        for section in sections_of(output):
            crate = crates.pop(Path(section.program).name, "")
            if section.library:
                self._read_examples(section)
            elif crate:
                self._read_program(section, crate)
        self.unfinished += crates.values()

    def add_hanging(self, crate: str, names: Sequence[str]) -> None:
        """Of these tests, those with no result had not ended when their program's time was up."""
        for name in names:
            test = self.files.id_of(crate, name)
            if test not in self.tests and not name.endswith(self.build.canary):
                self.tests[test] = TestResult("failed", file_of(test), "it does not end in time", cause=Cause.LIMIT)

    def _read_program(self, section: Section, crate: str) -> None:
        targets = [target for package in self.packages for target in package.targets if target.root == crate]
        if all(target.has_harness for target in targets):
            self._read_harness(section, crate)
        else:
            self._add(f"{crate}::main", "failed" if section.failed else "passed", section.text)

    def _read_harness(self, section: Section, crate: str) -> None:
        report = read_section(section)
        canaries = [name for name in report.outcomes if name.endswith(self.build.canary)]
        canary_failed = {report.outcomes.pop(name) for name in canaries} == {"failed"}
        self.has_canary |= canary_failed
        if not report.is_whole and OUT_OF_TIME in section.text:
            self.out_of_time[self.files.root / section.program] = crate
        elif not report.is_whole:
            self.unfinished.append(crate)
        elif report.outcomes and not canary_failed:  # a crate that is wholly for another platform has no test at all
            self.forged.append(crate)
        for name, outcome in report.outcomes.items():
            self._add(self.files.id_of(crate, name), outcome, report.messages.get(name, ""))

    def _read_examples(self, section: Section) -> None:
        """One that is marked `ignore` is only text."""
        report = read_section(section)
        names = [name for name, outcome in report.outcomes.items() if outcome != "skipped"]
        for package in self.packages:
            for target in package.targets:
                if target.kind == "lib" and target.name.replace("-", "_") == section.library.replace("-", "_"):
                    for name, test in self.files.ids_of_examples(names, package.folder, target.root).items():
                        self._add(test, report.outcomes[name], report.messages.get(name, ""))
        if not report.is_whole:
            self.unfinished.append(f"the examples of {section.library}")

    def _add(self, test: str, outcome: TestStatus, message: str) -> None:
        """A file can be a module of several crates. Its test then has the worst of its results."""
        if test not in self.tests or _WORST_LAST.index(outcome) > _WORST_LAST.index(self.tests[test].outcome):
            self.tests[test] = _result(file_of(test), outcome, message)


def _result(file: str, outcome: TestStatus, message: str) -> TestResult:
    if outcome == "passed":
        return TestResult(outcome, file)
    text = clip(_THREAD_NUMBER.sub("", message).strip(), 1500)
    if outcome == "skipped":
        return TestResult(outcome, file, text or "it is marked #[ignore]")
    if OUT_OF_TIME in message:
        return TestResult(outcome, file, text, cause=Cause.LIMIT)
    if DOES_NOT_COMPILE in message:
        return TestResult("error", file, text, NOT_COMPILED)
    panic = _PANIC.search(message)
    place = panic["path"] if panic else ""
    is_a_check = not panic or "assertion" in message or (place == file and is_test_path(file))
    return TestResult(outcome, file, text, "AssertionError" if is_a_check else "panic", raised_in=place)
