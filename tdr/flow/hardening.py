"""Steps that add tests to code that passes: stronger ones from the Reviewer, and hostile ones from the Auditor."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from tdr.flow import approvals, attempts, questions, trials, work, written_tests
from tdr.flow.progress import HostilePass, LimitedRetry
from tdr.flow.role_turns import open_role
from tdr.flow.run import JobRun
from tdr.flow.steps import Done, HostileProbe, Step, Strengthen, Verify
from tdr.languages.results import TestResult
from tdr.redaction import redact
from tdr.roles import auditor, reviewer
from tdr.roles.prompts import fenced

_MOST_MUTANTS_SHOWN = 25
_WHY_NO_CLEAN_PASS = {
    LimitedRetry.HOSTILE_FINDING: (
        f"All {LimitedRetry.HOSTILE_FINDING.limit} hostile passes found faults, which are now fixed."
    ),
    LimitedRetry.UNSOUND_PROBE: "The hostile pass could not be finished, twice.",
}


async def run_strengthening(run: JobRun, step: Strengthen) -> Step:
    """Close gaps in coverage and mutation with more tests. The code is frozen, and no attempt is spent."""
    await run.emit("tests_started")
    async with open_role(run, "reviewer", run.work.head) as runner:
        dismissed = await reviewer.strengthen(
            runner,
            gaps=_gaps(step),
            diff=await work.diff_for_review(run),
            changed=[*await work.changed_code(run), *run.tests.frozen],
            target=await written_tests.new_path(run, run.task.title),
        )
        files = await written_tests.take_new_files(run, runner.tree)
    survivors = {mutant.id for mutant in step.evidence.mutation.survivors}
    run.tests.equivalent |= {mutant: reason for mutant, reason in dismissed.items() if mutant in survivors}
    if not files:
        return Verify()
    advice = await _freeze_if_passing(run, files)
    attempts.record_attempt(run, "strengthened", "Reviewer", advice or f"Added {', '.join(files)}.")
    return Verify(advice=advice)


def _gaps(step: Strengthen) -> str:
    lines = [questions.list_reasons(step.evidence)]
    for mutant in step.evidence.mutation.survivors[:_MOST_MUTANTS_SHOWN]:
        lines.append(f"Mutant {mutant.id}:\n{fenced(mutant.diff, 'diff')}")
    return "\n".join([*lines, step.advice])


async def _freeze_if_passing(run: JobRun, files: dict[str, bytes]) -> str:
    """Says why they were dropped, if they were."""
    result = await trials.run_files(run, run.work.head, files)
    failing = trials.failures(result)
    mistaken = trials.badly_written(result)
    well_written = {name: case for name, case in failing.items() if name not in mistaken}
    if well_written:  # either the test or the code is wrong, and the Auditor will say which
        run.tests.doubts.append(redact(trials.describe_failures(well_written)))
    all_ran_and_passed = result.tests and len(result.passed()) == len(result.tests)
    if failing or result.broken or not all_ran_and_passed:
        why = trials.describe_failures(failing) or result.broken or "some were skipped, or none ran"
        return f"The last added tests were dropped, as they do not all pass on the code:\n{why}"
    await work.freeze(run, files, "Stronger tests")
    return ""


@dataclass(frozen=True, kw_only=True)
class _Attack:
    """What came of the Auditor's tests."""

    count: int = 0
    sound_files: dict[str, bytes] = field(default_factory=dict)
    findings: dict[str, TestResult] = field(default_factory=dict)  # the sound tests that fail
    unsound: str = ""  # what was wrong with the others


async def run_probe(run: JobRun, step: HostileProbe) -> Step:
    """The Auditor, blind to the evidence, attacks the change. Only a test that fails is a finding."""
    diff = await work.diff_for_review(run)
    for retry, reason in _WHY_NO_CLEAN_PASS.items():
        if run.history.is_used_up(retry):
            question = questions.no_clean_hostile_pass(retry, reason, diff)
            if not approvals.approval_of(run, question):
                approvals.ask(run, question, reason)
            return _passed(run, step, f"{reason} That was approved: see Approvals.")

    async with open_role(run, "auditor", run.work.candidate) as runner:
        changed = await work.changed_code(run)
        target = await written_tests.new_path(run, run.task.title)
        cut_short = await auditor.attack_change(runner, diff=diff, changed=changed, target=target, feedback=step.advice)
        files = await written_tests.take_new_files(run, runner.tree)
    attack = await _run_attack(run, files)
    await run.emit("probe_completed", tests=attack.count, findings=len(attack.findings), tree=step.evidence.tree)

    if attack.findings:
        run.history.take(LimitedRetry.HOSTILE_FINDING)
        await work.freeze(run, attack.sound_files, "Tests from the hostile pass")
        reason = f"The code fails on hostile inputs.\n{trials.describe_failures(attack.findings)}"
        return await attempts.send_back(run, "Auditor", reason)
    unsound = attack.unsound or cut_short
    if unsound:
        run.history.take(LimitedRetry.UNSOUND_PROBE)
        return replace(step, advice=f"Your last tests were dropped, as they did not run soundly:\n{unsound}")
    return _passed(run, step, f"No finding: the Auditor left {attack.count} tests, and none fails.")


async def _run_attack(run: JobRun, files: dict[str, bytes]) -> _Attack:
    """A file that holds a badly written test is dropped whole."""
    if not files:
        return _Attack()
    result = await trials.run_files(run, run.work.candidate, files)
    failing = trials.failures(result)
    mistaken = trials.badly_written(result)
    dropped = {case.file for case in mistaken.values()}
    sound = {path: content for path, content in files.items() if path not in dropped}
    counted = {"", *sound}  # a runner may not name the file
    findings = {name: case for name, case in failing.items() if name not in mistaken and case.file in counted}
    unsound = trials.describe_failures(mistaken) or result.broken
    return _Attack(count=len(result.tests), sound_files=sound, findings=findings, unsound=unsound)


def _passed(run: JobRun, step: HostileProbe, result: str) -> Done:
    run.audits.hostile_pass = HostilePass(tree=step.evidence.tree, result=result)
    return Done(evidence=step.evidence, rules=step.rules)
