"""One worker, in its own sandbox and tree. The first makes the plan; all claim trials through a shared folder.

A trial swaps the code of loaded functions in a fork of a pytest that has already collected. Where that cannot reach
(module and class bodies, subprocesses, results kept from earlier), it writes the mutant to disk and imports afresh.
"""

from __future__ import annotations

import ast
import contextlib
import gc
import json
import mmap
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import decode_source
from itertools import product
from pathlib import Path
from typing import Any

from .operators import Mutant, mutants
from .session import Session, forked
from .sources import Source, find_loaded, inserted

Json = dict[str, Any]
_BYSTANDERS = 200  # the most tests to try on a mutant whose effect can reach tests that never run its line
# From outside its process, the first error looks just like `sys.exit(1)`. The second has an exit status of its own.
_FATAL = ("raise RuntimeError('must die')", "raise type('MustDie', (SystemExit, RuntimeError), {})(113)")


class Worker:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.job: Json = self.load("job")
        self.originals = {path: _utf8(Path(path)) for path in self.job["files"]}
        self.session: Session | None = None  # the warm one, in the process that holds it
        self.cleared: set[str] = set()  # methods whose controls, and tests whose passing, have been seen

    def load(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        return json.loads(path.read_bytes()) if path.exists() else None

    def save(self, name: str, data: Any) -> None:
        (draft := self.folder / f"{os.urandom(8).hex()}.tmp").write_text(json.dumps(data))
        draft.replace(self.folder / f"{name}.json")

    def main(self) -> None:
        if not self.load("mutants"):
            self.save("mutants", self.choose())
        self.mutants = [Mutant(**fields) for fields in self.load("mutants")["chosen"]]
        if not self.mutants:
            self.save("plan", {"trials": {}})
            return
        places: dict[Any, None] = dict.fromkeys((mutant.path, *mutant.statement) for mutant in self.mutants)
        self.probes = {place: n for n, place in enumerate(places)}
        with open(self.folder / "marks", "a+b") as file:
            file.truncate(len(self.probes))
            self.outer, self.inner = mmap.mmap(file.fileno(), 0), mmap.mmap(-1, len(self.probes))
        vars(sys).update(tdr_probes=self.inner, dont_write_bytecode=False)
        self.sources = {}
        for path in {mutant.path for mutant in self.mutants}:
            probes = {place[1:]: n for place, n in self.probes.items() if place[0] == path}
            self.sources[path] = Source(path, self.originals[path], probes, self.folder / "marks")
        covering = {test for mutant in self.mutants for test in self.covering(mutant)}
        wide = "" in covering or any(mutant.cached for mutant in self.mutants)
        tests = [test for test in self.job["tests"] if wide or test in covering]
        forked(lambda: Session(self.warm).start(self.job["options"], tests))
        self.plan = self.load("plan")
        if self.plan:
            self.work("disk")

    def covering(self, mutant: Mutant) -> list[str]:
        """By the suite's own run. "" stands for an import or a subprocess."""
        hints = self.job["files"][mutant.path]["tests"]
        return [test for line in {mutant.statement[0], mutant.line} for test in hints.get(str(line), ())]

    def choose(self) -> Json:
        """Up to the cap, by turns from each statement. What the base had too was only moved or reformatted."""
        found = []
        for n, (path, file) in enumerate(self.job["files"].items()):
            old: set[str] = set()
            with contextlib.suppress(SyntaxError, ValueError):
                old = {m.id for m in mutants(path, _utf8(self.folder / f"old-{n}"), set(file["removed"]))}
            with contextlib.suppress(SyntaxError):  # a file that no test can have imported
                found += [m for m in mutants(path, self.originals[path], set(file["lines"])) if m.id not in old]
        found = [m for m in found if self.job["only"] is None or m.id in self.job["only"]]
        turns: Counter[tuple[Any, ...]] = Counter()
        ranks = {}
        for mutant in sorted(filter(self.covering, found), key=lambda m: m.id):
            turns[(mutant.path, *mutant.statement)] += 1
            ranks[mutant.id] = (turns[(mutant.path, *mutant.statement)], mutant.id)
        chosen = set(sorted(ranks, key=ranks.__getitem__)[: self.job["cap"]])
        return {
            "chosen": [vars(m) for m in found if m.id in chosen],
            "about": {m.id: [m.path, m.line, m.diff(self.originals[m.path])] for m in found},
            "uncovered": [m.id for m in found if m.id not in ranks],
        }

    def warm(self, session: Session) -> None:
        self.session = session
        find_loaded(list(self.sources.values()))
        gc.freeze()  # or each fork would copy the heap
        if not self.load("plan"):
            plan = forked(lambda: self.survey(session))
            if "trials" not in plan:
                return
            self.save("plan", plan)
        self.plan = self.load("plan")
        self.work("swap")

    def survey(self, session: Session) -> Json:
        """Run the covering tests unmutated, to learn their times and how each statement is reached."""
        shared = _marked(self.inner)  # these ran on import, or will in a fixture that outlives its test
        reached: dict[int, list[str]] = {n: [] for n in self.probes.values()}
        spawned: set[int] = set()
        seconds = {}

        @contextlib.contextmanager
        def sharing() -> Iterator[None]:
            yield
            shared.update(n for marks in (self.inner, self.outer) for n in range(len(marks)) if marks[n])

        session.around_shared_fixture = sharing
        covering = {test for mutant in self.mutants for test in self.covering(mutant)}
        every = "" in covering and self.job["subprocesses"]
        known = set(self.job["tests"])
        tests = [test for test in session.items if test in known and (every or test in covering)]
        for test, following in zip(tests, [*tests[1:], ""]):
            start = time.perf_counter()
            passed = session.passes(test, following)
            inner, outer = _marked(self.inner), _marked(self.outer)
            if passed:
                seconds[test] = time.perf_counter() - start
                spawned |= outer
                for n in inner | outer:
                    reached[n].append(test)
            else:
                known.remove(test)
        if covering - {""} and not seconds:
            raise RuntimeError("none of the covering tests passes when run again with probes")
        trials = {}
        for mutant in self.mutants:
            n = self.probes[(mutant.path, *mutant.statement)]
            loaded = mutant.functions and mutant.functions[0] in self.sources[mutant.path].loaded
            own = self.likely_first(mutant, reached[n])
            others = []
            if n in shared or mutant.cached or (own and not mutant.functions):
                others = self.likely_first(mutant, list(known.intersection(session.items).difference(own)))
            trials[mutant.id] = {
                "swap": own if loaded and n not in spawned else [],
                "disk": own + others[:_BYSTANDERS] if n in shared | spawned or others or not loaded else [],
            }
        spare = 0.25 + 2 * max(seconds.values(), default=1)  # whichever test runs first pays for imports and fixtures
        return {"trials": trials, "allowance": {"": 2 + spare} | {t: spare + 3 * s for t, s in seconds.items()}}

    def likely_first(self, mutant: Mutant, tests: list[str]) -> list[str]:
        """Examples before properties; then new tests, those that use the file, and those named after it."""
        stem, near, about = Path(mutant.path).stem.strip("_"), self.job["files"][mutant.path]["near"], self.job["tests"]
        users = set(near)
        return sorted(tests, key=lambda t: (*about[t]["rank"], t not in users, stem not in t, about[t]["order"]))

    def work(self, method: str) -> None:
        crashed = []
        for mutant in self.mutants:
            trial = self.plan["trials"][mutant.id]
            waits = method == "disk" and trial["swap"] and not self.load(f"again-{mutant.id}")
            if not trial[method] or waits or not self.claim(f"{method}-{mutant.id}"):
                continue
            if method not in self.cleared and not self.controls_behave(method):
                return
            result = self.judge(method, mutant, trial[method])
            again = method == "swap" and result["outcome"] == "survived" and trial["disk"]
            self.save(f"{'again' if again else 'result'}-{mutant.id}", result)
            if result.get("asserted"):
                self.save("asserted", True)
            elif "killer" in result:
                crashed.append((mutant, result, trial[method][trial[method].index(result["killer"]) + 1 :]))
        for mutant, result, rest in crashed:  # if every first failure was an exception, does any assertion notice?
            if (
                rest
                and not self.load("asserted")
                and self.attempt(method, mutant, mutant.apply, rest, True).get("asserted")
            ):
                self.save(f"result-{mutant.id}", result | {"asserted": True})
                self.save("asserted", True)

    def claim(self, name: str) -> bool:
        with contextlib.suppress(FileExistsError):
            os.mkdir(self.folder / f"claim-{name}")
            return True
        return False

    def controls_behave(self, method: str) -> bool:
        """Unchanged code must survive, and a `raise` at a covered statement must be noticed."""
        places = {(m.path, *m.statement): m for m in self.mutants if self.plan["trials"][m.id][method]}
        for fault, mutant in product(_FATAL, list(places.values())[:3]):
            tests = self.plan["trials"][mutant.id][method][:5]
            fatal = partial(inserted, statements={tuple(mutant.statement): fault})
            unchanged, broken = (self.attempt(method, mutant, change, tests) for change in (bytes, fatal))
            controls = {"must_survive": unchanged["outcome"], "must_die": broken["outcome"]}
            if broken.get("collection") and method == "disk":
                controls["must_die"] = "killed"
            if controls == {"must_survive": "survived", "must_die": "killed"}:
                self.cleared.add(method)
                break
        self.save(f"controls-{os.urandom(8).hex()}", controls)
        return method in self.cleared

    def judge(self, method: str, mutant: Mutant, tests: list[str]) -> Json:
        """A failure is a kill only if the same tests pass without the mutant: they may depend on their order."""
        while tests:
            result = self.attempt(method, mutant, mutant.apply, tests)
            killer = result.get("killer")
            if killer and killer not in self.cleared:
                self.attempt(method, mutant, bytes, tests[: tests.index(killer) + 1])
            if not killer or killer in self.cleared:
                return result
            tests = [test for test in tests if test != killer]
        return {"outcome": "error"}

    def attempt(
        self, method: str, mutant: Mutant, change: Callable[[bytes], Any], tests: list[str], by_assertion: bool = False
    ) -> Json:
        """Run the tests on what `change` makes of the source, which may be text or a parsed module."""
        source, allowance = self.sources[mutant.path], self.plan["allowance"]
        seconds = 20 + 2 * max(allowance.values()) + sum(allowance.get(test, 0) for test in tests) / 2

        def module(text: bytes) -> Any:
            return ast.parse(new.decode()) if isinstance(new := change(text), bytes) else new

        def run(session: Session) -> Json:
            if method == "swap":
                source.swap(module(source.around(mutant.line)), mutant.functions)
            return session.run(tests, allowance, by_assertion)

        if self.session:
            result: Json = forked(partial(run, self.session), seconds)
        else:
            source.write(module(source.original))
            result = forked(lambda: Session(run).start(self.job["options"], tests), seconds)
            source.write(source.probed)
        if result["outcome"] == "survived" and not by_assertion:
            self.cleared.update(tests)
        return result


def _utf8(path: Path) -> bytes:
    return decode_source(path.read_bytes()).encode()


def _marked(marks: mmap.mmap) -> set[int]:
    """The probes that have fired since the last call."""
    found = {n for n, mark in enumerate(marks[:]) if mark}
    marks[:] = bytes(len(marks))
    return found
