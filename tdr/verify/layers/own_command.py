"""What the project's own test command runs beyond TDR's run of pytest passes too."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from posixpath import join, normpath, relpath

from tdr.concurrency import task_group
from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.environments.building import environment_of
from tdr.languages.environments.environment import Environment
from tdr.languages.identify import language_of
from tdr.languages.meaning import same_meaning
from tdr.languages.parts.runner import MARKERS
from tdr.languages.python.environment.versions import canonical
from tdr.languages.python.project_command import Command, Step, find_command
from tdr.languages.python.project_command.floor import floor_step
from tdr.languages.python.project_command.options import without_reports
from tdr.languages.python.project_command.remaining import steps_left
from tdr.languages.python.project_command.steps import ROOT, variables_at
from tdr.languages.python.running.runner import PytestAdapter, pytest_of
from tdr.languages.results import WHOLE_SUITE, RunRequest, TestResult, TestRun, cut_short, names
from tdr.settings import SETTINGS_FILES
from tdr.text import clip, one_line, plain
from tdr.verify.context import Context
from tdr.verify.embedded_tests import rewritten_doctest, rewritten_since
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite
from tdr.workspace.tree import Tree

_START = 'PATH=${TDR_PATH_FIRST:+$TDR_PATH_FIRST:}$PATH && cd "./$1" && shift && exec "$@"'
_CURE = (
    'Give it what it needs with "setup", "services" or "env", or set "test" to a command that can run here. '
    f'To go without it, set "waive": ["own_command"]. These go in {SETTINGS_FILES}.'
)


@dataclass(frozen=True)
class _Outcome:
    report: LayerReport
    runs: Sequence[TestRun] = ()  # the candidate's


async def check(context: Context) -> LayerReport:
    return (await _outcome(context)).report


async def results(context: Context) -> dict[str, TestResult]:
    """The candidate's tests that the command ran beyond the main run, each with a pass if it had one."""
    if "own_command" in (*context.policy.waive, *context.policy.settings.waive):
        return {}
    try:
        runs = (await _outcome(context)).runs
    except (NotApplicable, Unavailable):
        return {}
    cases = [(test, case) for run in runs for test, case in run.tests.items() if test != WHOLE_SUITE]
    return dict(sorted(cases, key=lambda pair: pair[1].outcome == "passed"))


async def _outcome(context: Context) -> _Outcome:
    return await context.once("own command", lambda: _judge(context))


async def _judge(context: Context) -> _Outcome:
    adapter = pytest_of(context.adapter)
    if not adapter or not (adapter.own.steps or await floor_step(context, adapter.own)):
        raise NotApplicable("the project has no further test command for Python")
    await suite.require(context.runs)
    command, edited = await _command(context, adapter.own)
    steps = await steps_left(context, adapter, command)
    if floor := await floor_step(context, command):
        steps.append(floor)
    if not steps:
        raise NotApplicable(f"the other layers run all that `{command.text}` does")
    trial = _Trial(context, adapter, steps, command.packages)
    runs, before = await trial.on_both()
    faults = _faults(context, steps, before, runs)
    notes = list(_notes(steps, before, runs))
    if faults:  # a failure counts if it comes twice
        again = _faults(context, steps, before, await trial.on(context.candidate))
        notes += [f"{test} failed once, and not again." for _, test in sorted(faults.keys() - again.keys())]
        faults = {key: fault for key, fault in faults.items() if key in again}
    findings = [replace(fault, protected=fault.protected or edited) for fault in faults.values()]
    if not findings:
        _require_results(command, steps, before, runs)
        findings = [*_rewritten_tests(context, steps, before), *await _rewritten_scripts(trial, command, before)]
    figures = {"steps": len(steps), "passed": sum(len(run.passed()) for run in runs)}
    text = " && ".join(f"({step.text})" if step.folder != "." else step.text for step in steps)
    return _Outcome(LayerReport(findings=findings, command=text, figures=figures, notes=notes), runs)


async def _command(context: Context, own: Command) -> tuple[Command, tuple[str, ...]]:
    """The base's command, or the candidate's if it may change that. Also the files of an edit that awaits approval."""
    edits = [file.path for file in context.diff if file.path in MARKERS]
    if not own.source or not edits:
        return own, ()
    mirror = context.workspace.mirror
    paths, files = await mirror.files(context.candidate), await mirror.read_many(context.candidate, MARKERS)
    new = find_command(paths, files, context.policy.settings.env)
    if new.steps == own.steps:
        return own, ()
    waiting = tuple(path for path in edits if not context.unprotected(path))
    return (own, waiting) if waiting else (new, ())


@dataclass(frozen=True)
class _Trial:
    """The steps, one after another in one tree. Each gives a Run."""

    context: Context
    adapter: PytestAdapter
    steps: Sequence[Step]
    packages: Sequence[str]  # that the command would install

    async def on_both(self) -> tuple[list[TestRun], list[TestRun]]:
        """The candidate's runs and the base's. Exit codes of 0 need no comparison, and stand for both."""
        context = self.context
        if all(step.kind != "pytest" for step in self.steps):
            runs = await self.on(context.candidate)
            return runs, await self.on(context.base) if any(run.failed() for run in runs) else runs
        async with task_group() as group:
            after, before = (group.create_task(self.on(commit)) for commit in (context.candidate, context.base))
        return after.result(), before.result()

    async def _environment(self, commit: str) -> Environment:
        """With the linters, and with the command's own packages, which come from the project's own sources."""
        context = self.context
        of_base = await context.runner.environment(context.base)
        environment = of_base if commit == context.base else await context.environment()
        wanted = [package for package in self.packages if canonical(package) not in environment.versions]
        if wanted and any(step.kind == "other" for step in self.steps):
            manifests = context.base if environment is of_base else context.candidate
            requirements = [*context.policy.dependencies, *wanted]
            hosts_of = context.base if environment is of_base else context.hosts_of
            environment = await environment_of(
                context.workspace, manifests, context.policy.settings, requirements, hosts_of
            )
        linters = {step.arguments[0] for step in self.steps if step.kind == "linter"} - environment.versions.keys()
        return await environment.with_tools(sorted(linters)) if linters else environment

    async def on(self, commit: str) -> list[TestRun]:
        context, environment = self.context, await self._environment(commit)
        async with context.runner.turns, environment.tree(commit) as tree:
            return [await self._run(step, environment, tree) for step in self.steps]

    async def _run(self, step: Step, environment: Environment, tree: Tree) -> TestRun:
        network = self.context.policy.network
        if step.kind == "pytest":
            call = PytestAdapter(without_reports(step.arguments), self.adapter.django, step.variables, step.folder)
            return _from_root(await call.run(environment, tree, RunRequest(network=network)), step.folder)
        root = str(tree.path)
        argv = ["sh", "-c", _START, "sh", step.folder, *(word.replace(ROOT, root) for word in step.words)]
        result = await environment.run(argv, tree, network=network, env=variables_at(root, step.variables))
        ending = cut_short(result.ended, result.status) if result.ended else f"status {result.status}"
        output = clip(plain(result.output).replace(f"{tree.path}/", ""), 700)
        case = TestResult("passed") if result.ok else TestResult("failed", message=f"{ending}: {output or 'no output'}")
        return TestRun(command=step.text, tests={WHOLE_SUITE: case})


def _from_root(run: TestRun, folder: str) -> TestRun:
    """With paths that start at the repository's root."""
    if folder == ".":
        return run
    tests = {f"{folder}/{test}": replace(case, file=f"{folder}/{case.file}") for test, case in run.tests.items()}
    return replace(run, tests=tests, errors={f"{folder}/{path}": case for path, case in run.errors.items()})


def _require_results(
    command: Command, steps: Sequence[Step], before: Sequence[TestRun], after: Sequence[TestRun]
) -> None:
    """A linter or a coverage floor that the base does not satisfy either is only noted."""
    origin = f"`{command.text}` in {command.source}" if command.source else 'the "test" setting'
    for step, old, new in zip(steps, before, after, strict=True):
        if step.kind not in ("linter", "floor") and (why := _why_blind(old, new)):
            raise Unavailable(f"`{step.text}`, from {origin}, cannot be judged: {one_line(why, 800)}. {_CURE}")


def _notes(steps: Sequence[Step], before: Sequence[TestRun], after: Sequence[TestRun]) -> Iterator[str]:
    for step, old, new in zip(steps, before, after, strict=True):
        why = _why_blind(old, new)
        if why:
            yield f"`{step.text}` cannot be judged: {one_line(why, 300)}"
        elif step.kind in ("unittest", "other"):
            yield f"`{step.text}` gives only an exit code."
        for test in sorted(old.failed() & new.failed() - {WHOLE_SUITE})[:10]:
            yield f"{test} fails under `{step.text}` on the base too: {one_line(new.tests[test].message, 200)}"


def _why_blind(old: TestRun, new: TestRun) -> str:
    if old.broken and new.broken:
        return f"on the base too, {old.broken}"
    if WHOLE_SUITE in old.failed() & new.failed():
        return f"it fails on the base too, with {old.tests[WHOLE_SUITE].message}"
    for path in sorted(old.errors.keys() & new.errors.keys()):
        return f"{path} cannot be collected on the base either: {old.errors[path].message}"
    if not old.tests and not new.tests and not new.errors:
        return "it finds no test"
    if new.failed() and not old.passed() and not new.passed():
        return f"none of its tests passes, on the base either: {new.tests[min(new.failed())].message}"
    return ""


def _faults(
    context: Context, steps: Sequence[Step], before: Sequence[TestRun], after: Sequence[TestRun]
) -> dict[tuple[int, str], Finding]:
    """By the step's number and the test."""
    faults = {}
    for number, (step, old, new) in enumerate(zip(steps, before, after, strict=True)):
        lead = f"The project's test command runs `{step.text}`"
        for test, finding in _differences(context, old, new):
            faults[number, test] = replace(finding, message=f"{lead}, {finding.message}")
    return faults


def _differences(context: Context, old: TestRun, new: TestRun) -> Iterator[tuple[str, Finding]]:
    if new.broken:
        if not old.broken:
            yield "the run", Finding(f"whose report cannot be believed: {new.broken}.")
        return
    for path in sorted(new.errors.keys() - old.errors.keys()):
        yield path, Finding(f"where {path} cannot be collected: {one_line(new.errors[path].message, 400)}")
    for test in sorted(new.failed() - old.failed()):
        subject = "which passed on the base and now" if test == WHOLE_SUITE else f"where {test}"
        yield test, Finding(f"{subject} fails: {one_line(new.tests[test].message, 800)}")
    edited = {file.path for file in context.diff}
    dead = {file.path for file in context.diff if file.new is None and file.role == "source"}
    for test in sorted(suite.missing(old, new) - new.failed()):
        path = old.tests[test].file
        if not (path in new.errors or context.unprotected(path) or (path in dead and "::test" not in test)):
            message = f"where {test} passed on the base and is now skipped or missing. Let it run."
            yield test, Finding(message, protected=(path,) if path in edited else ())


def _rewritten_tests(context: Context, steps: Sequence[Step], before: Sequence[TestRun]) -> list[Finding]:
    """Of the tests that the calls of pytest and doctest found in files which are otherwise free to change."""
    edits = [file for file in context.diff if file.role != "test" and not context.unprotected(file.path)]
    faults = {file.path: fault for run in before for file in edits if (fault := rewritten_since(run, file))}
    calls = (step for step in steps if "doctest" in step.words)
    examples = {path for step in calls for path in _paths_in(" ".join(step.words), step.folder)}
    faults |= {file.path: fault for file in edits if file.path in examples and (fault := rewritten_doctest(file))}
    return [Finding(f"{path} holds tests, and {fault}.", protected=(path,)) for path, fault in faults.items()]


async def _rewritten_scripts(trial: _Trial, command: Command, before: Sequence[TestRun]) -> list[Finding]:
    """Run the steps with the base's version of the files that they name, where the change has edited those."""
    context, named = trial.context, await _named_paths(trial, command)
    edits = [f for f in context.diff if f.old is not None and not context.unprotected(f.path) and not same_meaning(f)]
    paths = tuple(file.path for file in edits if any(names(place, file.path) for place in named))
    if not paths:
        return []
    runs = await trial.on(await context.overlay(context.candidate, context.base, paths))
    lead = f"This is with {', '.join(paths)} as on the base, so the change's edit there hides a failure."
    faults = _faults(context, trial.steps, before, runs).values()
    return [Finding(f"{fault.message} {lead}", protected=paths) for fault in faults]


async def _named_paths(trial: _Trial, command: Command) -> set[str]:
    """The files and folders that the steps with only an exit code name, and that the scripts among those name."""
    mirror, base = trial.context.workspace.mirror, trial.context.base
    steps = [step for step in trial.steps if step.kind in ("other", "unittest")]
    named = {path for step in steps for path in _paths_in(" ".join(step.words), step.folder)}
    unread = [command.source] if any(step.text == command.text for step in steps) else []
    scripts = await mirror.read_many(base, [*unread, *(path for path in named if not path.endswith(".py"))])
    scripts = {path: text for path, text in scripts.items() if path in unread or language_of(path, text)}
    inner = {path for text in scripts.values() for path in _paths_in(text[:100_000].decode(errors="replace"), ".")}
    files = await mirror.files(base)
    folders = {path for path in named | inner if re.search(r"test|check|spec|smoke|e2e|integration|accept", path)}
    return {path for path in named | inner if path in files} | folders


def _paths_in(text: str, folder: str) -> Iterator[str]:
    for word in re.findall(r"[\w./-]+", text.replace(ROOT, relpath(".", folder))):
        yield normpath(join(folder, word))
        yield normpath(join(folder, word.replace(".", "/") + ".py"))


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
