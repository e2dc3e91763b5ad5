"""A run's folder: `manifest.json` is written once, `events.log` only grows, and each sitting adds a report."""

import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import msgspec

from tdr import events
from tdr.documents import Json, check_version, read_json, write_json
from tdr.errors import InputError
from tdr.evals.records import LoggedResult, RunManifest, TrialResult
from tdr.evals.suite import LIMIT, Suite

_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class EvalRun:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def log(self) -> Path:
        return self.folder / "events.log"

    @cached_property
    def manifest(self) -> RunManifest:
        file = self.folder / _MANIFEST
        data = read_json(file, LIMIT)
        check_version(data, 1, file)
        try:
            return msgspec.convert(data, RunManifest)
        except msgspec.ValidationError:
            raise InputError(f"{file} is not the manifest of a run. Move its folder away.") from None

    def begin(self, manifest: RunManifest) -> None:
        write_json(self.folder / _MANIFEST, msgspec.to_builtins(manifest))

    def record(self, result: TrialResult) -> LoggedResult:
        """Returns the result as it was logged, with secrets hidden and long texts clipped."""
        return msgspec.convert(events.append(self.log, "result", **msgspec.to_builtins(result)), LoggedResult)

    def results(self) -> list[LoggedResult]:
        """The latest result of each trial. Only one with an error is ever followed by another."""
        try:
            logged = msgspec.convert(list(self._events("result")), list[LoggedResult])
        except msgspec.ValidationError as error:
            raise InputError(f"{self.log} has a damaged result ({error}). Start a new run.") from None
        return list({result.trial: result for result in logged}.values())

    def spent(self) -> float:
        return round(float(sum(event["usd"] for event in self._events("spent"))), 6)

    def reports(self) -> list[Path]:
        """The JSON reports, oldest first."""
        return sorted(self.folder.glob("report*.json"), key=lambda file: (len(file.name), file.name))

    def check_keys(self, suite: Suite, advice: str) -> None:
        """Refuse to put results under one key beside results under another."""
        keys = self.manifest.keys
        changed = [case.name for case in suite.cases if keys.get(case.name, case.key.hash) != case.key.hash]
        if changed:
            raise InputError(
                f"The answer key of {', '.join(changed)} has changed since run {self.name}, and results under "
                f"different keys are never merged. {advice}"
            )

    def _events(self, name: str) -> Iterator[Json]:
        return (event for event, _ in events.read(self.log) if event["event"] == name)


def new_run(root: Path) -> EvalRun:
    """Its folder is made when it begins."""
    return EvalRun(root / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")


def runs_of(root: Path, suite: Suite) -> list[EvalRun]:
    runs = [EvalRun(file.parent) for file in root.glob(f"*/{_MANIFEST}")]
    return [run for run in runs if run.manifest.suite == str(suite.path.resolve())]


def find_run(root: Path, name: str, suite: Suite) -> EvalRun:
    """By its name, its folder, a file in that folder, or a copy of its JSON report. "last" is the suite's newest."""
    if name == "last":
        runs = runs_of(root, suite)
        if not runs:
            raise InputError(f"{suite.path} has no earlier run in {root}. Start one with: tdr eval {suite.path}")
        return max(runs, key=lambda run: run.manifest.started)
    for folder in _folders_meant(root, name):
        if os.path.isfile(folder / _MANIFEST):
            return EvalRun(folder.resolve())
    raise InputError(f'There is no run "{name}". Give a name in {root}, the path of its folder, or "last".')


def _folders_meant(root: Path, name: str) -> list[Path]:
    path = Path(name)
    if not os.path.isfile(path):
        return [root / name, path]
    if path.with_name(_MANIFEST).exists():
        return [path.parent]
    return [Path(str(read_json(path, LIMIT).get("folder")))]
