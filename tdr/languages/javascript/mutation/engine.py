"""Mutation for Node. Stryker makes the mutants; TDR runs them, so that only a failing test counts as a kill."""

import asyncio
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.concurrency import task_group
from tdr.documents import Json
from tdr.findings import Unavailable
from tdr.languages.javascript.running.launches import Plan
from tdr.languages.javascript.running.reports import EXITED
from tdr.languages.javascript.running.runner import NodeAdapter, TestScript
from tdr.languages.results import LineCoverage, RunRequest, TestRun, file_of
from tdr.task import Kind
from tdr.text import one_line
from tdr.verify.context import Context
from tdr.verify.layer import LayerReport
from tdr.verify.mutation_score import Trial, cap, check_controls, new_tests, score

_STRYKER = "9.5.1"  # runs on Node 20
_MESSAGE = re.compile(r"(Error|console\.(error|warn|debug|info)|\b(log|logger)\.\w+|Symbol)\([^;{}]*$")


@dataclass(frozen=True)
class _Mutant:
    trial: Trial
    before: str
    text: str
    after: str
    expression: bool


async def mutate(context: Context, adapter: NodeAdapter) -> LayerReport:
    run, policy = await context.candidate_run(), context.policy
    lines = {file.path: file.lines for file in context.measurable()}
    if policy.kind == Kind.TESTS:
        new, base = await new_tests(context), await context.base_run()
        lines = {
            path: _run_by(new, cover, base.coverage.get(path, LineCoverage())) for path, cover in run.coverage.items()
        }
    found = await _mutants(context, {path: each for path, each in lines.items() if each})
    uncovered = [m for m in found if not _ran(m.trial.line, run.coverage.get(m.trial.path, LineCoverage()))]
    chosen = sorted((m for m in found if m not in uncovered), key=lambda m: m.trial.id)[: cap(policy)]
    trials = await _trials(context, adapter, context.candidate, run, chosen, controls=True)
    if policy.kind == Kind.TESTS and base.passed():
        old = {t.id for t in await _trials(context, adapter, context.base, base, chosen) if t.outcome == "killed"}
        trials = [replace(trial, by_base=trial.id in old) for trial in trials]
    trials += [mutant.trial for mutant in uncovered]
    command = f"Stryker's mutants, each under {adapter.name}, at most {cap(policy)}"
    return score(trials, policy, command, len(found) - len(trials), {"stryker": _STRYKER})


def _run_by(tests: set[str], cover: LineCoverage, base: LineCoverage) -> frozenset[int]:
    """Vitest does not say who ran a line, so there the lines that the base missed come first."""
    if any(test for owners in cover.tests.values() for test in owners):
        return frozenset(line for line in cover.ran if not tests.isdisjoint(cover.tests.get(line, ())))
    return cover.ran - base.ran or cover.ran


def _ran(line: int, cover: LineCoverage) -> bool:
    first = max((n for n in cover.statements if n <= line), default=min(cover.statements, default=0))
    return first in cover.ran


async def _mutants(context: Context, lines: Mapping[str, frozenset[int]]) -> list[_Mutant]:
    contents = await context.workspace.mirror.read_many(context.candidate, lines)
    texts = {
        path: re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", errors="replace")) for path, data in contents.items()
    }
    environment = await (await context.environment()).with_tools([f"npm:@stryker-mutator/instrumenter@{_STRYKER}"])
    argv = ["node", "--input-type=module", "--eval", Path(__file__).with_name("stryker.mjs").read_text()]
    async with environment.tree(context.candidate) as tree:
        stdin = json.dumps([{"name": path, "content": text} for path, text in texts.items()]).encode()
        result = await environment.run(argv, tree, stdin=stdin, split=True, services=False)
    if not result.ok:
        raise Unavailable(f"Stryker could not read the changed files: {one_line(result.errors, 600)}")
    listed = zip(texts.items(), json.loads(result.output), strict=True)
    return [mutant for (path, text), rows in listed for mutant in _place(path, text, rows, lines[path])]


def _place(path: str, source: str, rows: list[Json], lines: frozenset[int]) -> Iterator[_Mutant]:
    """Those on the lines, less the text of messages and of single table rows. `Stryker disable` is not obeyed."""
    source_lines, seen = source.split("\n"), Counter[str]()

    def offset(place: Json) -> int:  # its column counts UTF-16 units
        start = source_lines[place["line"]].encode("utf-16-le")[: 2 * place["column"]].decode("utf-16-le")
        return sum(len(line) + 1 for line in source_lines[: place["line"]]) + len(start)

    for row in rows:
        first, last = (row["location"][end] for end in ("start", "end"))
        start, end, kind = offset(first), offset(last), row["mutatorName"]
        before, old, after = source[:start], source[start:end], source[end:]
        text = f"({row['replacement']})" if kind == "LogicalOperator" else row["replacement"]
        seen[key := repr((path, source_lines[first["line"]].strip(), old, text))] += 1
        block = kind == "BlockStatement"
        in_table = re.search(r"([,{]\s*[\w'\"-]+:|\[|['\"],)\s*$", before[-80:]) and re.match(r"\s*[,\]}]", after)
        quiet = _MESSAGE.search(before[-300:]) or (kind == "StringLiteral" and (in_table or "utf" in old[:5]))
        if not quiet and not lines.isdisjoint(range(first["line"] + 1, (first if block else last)["line"] + 2)):
            left, right = before.rpartition("\n")[2], after.partition("\n")[0]
            sides = (("-", left + old + right), ("+", left + text + right))
            diff = "\n".join(sign + line for sign, side in sides for line in side.split("\n")[:8])
            name = hashlib.sha256(f"{key}{seen[key]}".encode()).hexdigest()[:10]
            trial = Trial(name, path, first["line"] + 1, diff, "uncovered")
            yield _Mutant(trial, before, text, after, not block and not old.startswith(("case", "default")))


async def _trials(
    context: Context, adapter: NodeAdapter, commit: str, run: TestRun, mutants: list[_Mutant], controls: bool = False
) -> list[Trial]:
    """On all cores, each in a tree of its own."""
    waiting, done = list(mutants), list[Trial]()
    ready = asyncio.Event()

    async def work(leads: bool) -> None:
        environment = await context.environment()
        async with environment.tree(commit) as tree:
            script = await TestScript.open(adapter, environment, tree, RunRequest(network=context.policy.network))
            async with context.runner.turns:  # the script's other steps run once, so that none of them kills a mutant
                noted = await script.run(Plan(root=str(tree.path), dry=True))
            if not noted.calls:
                raise Unavailable(f"The test script started no runner to try mutants with: {noted.run.broken}")
            bench = _Bench(script, noted.calls, run, context)
            if leads and controls:
                await bench.check_controls(mutants)
            if leads:
                ready.set()
            await ready.wait()
            bench.seconds = min(context.policy.settings.command_seconds, 8 + 4 * run.seconds)
            while waiting:
                done.append((await bench.attempt(waiting.pop()))[0])

    async with task_group() as group:
        for n in range(min(len(mutants), context.runner.cores)):
            group.create_task(work(leads=n == 0))
    return done


@dataclass
class _Bench:
    script: TestScript
    calls: list[Json]  # how the script starts each of its runners
    suite: TestRun
    context: Context
    seconds: float | None = None  # for one trial; the controls have the settings' limit

    async def check_controls(self, mutants: list[_Mutant]) -> None:
        original = await self.context.workspace.mirror.read(self.script.tree.commit, mutants[0].trial.path) or b""
        unchanged, _ = await self.attempt(
            replace(mutants[0], before=original.decode(errors="replace"), text="", after="")
        )
        widest = sorted(mutants, key=lambda m: len(m.before + m.after))  # a covered line's parts may never be evaluated
        fatal = [replace(m, text="(() => { throw Error('must die') })()") for m in widest if m.expression][:3]
        for mutant in fatal + [replace(m, text="{ throw Error('must die') }") for m in widest if not m.expression][:3]:
            trial, run = await self.attempt(mutant)
            died = "killed" if any("must die" in case.message for case in run.errors.values()) else trial.outcome
            if died == "killed":
                break
        check_controls({"must_survive": unchanged.outcome, "must_die": died})

    async def attempt(self, mutant: _Mutant) -> tuple[Trial, TestRun]:
        path, suite, tree = mutant.trial.path, self.suite, self.script.tree
        original = tree.locate(path).read_bytes()
        tree.write(path, mutant.before + mutant.text + mutant.after)
        async with self.context.runner.turns:
            execution = await self.script.run(self._plan(path), self.seconds)
        tree.write(path, original)
        run = execution.run
        killers = [(suite.tests[test], run.tests[test]) for test in run.failed() & suite.passed()]
        # A plain script has no report but its end.
        scripts = [case for name, case in run.errors.items() if f"{name}::(file)" in suite.tests]
        killers += [(case, case) for case in scripts if case.exception in ("AssertionError", EXITED)]
        loaded = {case.file for case in run.tests.values()}
        ran = {test for test in suite.passed() if suite.tests[test].file in loaded}
        crashed = not run.tests or run.broken or run.errors.keys() - suite.errors.keys() or ran - run.passed()
        failure = "timeout" if execution.timed_out else "killed" if killers else ""
        outcome = failure or ("error" if crashed else "survived")
        asserted = any(re.search(r"Assert|Property failed|[sS]napshot", case.message) for _, case in killers)
        asserted = asserted or any(case.exception == EXITED for _, case in killers)
        by_property = bool(killers) and all(case.is_property for case, _ in killers)
        return replace(mutant.trial, outcome=outcome, asserted=asserted, by_property=by_property), run

    def _plan(self, path: str) -> Plan:
        """Only the test files that load the source, where that is known."""
        root = self.script.tree.path
        tests = self.suite.coverage.get(path, LineCoverage()).tests.values()
        owners = {file_of(test) for each in tests for test in each}
        has_scripts = any(call["kind"] == "script" for call in self.calls)  # one may start the others
        known = owners and "" not in owners and not has_scripts
        return Plan(
            root=str(root),
            trial=True,
            calls=self.calls,
            files=[f"{root}/{owner}" for owner in sorted(owners)] if known else None,
            related="" if self.suite.subprocesses else f"{root}/{path}",
        )
