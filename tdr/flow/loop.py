"""One task's way. Each step does one piece of work and names the next; a checkpoint is saved between them.

specify -> approve -> tests -> code -> verify -> audit -> probe -> done
                                ^        | ^        |        |
                                |        v |        |        |
                                |     strengthen    |        |
                                +---- rejected -----+--------+
"""

from collections.abc import Awaitable, Callable
from functools import partial

from tdr.errors import DiskFull, EnvironmentFault, InputError, MachineFault, OverBudget
from tdr.flow import approvals, building, hardening, judging, network, rebase, report, specifying, testing
from tdr.flow.job import Accepted, Failed, Host, Job, NeedsPerson, Outcome, Paused, Step
from tdr.flow.run import JobRun, Stop
from tdr.models.faults import AllLimited, NoModelLeft, Outage
from tdr.roles.agent import Exhausted
from tdr.roles.replies import Blocked
from tdr.roles.turn import is_paid_for
from tdr.sandbox.kills import again
from tdr.verify import Evidence, check_base

STEPS: dict[Step, Callable[[JobRun], Awaitable[Step]]] = {
    "specify": specifying.specify,
    "approve": specifying.approve,
    "tests": testing.write_tests,
    "code": building.write_code,
    "verify": judging.verify,
    "strengthen": hardening.strengthen,
    "audit": judging.audit,
    "probe": hardening.probe,
}
_BEFORE_VERIFYING = ("specify", "approve", "tests", "code")


async def run_job(job: Job, host: Host) -> Outcome:
    """Take the job from its latest checkpoint to an outcome. Cancelling it saves the work so far."""
    return await network.telling_refusals(_outcome(job, host), host)


async def _outcome(job: Job, host: Host) -> Outcome:
    run = None
    try:
        run = await again(partial(JobRun.open, job, host))
        return await _work(run)
    except Stop as stop:
        return stop.outcome
    except Blocked as why:
        return NeedsPerson(f"The model gave up: {why}")
    except OverBudget as over:
        return Paused(str(over), over.until) if over.until else NeedsPerson(str(over))
    except Outage as outage:
        return Paused(str(outage), outage.until, down=outage.models, since=outage.since, alone=outage.alone)
    except AllLimited as limited:
        return Paused(str(limited), limited.until)
    except NoModelLeft as fault:
        return Failed(str(fault), "outage" if fault.outage else "model")
    except Exhausted as cap:
        return Failed(str(cap), "model")
    except MachineFault as fault:
        return Paused(str(fault), 0)
    except (EnvironmentFault, InputError) as fault:
        return NeedsPerson(str(fault), fault=True, shared=isinstance(fault, EnvironmentFault))
    finally:
        if run:
            await run.save()


async def _work(run: JobRun) -> Accepted:
    state = run.state
    await approvals.take_decisions(run)
    if not run.job.verify_only:
        run.models.check_sandbox(run.flow, run.workspace.sandbox)
    approvals.clear_to_start(run)
    specifying.adopt_edited_spec(run)
    await _follow_base(run)
    run.stop_if_spent()
    if state.step not in _BEFORE_VERIFYING and (
        state.judged_by != run.rules or await judging.has_outdated_message(run)
    ):
        state.step = "verify"
    if state.step in _BEFORE_VERIFYING and not (run.job.verify_only or run.job.contract):
        await again(partial(check_base, state.base, await run.policy(), run.workspace))
    while state.step != "done":
        if run.job.verify_only and state.step in _BEFORE_VERIFYING:
            raise Stop(Failed(state.feedback, "rebase"))
        await run.save()
        state.step = await again(partial(_step, run))
        await _follow_base(run)
    state.turns = []
    await report.publish(run)
    return Accepted(state.candidate, state.base, Evidence.from_json(state.evidence))


async def _follow_base(run: JobRun) -> None:
    """An unfinished turn first goes on with the files that it knows."""
    if not any(map(is_paid_for, run.turns_of(run.state.step))):
        await again(partial(rebase.follow, run))


async def _step(run: JobRun) -> Step:
    """Its turns are kept if it is interrupted, and dropped if it ends, well or badly."""
    state, step, before = run.state, run.state.step, run.state.head
    run.turns_begun = 0
    try:
        following = await STEPS[step](run)
    except DiskFull:
        if state.step == "code":  # its files may be cut short, and the next turn must not build on those
            state.head = before
            run.drop_turns(step)
        raise
    except (Stop, Blocked, Exhausted):
        run.drop_turns(step)
        raise
    except NoModelLeft as fault:
        if not fault.outage:  # the conversation itself may be what no model could take
            run.drop_turns(step)
        raise
    run.drop_turns(step)
    return following
