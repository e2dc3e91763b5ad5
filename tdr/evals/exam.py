"""One evaluation and its folder: `manifest.json` is written before the first run, and `events.log` only grows."""

import asyncio
import os
import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import filelock

from tdr import events
from tdr.digests import digest
from tdr.documents import Json, check_version, read_json, write_json
from tdr.errors import InputError
from tdr.evals.suite import LIMIT, Suite, fingerprint
from tdr.evals.trial import Budget, Start, Trial
from tdr.flow.job import Job
from tdr.sandbox.scratch import scratch_folder

Progress = Callable[[int, int, Json | None], None]  # runs done, runs in all, and the result that just came


@dataclass(frozen=True)
class Exam:
    folder: Path

    @staticmethod
    def new(root: Path) -> "Exam":
        return Exam(root / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")

    @staticmethod
    def all_of(root: Path, suite: Suite) -> list["Exam"]:
        exams = [Exam(file.parent) for file in root.glob("*/manifest.json")]
        return [exam for exam in exams if exam.manifest["suite"] == str(suite.path.resolve())]

    @staticmethod
    def find(root: Path, name: str, suite: Suite) -> "Exam":
        """By its id, its folder, a file in that, or its saved JSON report. "last" is this suite's newest."""
        if name == "last":
            if own := Exam.all_of(root, suite):
                return max(own, key=lambda exam: exam.manifest["started"])
            raise InputError(f"{suite.path} has no earlier run in {root}. Start one with: tdr eval {suite.path}")
        places = [root / name, Path(name)]
        if os.path.isfile(name):
            beside = Path(name).with_name("manifest.json").exists()
            places = [Path(name).parent if beside else Path(str(read_json(Path(name), LIMIT).get("folder")))]
        if not (found := [place for place in places if os.path.isfile(place / "manifest.json")]):
            raise InputError(f'There is no run "{name}". Give a name in {root}, the path of its folder, or "last".')
        return Exam(found[0].resolve())

    @property
    def manifest(self) -> Json:
        manifest = read_json(file := self.folder / "manifest.json", LIMIT)
        check_version(manifest, 1, file)
        if not manifest.keys() >= {"suite", "started", "keys", "conditions", "repeats", "accept", "inputs"}:
            raise InputError(f"{file} is not the manifest of a run. Move its folder away.")
        return manifest

    def _events(self, name: str) -> Iterator[Json]:
        return (event for event, _ in events.read(self.folder / "events.log") if event["event"] == name)

    def results(self) -> list[Json]:
        """The latest result of each run. Only one with an error is ever followed by another."""
        return list({(e["case"], e["condition"], e["repeat"]): e for e in self._events("result")}.values())

    def spent(self) -> float:
        return round(float(sum(event["usd"] for event in self._events("spent"))), 6)

    def check_keys(self, suite: Suite, cure: str) -> None:
        """Refuse to put results under one key beside results under another."""
        keys = self.manifest["keys"]
        if changed := [case.name for case in suite.cases if keys.get(case.name, case.key.hash) != case.key.hash]:
            raise InputError(
                f"The answer key of {', '.join(changed)} has changed since run {self.folder.name}, and results under "
                f"different keys are never merged. {cure}"
            )

    async def sit(
        self, suite: Suite, jobs: Mapping[tuple[str, str], Job], workers: int, usd: float, progress: Progress
    ) -> list[str]:
        """Do the runs that have no score yet, and return warnings. `jobs` is by case and condition."""
        with ExitStack() as stack:
            scratch = stack.enter_context(scratch_folder())
            inner = [place for place in (self.folder.parent, self.folder) if not _holds_a_case(place, suite)]
            suite = replace(suite, private=[*suite.private, *inner])
            starts = {case.name: await Start.make(suite, case, scratch / str(n)) for n, case in enumerate(suite.cases)}
            self._declare(suite, jobs, {name: await s.mirror.tree_id(s.commit) for name, s in starts.items()})
            try:
                stack.enter_context(filelock.FileLock(self.folder / "lock", blocking=False))
            except filelock.Timeout:
                raise InputError(f"Run {self.folder.name} is under way in another process. Wait for it.") from None
            scored = {(r["case"], r["condition"], r["repeat"]) for r in self.results() if not r["error"]}
            trials = list(_in_turn(suite, jobs))
            waiting = [t for t in trials if (t.case.name, t.condition.name, t.repeat) not in scored]
            budget, done = Budget(usd, self.spent()), len(trials) - len(waiting)

            async def work() -> None:
                nonlocal done
                while waiting and not budget.refusal:
                    trial = waiting.pop(0)
                    result = await trial.run(starts[trial.case.name], self._place(trial), budget)
                    done += 1
                    progress(done, len(trials), events.append(self.folder / "events.log", "result", **result))

            progress(done, len(trials), None)
            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(min(workers, len(waiting))):
                        group.create_task(work())
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        warnings = [warning for start in starts.values() for warning in start.warnings]
        return warnings + ([budget.refusal] if budget.refusal else [])

    def _declare(self, suite: Suite, jobs: Mapping[tuple[str, str], Job], trees: Mapping[str, str]) -> None:
        """Write down what is tested and what would count as good enough; on resuming, hold the suite to that."""
        inputs = {
            each.name: digest(
                "".join(fingerprint(jobs[name, each.name], tree, each.seconds) for name, tree in sorted(trees.items()))
            )
            for each in suite.conditions
        }
        if not self.folder.exists():
            manifest = {"version": 1, "suite": str(suite.path.resolve()), "started": events.timestamp()}
            stated = {"conditions": list(inputs), "repeats": suite.repeats, "accept": suite.accept, "inputs": inputs}
            keys = {case.name: case.key.hash for case in suite.cases}
            return write_json(self.folder / "manifest.json", manifest | stated | {"keys": keys})
        self.check_keys(suite, "Start a new run, without --resume.")
        if changed := [name for name, value in self.manifest["inputs"].items() if inputs[name] != value]:
            raise InputError(
                f'A case or the condition "{changed[0]}" has changed since run {self.folder.name}. '
                "Start a new run, without --resume."
            )

    def _place(self, trial: Trial) -> Path:
        names = (re.sub(r"\W+", "-", name)[:30] for name in (trial.case.name, trial.condition.name))
        return self.folder / "_".join([*names, str(trial.repeat), secrets.token_hex(3)])


def _holds_a_case(place: Path, suite: Suite) -> bool:
    return any(case.folder and case.folder.is_relative_to(place) for case in suite.cases)


def _in_turn(suite: Suite, jobs: Mapping[tuple[str, str], Job]) -> Iterator[Trial]:
    """The conditions take turns to go first, so that none always meets a cold cache or a busy hour."""
    for repeat in range(suite.repeats):
        for number, case in enumerate(suite.cases):
            first = (number + repeat) % len(suite.conditions)
            for condition in suite.conditions[first:] + suite.conditions[:first]:
                yield Trial(case, condition, repeat + 1, jobs[case.name, condition.name])
