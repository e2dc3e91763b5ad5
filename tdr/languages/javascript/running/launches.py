"""Running the test script with the files of `inside/` attached, and reading what each runner that it started left."""

import json
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tdr.documents import Json
from tdr.languages.parts.runner import read_report

# A script that sets NODE_OPTIONS would lose TDR's part of it. This `node`, first on PATH, puts that back.
_SHIM = """#!/bin/sh
case "$NODE_OPTIONS" in *"$TDR_ATTACH"*) ;; *) export NODE_OPTIONS="$TDR_ATTACH $NODE_OPTIONS" ;; esac
exec "$TDR_NODE" "$@"
"""
_START = 'export TDR_NODE="$(command -v node)" NODE_OPTIONS="$TDR_ATTACH $NODE_OPTIONS" PATH={bin}:"$PATH"; exec "$@"'


@dataclass(frozen=True, kw_only=True)
class Plan:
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
    calls: Sequence[Json] = ()  # start these runners, as a dry run noted them, and not the script


@dataclass(frozen=True)
class Launch:
    """One start of a test runner."""

    folder: Path
    call: Json  # kind ("node", "vitest" or "script"), file, options, args, cwd and env
    status: int | None  # None if it was noted and not run
    finished: bool

    @property
    def kind(self) -> str:
        return str(self.call["kind"])

    @property
    def shows_status(self) -> bool:
        """Whether the script saw the runner's real status, as one with `||` must. Others see 0, and go on."""
        return "||" in self.call["env"].get("npm_lifecycle_script", "")

    @property
    def words(self) -> str:
        """The command, with absolute paths."""
        program = {"node": ["node", *self.call["options"]], "vitest": ["vitest"], "script": ["node", self.call["file"]]}
        return shlex.join([*program[self.kind], *self.call["args"]])


def prepare(folder: Path, plan: Plan, argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Fill a scratch folder. Returns the command and the variables that carry out the plan."""
    shutil.copytree(Path(__file__).with_name("inside"), folder, dirs_exist_ok=True)
    (folder / "node_modules").mkdir()  # Vite 6 loads no file outside the project, but leaves a package to Node
    (folder / "node_modules/reporter.mjs").write_text('export { default } from "../vitest-reporter.mjs";')
    (folder / "plan.json").write_text(json.dumps(asdict(plan) | {"results": str(folder)}))
    if plan.calls:
        return ["node", f"{folder}/launch.cjs"], {}
    (folder / "bin").mkdir()
    (folder / "bin/node").write_text(_SHIM)
    (folder / "bin/node").chmod(0o755)
    attach = "--require " + json.dumps(f"{folder}/attach.cjs", ensure_ascii=False)
    start = _START.format(bin=shlex.quote(f"{folder}/bin"))
    return ["sh", "-c", start, "sh", *argv], {"TDR_ATTACH": attach}


def read_launches(folder: Path) -> list[Launch]:
    """In an order that does not depend on which of two parallel scripts started first."""
    launches = []
    for place in sorted(folder.glob("launch-*")):
        call = json.loads(read_report(place / "call.json"))
        end = json.loads(read_report(place / "status.json") or b"{}")
        launches.append(Launch(place, call, end.get("status"), finished=bool(end)))
    return sorted(launches, key=lambda each: (each.call["cwd"], each.call["env"].get("npm_lifecycle_event", "")))
