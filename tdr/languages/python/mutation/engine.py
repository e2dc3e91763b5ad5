"""Mutation for pytest: describes the job, starts the workers of `inside`, and reads what they found."""

import asyncio
import json
import os
import shutil
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tdr.concurrency import task_group
from tdr.documents import Json
from tdr.findings import NotApplicable, Unavailable
from tdr.languages.parts.runner import read_report
from tdr.languages.python.running.runner import PROBE, PytestAdapter
from tdr.languages.results import LineCoverage, TestRun
from tdr.sandbox.scratch import scratch_folder
from tdr.task import Kind
from tdr.text import clip, plain
from tdr.verify.context import Context
from tdr.verify.layer import LayerReport
from tdr.verify.mutation_score import Trial, cap, check_controls, new_tests, score

_START = "import sys, pathlib; sys.path.append(sys.argv[1]); from tdr_mutation.worker import Worker; "
_START += "Worker(pathlib.Path(sys.argv.pop())).main()"


async def mutate(context: Context, adapter: PytestAdapter) -> LayerReport:
    engine, run, new = _Engine(context, adapter), await context.candidate_run(), await new_tests(context)
    if context.policy.kind == Kind.TESTS:
        files = {path: _Target(lines) for path, cover in run.coverage.items() if (lines := _run_by(new, cover))}
        trials, skipped = await engine.trials(context.candidate, files, run, new, new)
        base, ids = await context.base_run(), [t.id for t in trials if t.outcome in ("killed", "survived")]
        before, _ = await engine.trials(context.base, files, base, base.passed(), (), ids, strict=False)
        old = {t.id for t in before if t.outcome == "killed"}
        trials = [replace(t, by_base=t.id in old) for t in trials]
    else:
        files = {file.path: _Target(file.lines, file.before, file.removed) for file in context.measurable()}
        if not run.passed():
            raise NotApplicable("there is no passing test that could kill a mutant")
        trials, skipped = await engine.trials(context.candidate, files, run, run.passed(), new)
    command = f"TDR's mutation engine over pytest, covering tests only, at most {cap(context.policy)} mutants"
    return score(trials, context.policy, command, skipped, {})


def _run_by(tests: set[str], cover: LineCoverage) -> frozenset[int]:
    """All lines of the statements that these tests run."""
    firsts = sorted(cover.statements)
    spans = zip(firsts, [*firsts[1:], firsts[-1] + 1] if firsts else [], strict=True)
    return frozenset(n for a, b in spans if not tests.isdisjoint(cover.tests.get(a, ())) for n in range(a, b))


@dataclass(frozen=True)
class _Target:
    """A file's lines to mutate, and what they replace."""

    lines: frozenset[int]
    old: bytes = b""
    removed: frozenset[int] = frozenset()


@dataclass(frozen=True)
class _Engine:
    context: Context
    adapter: PytestAdapter

    async def trials(
        self,
        commit: str,
        files: Mapping[str, _Target],
        run: TestRun,
        tests: set[str],
        new: Collection[str],
        only: list[str] | None = None,
        strict: bool = True,
    ) -> tuple[list[Trial], int]:
        """Also returns the number of mutants over the cap."""
        if not files or not tests:
            return [], 0
        with scratch_folder() as folder:
            shutil.copytree(Path(__file__).with_name("inside"), folder / "tdr_mutation")
            shutil.copy(PROBE / "calm.py", folder / "tdr_mutation")
            job: Json = {"options": self.adapter.options, "cap": cap(self.context.policy), "only": only, "files": {}}
            ranks = {t: [run.tests[t].is_property, t not in new] for t in tests}
            job["tests"] = {t: {"rank": ranks[t], "order": n} for n, t in enumerate(sorted(tests))}
            job["subprocesses"] = run.subprocesses
            for n, (path, target) in enumerate(files.items()):
                (folder / f"old-{n}").write_bytes(target.old)
                job["files"][path] = _hints(run.coverage.get(path, LineCoverage()), target.lines, tests)
                job["files"][path] |= {"lines": list(target.lines), "removed": list(target.removed)}
            (folder / "job.json").write_text(json.dumps(job))
            try:
                await self._work(commit, folder)
            except Unavailable:
                if strict:
                    raise
            return _read(folder, run)

    async def _work(self, commit: str, folder: Path) -> None:
        """Helpers join when the work that is left would take several times as long as starting one."""
        start, cores = time.monotonic(), self.context.runner.cores
        async with task_group() as group:
            lead, helpers = group.create_task(self._worker(commit, folder)), 0
            while not lead.done() and not (folder / "plan.json").exists():
                await asyncio.wait([lead], timeout=0.05)
            starting, total = time.monotonic() - start, len(_waiting(folder))
            while cores > 1 and helpers < 1 and not (await asyncio.wait([lead], timeout=starting))[0]:
                left, spent = len(_waiting(folder)), time.monotonic() - start - starting
                helpers = min(cores - 1, left, int(left * spent / max(total - left, 1) / starting / 3))
                for _ in range(helpers):
                    group.create_task(self._worker(commit, folder))
        output, before = lead.result(), None
        while True:  # a worker that met a limit costs its one mutant, and another goes on
            for path in folder.glob("controls-*.json"):
                check_controls(_load(folder, path.stem))
            if not (folder / "plan.json").exists() or before == (before := _waiting(folder)):
                raise Unavailable(f"the mutation worker stopped early:\n{clip(plain(output), 1500)}")
            if not before:
                return
            output = await self._worker(commit, folder)

    async def _worker(self, commit: str, folder: Path) -> str:
        environment = await self.context.environment()
        async with self.context.runner.turns, environment.tree(commit) as tree:
            env, network = {"PYTHONHASHSEED": "0", **self.adapter.variables}, self.context.policy.network
            argv = ["python", "-c", _START, str(folder)]
            result = await environment.run(argv, tree, env=env, write=[folder], network=network)
            return result.output + (f"\n({result.ended}; see limits in the settings)" if result.ended else "")


def _hints(cover: LineCoverage, lines: frozenset[int], tests: set[str]) -> Json:
    """Which tests run the statements that hold these lines, and which run anything in the file."""
    firsts = sorted(cover.statements)
    spans = zip(firsts, [*firsts[1:], max(lines) + 1], strict=False)
    held = [range(a, b) for a, b in spans if a in cover.ran and not lines.isdisjoint(range(a, b))]
    owners = {span.start: {t for line in span for t in cover.tests.get(line, ())} or {""} for span in held}
    return {
        "tests": {line: [t for t in each if not t or t in tests] for line, each in owners.items()},
        "near": sorted(tests.intersection(set().union(*cover.tests.values()))),
    }


def _load(folder: Path, name: str) -> Any:
    return json.loads(read_report(folder / f"{name}.json") or b"null")


def _waiting(folder: Path) -> list[str]:
    """Trials that no worker has claimed."""
    names = set(os.listdir(folder))
    return [
        f"{method}-{id}"
        for id, trial in (_load(folder, "plan") or {"trials": {}})["trials"].items()
        for method in ["swap" if trial["swap"] and f"again-{id}.json" not in names else "disk"]
        if trial[method] and f"claim-{method}-{id}" not in names
    ]


def _read(folder: Path, run: TestRun) -> tuple[list[Trial], int]:
    found, plan = _load(folder, "mutants"), _load(folder, "plan")
    if not plan:
        return [], 0
    trials = []
    for id in [*found["uncovered"], *plan["trials"]]:
        tried = any(plan["trials"].get(id, {}).values())
        result = _load(folder, f"result-{id}") or {"outcome": "error" if tried else "uncovered"}
        path, line, diff = found["about"][id]
        by_property = "killer" in result and run.tests[result["killer"]].is_property
        trials.append(Trial(id, path, line, diff, result["outcome"], by_property, result.get("asserted", False)))
    return trials, len(found["about"]) - len(trials)
