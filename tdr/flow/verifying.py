"""The step in which the verifier, which alone can accept, judges the work; and what follows from each verdict."""

from dataclasses import replace
from typing import NoReturn

from tdr.findings import Mender
from tdr.flow import approvals, attempts, auditing, contract, lock_files, questions, report, scenario_results, work
from tdr.flow.commit_message import commit_message, has_outdated_message
from tdr.flow.job import NeedsPerson, Stop
from tdr.flow.policy import policy_for, rules_hash
from tdr.flow.progress import LimitedRetry
from tdr.flow.questions import list_reasons
from tdr.flow.run import JobRun
from tdr.flow.steps import AfterVerifying, Audit, AwaitApproval, Step, Strengthen, Verify, WriteCode
from tdr.task import Flow, Kind
from tdr.text import clip, shell_word
from tdr.verify import Evidence, Reason, Verdict
from tdr.verify import verify as run_verifier

_DISMISSED_MUTANTS = "dismissed_mutants"  # the kind of a reason


async def run_verification(run: JobRun, step: Verify) -> Step:
    evidence = await _judge(run)
    layers = sorted({reason.layer for reason in evidence.reasons})
    await run.emit("verification_completed", verdict=evidence.verdict, commit=run.work.candidate, layers=layers)
    if evidence.verdict == Verdict.ACCEPTED:
        return auditing.after_acceptance(run, evidence)
    await report.publish(run, evidence)
    if evidence.verdict == Verdict.INCONCLUSIVE:
        return _after_no_verdict(run, step, evidence)
    if evidence.verdict == Verdict.NEEDS_APPROVAL:
        return await _seek_approval(run, evidence)
    return await _after_rejection(run, step, evidence)


async def verify_again(run: JobRun, _: AwaitApproval) -> Step:
    """An approval changes the rules, and only the verifier can say whether that is enough."""
    return Verify()


async def is_outdated(run: JobRun) -> bool:
    """Whether the checkpoint goes on from a verdict that no longer holds."""
    if not isinstance(run.step, AfterVerifying):
        return False
    return run.step.rules != rules_hash(run) or await has_outdated_message(run)


async def _judge(run: JobRun) -> Evidence:
    """Make the work one commit on its base, and judge that."""
    if not run.job.contract:
        await lock_files.refresh_lock_files(run)
    run.work.candidate = await run.mirror.commit(run.work.head, [run.work.base], commit_message(run))
    if run.job.contract:
        return await contract.check(run)
    evidence = await run_verifier(run.work.base, run.work.candidate, await policy_for(run), run.workspace)
    evidence = await scenario_results.requiring_scenarios(run, evidence)
    return _requiring_agreement(run, evidence)


def _requiring_agreement(run: JobRun, evidence: Evidence) -> Evidence:
    """A model's word never decides a verdict. If the Reviewer's dismissal of mutants would, a person must agree."""
    if evidence.verdict != Verdict.ACCEPTED or not evidence.mutation.decided_by_dismissal:
        return evidence
    agreed = run.approvals.granted.equivalent
    claims = [mutant for mutant in evidence.mutation.equivalent if mutant.id not in agreed]
    if not claims:
        return evidence
    places = ", ".join(dict.fromkeys(f"{mutant.path}:{mutant.line}" for mutant in claims))
    message = (
        f"It passes only if the Reviewer is right that no test could notice {len(claims)} faults put into {places}."
    )
    reason = Reason("mutation", message, kind=_DISMISSED_MUTANTS, mender=Mender.PERSON)
    return replace(evidence, verdict=Verdict.NEEDS_APPROVAL, reasons=[reason])


def _after_no_verdict(run: JobRun, step: Verify, evidence: Evidence) -> Step:
    """A person chooses the cure. If it is a change of the work, such as one more test, their note says so."""
    said = f"The verifier could not reach a verdict:\n{list_reasons(evidence)}"
    if not step.has_new_note:
        retry = f"tdr retry {shell_word(str(run.task.id))} --note TEXT"
        raise Stop(NeedsPerson(f"{said}\nTo have the Executor change the work, say how: {retry}"))
    attempts.record_attempt(run, "reworked", "person", said)
    run.audits.verdict = None
    return WriteCode(feedback=said)


async def _after_rejection(run: JobRun, step: Verify, evidence: Evidence) -> Step:
    """Weak tests are the Reviewer's to mend, unless writing tests is the task. All else goes back to the Executor."""
    tests_are_weak = evidence.mender is Mender.REVIEWER and run.kind != Kind.TESTS
    if tests_are_weak and run.history.take(LimitedRetry.STRENGTHEN):
        return Strengthen(evidence=evidence, rules=rules_hash(run), advice=step.advice)
    reasons = list_reasons(evidence)
    if run.work.summary and not await work.changed_code(run):
        reasons += f"\nNothing was changed. The Executor's last words: {clip(run.work.summary, 1000)}"
    return await _send_back(run, evidence, reasons)


async def _send_back(run: JobRun, evidence: Evidence, reasons: str, closing: str = "") -> Step:
    """What crossed the boundary is undone first, so that the next attempt does not inherit it."""
    crossed = evidence.boundary.paths
    if crossed:
        await work.put_back(run, crossed)
        reasons += f"\nThese files were put back as they were: {', '.join(crossed)}"
    failed_holdout = any(reason.layer == "holdout" for reason in evidence.reasons)
    return await attempts.send_back(
        run,
        "verifier",
        reasons + closing,
        first_fault=evidence.reasons[0].message,
        failed_check="holdout" if failed_holdout else None,
    )


async def _seek_approval(run: JobRun, evidence: Evidence) -> Step:
    """A person is asked only if the Auditor cannot clear it, and the Executor has been asked to do without."""
    first = evidence.reasons[0]
    if first.kind == _DISMISSED_MUTANTS:
        _ask(run, evidence, questions.equivalent_mutants(evidence.mutation.equivalent), first.message)
    only_suspicions = not (evidence.protected or evidence.dependencies)
    if only_suspicions and run.flow != Flow.SIMPLIFIED and auditing.has_auditor(run):
        return Audit(evidence=evidence, rules=rules_hash(run))
    reasons = list_reasons(evidence)
    if _executor_may_try_without(run, evidence):
        advice = "\nIf the task cannot be done otherwise, make that change again and a person will be asked."
        return await _send_back(run, evidence, reasons, advice)
    question = await _question_about_change(run, evidence)
    _ask(run, evidence, question, f"The change needs your approval:\n{clip(reasons, 1500)}")


def _ask(run: JobRun, evidence: Evidence, question: questions.Question, why: str) -> NoReturn:
    run.go_to(AwaitApproval(evidence=evidence, rules=rules_hash(run)))
    approvals.ask(run, question, why)


def _executor_may_try_without(run: JobRun, evidence: Evidence) -> bool:
    its_doing = evidence.dependencies or set(evidence.protected) - set(run.tests.frozen)
    can_afford_it = run.work.rebased or attempts.has_spare(run)
    return bool(its_doing) and can_afford_it and run.history.take(LimitedRetry.AVOID_APPROVAL)


async def _question_about_change(run: JobRun, evidence: Evidence) -> questions.Question:
    protected = [work.version_of(change) for change in await work.changes(run) if change.path in evidence.protected]
    shown = evidence.protected if questions.is_only_about_files(evidence) else ()
    diff = await run.mirror.diff(run.work.base, run.work.head, paths=shown)
    return questions.change(evidence, protected, diff)
