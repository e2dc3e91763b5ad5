"""The job as a worker sees it, and the folder through which the workers and TDR talk.

In the folder, each of these but the claims is a JSON file:

    job                 from TDR: the files, the tests and the cap
    mutants, plan       from the first worker: what to try, and on which tests
    claim-METHOD-ID     a worker has taken this trial
    again-ID            the mutant survived a swap, and is to be tried on disk too
    result-ID           how the mutant ended
    controls-*          how a worker's controls ended
    asserted            an assertion has killed some mutant
"""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from .mutants import Mutant, mutants

OUTSIDE_TESTS = ""  # in place of a test: an import or a subprocess ran the line


class SharedFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def load(self, name: str) -> Any:
        file = self.path / f"{name}.json"
        return json.loads(file.read_bytes()) if file.exists() else None

    def save(self, name: str, data: Any) -> None:
        draft = self.path / f"{os.urandom(8).hex()}.tmp"
        draft.write_text(json.dumps(data))
        draft.replace(self.path / f"{name}.json")

    def claim(self, name: str) -> bool:
        """True for the first worker that asks."""
        try:
            os.mkdir(self.path / f"claim-{name}")
        except FileExistsError:
            return False
        return True


class WorkerJob:
    def __init__(self, folder: SharedFolder) -> None:
        given = folder.load("job")
        self.options: list[str] = given["options"]
        self.ranks: dict[str, list[int]] = given["ranks"]  # by each test that may be used; the lowest go first
        self.has_subprocesses: bool = given["subprocesses"]
        self.wants_every_killer: bool = given["every_killer"]
        self._files: dict[str, Any] = given["files"]
        self._cap: int = given["cap"]
        self._only: list[str] | None = given["only"]
        self._folder = folder
        self.originals = {path: _as_utf8(Path(path)) for path in self._files}

    def covering(self, mutants: Iterable[Mutant]) -> set[str]:
        """The tests that ran these mutants' statements in the suite's own run."""
        tests = set()
        for mutant in mutants:
            by_line = self._files[mutant.path]["tests"]
            for line in (mutant.statement[0], mutant.line):
                tests.update(by_line.get(str(line), ()))
        return tests

    def likely_killers_first(self, mutant: Mutant, tests: Iterable[str]) -> list[str]:
        """By their rank; then those that use the file, and those named after it."""
        stem = Path(mutant.path).stem.strip("_")
        users = set(self._files[mutant.path]["users"])
        return sorted(tests, key=lambda test: (self.ranks[test], test not in users, stem not in test, test))

    def choose(self) -> dict[str, Any]:
        """The covered mutants up to the cap, by turns from each statement."""
        found = [mutant for mutant in self._new_mutants() if self._only is None or mutant.id in self._only]
        turns: Counter[tuple[Any, ...]] = Counter()
        turn_of = {}
        for mutant in sorted(found, key=lambda mutant: mutant.id):
            if self.covering([mutant]):
                turns[mutant.place] += 1
                turn_of[mutant.id] = turns[mutant.place]
        chosen = set(sorted(turn_of, key=turn_of.__getitem__)[: self._cap])
        return {
            "chosen": [vars(mutant) for mutant in found if mutant.id in chosen],
            "about": {mutant.id: self._describe(mutant) for mutant in found},
            "uncovered": [mutant.id for mutant in found if mutant.id not in turn_of],
        }

    def _describe(self, mutant: Mutant) -> tuple[str, int, str]:
        return mutant.path, mutant.line, mutant.diff(self.originals[mutant.path])

    def _new_mutants(self) -> Iterator[Mutant]:
        """One that the base had too is in code that was only moved or reformatted."""
        for path, file in self._files.items():
            old: set[str] = set()
            with contextlib.suppress(SyntaxError, ValueError):
                before = _as_utf8(self._folder.path / file["before"])
                old = {mutant.id for mutant in mutants(path, before, set(file["removed"]))}
            with contextlib.suppress(SyntaxError):  # a file that no test can have imported
                new = mutants(path, self.originals[path], set(file["lines"]))
                yield from (mutant for mutant in new if mutant.id not in old)


def _as_utf8(path: Path) -> bytes:
    return decode_source(path.read_bytes()).encode()
