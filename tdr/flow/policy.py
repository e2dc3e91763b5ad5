"""The rules by which the verifier judges a job's work."""

from tdr.flow.job import Host, Job
from tdr.flow.run import JobRun
from tdr.verify.policy import Policy


async def policy_for_commit(job: Job, host: Host, commit: str) -> Policy:
    """For judging a commit from another machine, whose checkpoint cannot vouch for an approval by itself."""
    run = await JobRun.open(job, host)
    run.state.head = commit
    if not any((one.action, one.kind) == ("approve", "protected") for one in run.job.decisions):
        run.state.granted.pop("protected", None)
    return await run.policy()
