"""Compiling the tests. One that does not compile is an error of its own, and the others still run."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from tdr.concurrency import finish_in_thread
from tdr.languages.results import Cause, TestResult, file_of
from tdr.languages.rust.messages import AS_JSON, BuildMessages, Diagnostic, read_messages
from tdr.languages.rust.running.cargo import CargoCalls
from tdr.languages.rust.running.patches import SourcePatches
from tdr.languages.shared.mutation.trials import NOT_COMPILED
from tdr.sandbox import ProcessResult
from tdr.text import clip

_MOST_ROUNDS = 20  # the compiler tells of some errors only once others are gone
# No such import, type, value, macro's path, field, method, variant or item of a trait.
_MISSING_NAMES = ("E0432", "E0433", "E0412", "E0425", "E0422", "E0405", "E0609", "E0560", "E0599", "E0531", "E0576")


@dataclass(frozen=True, kw_only=True)
class TestBuild:
    result: ProcessResult  # of the last round
    messages: BuildMessages  # the same
    canary: str
    errors: list[Diagnostic]  # of every round
    left_out: dict[str, Diagnostic]

    @property
    def errors_by_file(self) -> dict[str, TestResult]:
        return {error.path: _as_result(error, error.path) for error in reversed(self.errors)}

    @property
    def tests_left_out(self) -> dict[str, TestResult]:
        return {test: _as_result(error, file_of(test)) for test, error in self.left_out.items()}

    @property
    def output(self) -> str:
        """What a person would have seen of its faults."""
        said = "" if self.result.ok else self.result.errors
        return said + "".join(error.rendered for error in self.errors)


async def build_tests(cargo: CargoCalls, options: Sequence[str], crates: set[str]) -> TestBuild:
    """Each of the `crates` gets a test that must fail. Afterwards the tree's files are as they were."""
    patches = SourcePatches(cargo.tree)
    errors: list[Diagnostic] = []
    try:
        for crate in crates:
            await finish_in_thread(patches.plant_canary, crate)
        for _ in range(_MOST_ROUNDS):
            result = await cargo.build(["test", "--no-run", AS_JSON, *options])
            messages = await asyncio.to_thread(read_messages, result.output, cargo.tree.path)
            errors += messages.errors
            if result.ok or result.ended or not await finish_in_thread(patches.leave_out, messages.errors):
                break
    finally:
        await finish_in_thread(patches.undo)
    return TestBuild(result=result, messages=messages, canary=patches.canary, errors=errors, left_out=patches.left_out)


def _as_result(error: Diagnostic, file: str) -> TestResult:
    message = clip(f"it does not compile: {error.summary}, at {error.path}:{error.line}", 1500)
    cause = Cause.MISSING_NAME if error.code in _MISSING_NAMES else Cause.OTHER
    return TestResult("error", file, message, NOT_COMPILED, cause=cause, raised_in=error.path)
