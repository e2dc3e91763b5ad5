"""Running the test script with the files of `inside/` attached, and reading what each runner that it started left."""

import json
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from tdr.languages.parts.runner import read_report

T = TypeVar("T")

# A script that sets NODE_OPTIONS would lose TDR's part of it. This `node`, first on PATH, puts that back.
_SHIM = """#!/bin/sh
case "$NODE_OPTIONS" in *"$TDR_ATTACH"*) ;; *) export NODE_OPTIONS="$TDR_ATTACH $NODE_OPTIONS" ;; esac
exec "$TDR_NODE" "$@"
"""
_START = 'export TDR_NODE="$(command -v node)" NODE_OPTIONS="$TDR_ATTACH $NODE_OPTIONS" PATH={bin}:"$PATH"; exec "$@"'


@dataclass(frozen=True, kw_only=True)
class RunnerCall:
    """How the script started a test runner. `inside/launch.cjs` notes it, and can start the runner so again."""

    kind: Literal["node", "vitest", "script"]  # "node" is `node --test`, and "script" a program of the project
    node: str
    options: list[str]  # Node's own
    file: str
    args: list[str]
    cwd: str
    env: dict[str, str]

    @property
    def shows_status(self) -> bool:
        """Whether the script saw the runner's real status, as one with `||` must. Others see 0, and go on."""
        return "||" in self.env.get("npm_lifecycle_script", "")

    @property
    def command(self) -> str:
        """With absolute paths."""
        programs = {"node": ["node", *self.options], "vitest": ["vitest"], "script": ["node", self.file]}
        return shlex.join([*programs[self.kind], *self.args])


@dataclass(frozen=True, kw_only=True)
class ScriptPlan:
    """What `inside/launch.cjs` is to do to each runner. Paths are absolute."""

    root: str
    canary: str = ""  # the name of the planted test
    files: list[str] | None = None  # run only these test files
    names: list[str] = field(default_factory=list)  # patterns for the only tests that `node --test` is to run
    cover: list[str] = field(default_factory=list)
    seed: int | None = None
    dry: bool = False  # only note how each runner is started
    trial: bool = False  # of a mutant: stop at the first failure
    related: str = ""  # Vitest runs only the tests that import this file
    calls: Sequence[RunnerCall] = ()  # start these runners, as a dry run noted them, and not the script

    @property
    def is_whole(self) -> bool:
        """Whether every test is to run to its end."""
        return self.files is None and not self.trial and not self.dry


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
    variables = {}
    if Path(plan.root, "node_modules/.yarn-state.yml").exists():  # TDR installs so for Plug'n'Play too
        variables["YARN_NODE_LINKER"] = "node-modules"
    if plan.calls:
        return ["node", f"{folder}/launch.cjs"], variables
    (folder / "bin").mkdir()
    (folder / "bin/node").write_text(_SHIM)
    (folder / "bin/node").chmod(0o755)
    variables["TDR_ATTACH"] = "--require " + json.dumps(f"{folder}/attach.cjs", ensure_ascii=False)
    start = _START.format(bin=shlex.quote(f"{folder}/bin"))
    return ["sh", "-c", start, "sh", *argv], variables


def read_launches(folder: Path) -> list[Launch]:
    """In an order that does not depend on which of two parallel scripts started first."""
    launches = []
    for place in sorted(folder.glob("launch-*")):
        call = parse_record(read_report(place / "call.json"), RunnerCall)
        ending = read_report(place / "status.json")
        status = parse_record(ending, _Ending).status if ending else None
        launches.append(Launch(place, call, status, finished=bool(ending)))
    return sorted(launches, key=lambda launch: (launch.call.cwd, launch.call.env.get("npm_lifecycle_event", "")))


def parse_record(content: bytes, shape: type[T]) -> T:
    """JSON that a file of `inside/` wrote. ValueError if it is malformed."""
    try:
        return msgspec.convert(json.loads(content), shape)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
