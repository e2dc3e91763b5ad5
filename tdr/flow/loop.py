"""Running a job: one step after another, with a checkpoint saved between them. `steps` has the map."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tdr.errors import DiskFull, EnvironmentFault, InputError, MachineFault, OverBudget
from tdr.flow import (
    answers,
    approvals,
    attempts,
    auditing,
    building,
    hardening,
    network,
    rebase,
    report,
    specifying,
    steps,
    testing,
    verifying,
)
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.job import Accepted, Failed, Host, Job, NeedsPerson, Outcome, Paused, Stop
from tdr.flow.policy import policy_for
from tdr.flow.run import JobRun
from tdr.flow.steps import Step
from tdr.models.faults import AllLimited, NoModelLeft, Outage
from tdr.roles.conversation import Exhausted
from tdr.roles.replies import Blocked
from tdr.sandbox.kills import retry_if_killed
from tdr.verify import check_projects

# Each function is given its step, and returns the next.
STEPS: dict[type[Step], Callable[[JobRun, Any], Awaitable[Step]]] = {
    steps.Specify: specifying.specify,
    steps.ApproveSpec: specifying.approve,
    steps.WriteTests: testing.run_test_writing,
    steps.ReviewTests: testing.review_tests,
    steps.WriteCode: building.write_code,
    steps.Verify: verifying.run_verification,
    steps.AwaitApproval: verifying.verify_again,
    steps.Strengthen: hardening.run_strengthening,
    steps.Audit: auditing.run_audit,
    steps.HostileProbe: hardening.run_probe,
}


async def run_job(job: Job, host: Host) -> Outcome:
    """Take the job from its latest checkpoint to an outcome. Cancelling it saves the work so far."""
    return await network.reporting_refusals(_outcome_of(_run(job, host)), host)


async def _run(job: Job, host: Host) -> Accepted:
    run = await retry_if_killed(partial(JobRun.open, job, host))
    try:
        await _resume(run)
        while not isinstance(run.step, steps.Done):
            _stop_if_only_verifying(run)
            await run.save()
            run.go_to(await retry_if_killed(partial(_take_step, run)))
            await _follow_base(run)
        run.checkpoint.turns.clear()
        await report.publish(run, run.step.evidence)
        return Accepted(run.work.candidate, run.work.base, run.step.evidence)
    finally:
        await run.save()


async def _resume(run: JobRun) -> None:
    """Catch up with all that has changed since the checkpoint, and check what is needed before anything is paid."""
    job = run.job
    await answers.take_decisions(run)
    if not job.verify_only:
        run.models.check_sandbox(run.flow, run.workspace.sandbox)
    approvals.require_approvals_to_start(run)
    specifying.adopt_edited_spec(run)
    await _follow_base(run)
    attempts.stop_if_spent(run)
    if await verifying.is_outdated(run):
        run.go_to(steps.Verify())
    if isinstance(run.step, steps.BeforeVerifying) and not (job.verify_only or job.contract):
        policy = await policy_for(run)
        await retry_if_killed(partial(check_projects, run.work.base, policy, run.workspace, until_sound=True))


def _stop_if_only_verifying(run: JobRun) -> None:
    if run.job.verify_only and isinstance(run.step, steps.BeforeVerifying):
        raise Stop(Failed(steps.coding_ahead(run.step).feedback, "rebase"))


async def _follow_base(run: JobRun) -> None:
    """An interrupted turn first goes on with the files that it knows."""
    if not any(turn.is_paid_for for turn in run.turns_of(run.step)):
        await retry_if_killed(partial(rebase.follow_base, run))


async def _take_step(run: JobRun) -> Step:
    """The step's turns are dropped once it ends, well or badly."""
    step, before = run.step, run.checkpoint.restore_point()
    run.turns_begun = 0
    try:
        following = await STEPS[type(step)](run, step)
    except BaseException as error:
        if _ends_the_step(error):
            run.drop_turns(step)
        else:
            _undo_interrupted_step(run, before, error)
        raise
    run.drop_turns(step)
    return following


def _ends_the_step(error: BaseException) -> bool:
    if isinstance(error, NoModelLeft):
        return not error.outage  # the conversation itself may be what no model could take
    return isinstance(error, Stop | Blocked | Exhausted)


def _undo_interrupted_step(run: JobRun, before: Checkpoint, error: BaseException) -> None:
    """Only its turns stay. So when it is taken again it asks the same, and gets the same answers without paying.

    The Executor's edits stay too, as a turn cannot hold large ones; unless a full disk may have cut them short.
    """
    if not isinstance(before.step, steps.WriteCode):
        run.checkpoint = replace(before, turns=run.checkpoint.turns)
    elif isinstance(error, DiskFull):
        run.work.head = before.head
        run.drop_turns(before.step)


async def _outcome_of(work: Awaitable[Accepted]) -> Outcome:
    """What each fault means for the job."""
    try:
        return await work
    except Stop as stop:
        return stop.outcome
    except Blocked as why:
        return NeedsPerson(f"The model gave up: {why}")
    except OverBudget as over:
        return Paused(str(over), over.until, cause="budget") if over.until else NeedsPerson(str(over))
    except Outage as outage:
        return Paused(str(outage), outage.until, outage.models, outage.since, outage.alone, cause="outage")
    except AllLimited as limited:
        return Paused(str(limited), limited.until, cause="limit")
    except NoModelLeft as fault:
        return Failed(str(fault), "outage" if fault.outage else "model")
    except Exhausted as cap:
        return Failed(str(cap), "model")
    except MachineFault as fault:
        return Paused(str(fault), 0)
    except (EnvironmentFault, InputError) as fault:
        return NeedsPerson(str(fault), fault=True, shared=isinstance(fault, EnvironmentFault))
