"""Running the test script with the files of `inside/` attached, and reading what each runner that it started left."""

import json
import shlex
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from tdr.encoding import decode
from tdr.languages.parts.runner import read_report

T = TypeVar("T")

# A script that sets NODE_OPTIONS would lose TDR's part of it. This `node`, first on PATH, puts that back.
_SHIM = """#!/bin/sh
attach={attach}
case "$NODE_OPTIONS" in *"$attach"*) ;; *) export NODE_OPTIONS="$attach $NODE_OPTIONS" ;; esac
exec {folder}/node "$@"
"""
_START = """ln -s "$(command -v node)" {folder}/node
export NODE_OPTIONS={attach}" $NODE_OPTIONS" PATH={folder}/bin:"$PATH"
exec "$@"
"""


@dataclass(frozen=True, kw_only=True)
class RunnerCall:
    """How the script started a test runner, as `inside/launch.cjs` notes it."""

    # The files of `inside/runners/`. "node" is `node --test`, and "script" a program of the project.
    kind: Literal["node", "script", "vitest", "jest", "mocha", "ava", "tape", "tap"]
    options: list[str]  # Node's own
    file: str
    args: list[str]
    version: str  # of the runner's package, if it has one
    cwd: str
    script: str  # the name of the package's script that it is in
    shows_status: bool  # the script saw the runner's real status, as one with `||` must. Others see 0, and go on

    @property
    def command(self) -> str:
        """With absolute paths."""
        programs = {"node": ["node", *self.options], "script": ["node", self.file]}
        return shlex.join([*programs.get(self.kind, [self.kind]), *self.args])


@dataclass(frozen=True, kw_only=True)
class ScriptStep:
    """A Node program of the script that is no test runner, as `inside/step.cjs` notes it."""

    words: list[str]
    cwd: str
    status: int
    launches: int  # how many runners started while it ran
    ran: list[str] = field(default_factory=list)  # the project's files that it ran, if it failed and is no checker
    output: str = ""  # if it failed in a run of all the tests, and started no runner


@dataclass(frozen=True, kw_only=True)
class ScriptPlan:
    """What the files of `inside/` are to do. Paths are absolute."""

    root: str
    canary: str  # the name of the planted test
    files: list[str] | None = None  # run only these test files
    names: list[str] = field(default_factory=list)  # and only the tests of these names
    checks: bool = True  # report the steps that fail, and hold the tests to the project's own thresholds
    lints: bool = True  # with `checks`, run the steps that only check, such as linters
    steps: list[str] = field(default_factory=list)  # run these steps in any case, and report them even if they pass
    measures: bool = False  # the sources have probes
    seed: int | None = None
    patience: float | None = None  # the seconds after which a test is taken to hang
    hung: list[str] = field(default_factory=list)  # the ids of tests that are to fail at once


@dataclass(frozen=True)
class Launch:
    """One start of a test runner."""

    folder: Path
    call: RunnerCall
    status: int | None  # None if it was noted and not run
    finished: bool


@dataclass(frozen=True)
class _Ending:
    status: int | None


def fill_launch_folder(folder: Path, plan: ScriptPlan, argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Fill a scratch folder. Returns the command and the variables that carry out the plan."""
    shutil.copytree(Path(__file__).with_name("inside"), folder, dirs_exist_ok=True)
    (folder / "node_modules").mkdir()  # Vite 6 loads no file outside the project, but leaves a package to Node
    (folder / "node_modules/reporter.mjs").write_text('export { default } from "../vitest-reporter.mjs";')
    (folder / "plan.json").write_text(json.dumps(msgspec.to_builtins(plan) | {"results": str(folder)}))
    attach = "--require " + json.dumps(f"{folder}/attach.cjs", ensure_ascii=False)
    words = {"attach": shlex.quote(attach), "folder": shlex.quote(str(folder))}
    (folder / "bin").mkdir()
    (folder / "bin/node").write_text(_SHIM.format_map(words))
    (folder / "bin/node").chmod(0o755)
    variables = {"TDR_TEST_FILE": "", "TDR_BETWEEN_RUNNERS": "1"} if plan.measures else {}  # for `inside/probe.cjs`
    return ["sh", "-c", _START.format_map(words), "sh", *argv], variables


def read_launches(folder: Path) -> list[Launch]:
    """In an order that does not depend on which of two parallel scripts started first."""
    launches = []
    for place in sorted(folder.glob("launch-*")):
        call = parse_record(read_report(place / "call.json"), RunnerCall)
        ending = read_report(place / "status.json")
        status = parse_record(ending, _Ending).status if ending else None
        launches.append(Launch(place, call, status, finished=bool(ending)))
    return sorted(launches, key=lambda launch: (launch.call.cwd, launch.call.script))


def read_steps(folder: Path) -> list[ScriptStep]:
    return [parse_record(read_report(file), ScriptStep) for file in sorted(folder.glob("step-*.json"))]


def hanging_test(folder: Path, patience: float) -> str:
    """The id, with an absolute path, of a test that has run for longer than that. Empty if none has."""
    for note in folder.glob("launch-*/running-*"):
        with suppress(FileNotFoundError):  # the test has just ended
            if time.time() - note.stat().st_mtime > patience:
                return decode(read_report(note))
    return ""


def parse_record(content: bytes, shape: type[T]) -> T:
    """JSON that a file of `inside/` wrote. ValueError if it is malformed."""
    try:
        return msgspec.convert(json.loads(content), shape)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
