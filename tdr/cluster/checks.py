"""What the coordinator sees for itself before a worker's commit may land. No repository code runs."""

from tdr.flow.job import Accepted, Job
from tdr.flow.run import JobRun
from tdr.queue.host import LocalHost
from tdr.text import one_line
from tdr.verify.evidence import Verdict
from tdr.verify.needs import Needs
from tdr.verify.registry import LAYERS


async def objection(job: Job, host: LocalHost, result: Accepted) -> str:
    """Why the result may not land; empty if it may."""
    run, commit = await JobRun.open(job, host), result.commit
    state, mirror, evidence = run.state, run.mirror, result.evidence
    if not commit or (state.step, state.candidate, state.evidence) != ("done", commit, evidence):
        return "it is not the work of its last checkpoint"
    shown = "--format=%P%x00%T%x00%(trailers:key=TDR-Task,key=TDR-Run)"
    parents, tree, trailers = (await mirror.git("log", "-1", shown, commit, "--")).split("\0")
    if {parents, result.base, state.base, evidence.get("base")} != {job.base}:
        return f"it is not one commit on {job.base[:12]}"
    if trailers != f"TDR-Task: {one_line(str(run.task.id), 200)}\nTDR-Run: {job.run_id}\n":
        return "its trailers are not this run's"
    if (evidence.get("tree"), evidence.get("verdict")) != (tree, Verdict.ACCEPTED):
        return f"its tree {tree[:12]} is not one that the evidence accepts"

    state.head = commit
    if not any((one["action"], one["kind"]) == ("approve", "protected") for one in job.decisions):
        state.granted.pop("protected", None)
    needs = await Needs.open(job.base, commit, await run.policy(), run.workspace)
    report = await needs.give_to(LAYERS["boundary"])
    return " ".join(finding.message for finding in report.findings).removesuffix(".")
