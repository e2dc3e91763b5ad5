"""What the coordinator sees for itself before a worker's commit may land. No repository code runs."""

from tdr.flow.checkpoint import Checkpoint
from tdr.flow.definition import definition_hash
from tdr.flow.job import Accepted, Job
from tdr.flow.policy import policy_for_commit
from tdr.landing import trailers
from tdr.queue.host import LocalHost
from tdr.task import TaskFile
from tdr.text import one_line
from tdr.verify import Verdict, boundary_faults

_PARENTS_TREE_TRAILERS = "--format=%P%x00%T%x00%(trailers:key=TDR-Task,key=TDR-Run)"


async def objection_to_result(job: Job, host: LocalHost, result: Accepted) -> str:
    """Why the result may not land; empty if it may."""
    commit, evidence = result.commit, result.evidence
    checkpoint = await host.latest()
    if not (checkpoint and _ends_in(checkpoint, result, host.task)):
        return "it is not the work of its last checkpoint"
    shown = await host.workspace.mirror.git("log", "-1", _PARENTS_TREE_TRAILERS, commit, "--")
    parents, tree, found_trailers = shown.split("\0")
    if {parents, result.base, checkpoint.base, evidence.base} != {job.base}:
        return f"it is not one commit on {job.base[:12]}"
    if found_trailers != f"{trailers.TASK}{one_line(str(host.task.id), 200)}\n{trailers.RUN}{job.run_id}\n":
        return "its trailers are not this run's"
    if (evidence.tree, evidence.verdict) != (tree, Verdict.ACCEPTED):
        return f"its tree {tree[:12]} is not one that the evidence accepts"
    policy = await policy_for_commit(job, host, commit)
    faults = await boundary_faults(job.base, commit, policy, host.workspace, evidence.boundary.measured)
    return " ".join(fault.message for fault in faults).removesuffix(".")


def _ends_in(checkpoint: Checkpoint, result: Accepted, task: TaskFile) -> bool:
    if not (result.commit and checkpoint.is_verified and checkpoint.definition == definition_hash(task)):
        return False
    return checkpoint.candidate == result.commit and checkpoint.last_evidence == result.evidence
