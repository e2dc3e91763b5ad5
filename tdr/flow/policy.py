"""The rules by which the verifier judges a job's work."""

import json
import posixpath
import re
from dataclasses import replace

from tdr.digests import digest
from tdr.flow import work
from tdr.flow.job import Host, Job
from tdr.flow.paths_of_tests import runnable
from tdr.flow.run import JobRun
from tdr.languages.paths import is_test_setup, role_of
from tdr.verify import Policy
from tdr.workspace.mirror import FileChange

_FILE_NAME = re.compile(r"[\w.+-]*\w")
_GLOB_ESCAPES = str.maketrans({character: f"\\{character}" for character in "*?[]\\"})


async def policy_for(run: JobRun) -> Policy:
    job, task, spec = run.job, run.task, run.spec
    allowed = [change.path for change in await work.changes(run) if _person_allowed(run, change)]
    return Policy(
        settings=run.settings,
        tier=run.flow.tier,
        kind=run.kind,
        allow=task.allow,
        narrow=spec.allow,
        unprotect=(*task.unprotect, *map(_exact_glob, allowed)),
        frozen=dict(run.tests.frozen),
        required=(*task.test_names, *runnable(run.tests.frozen)),
        holdout=run.holdout,
        dependencies=run.checkpoint.approved_dependencies,
        network=task.network,
        waive=spec.waive,
        equivalent=run.tests.equivalent,
        cleared=tuple(run.approvals.granted.suspicions),
        home=job.home,
        holdout_file=f"{job.home}/logs/{job.stem}/holdout.json" if run.holdout and job.home else "",
        stop_early=True,
    )


async def policy_for_commit(job: Job, host: Host, commit: str) -> Policy:
    """For judging a commit from another machine, whose checkpoint alone is no proof that a person approved."""
    run = await JobRun.open(job, host)
    run.work.head = commit
    approved = {decision.kind for decision in job.decisions if decision.action == "approve"}
    if "protected" not in approved:
        run.approvals.granted = replace(run.approvals.granted, protected=[])
    return await policy_for(run)


def rules_hash(run: JobRun) -> str:
    """Changes when a person changes something that could change a verdict. Checkpoints store it."""
    task = run.task
    return digest(json.dumps((task.allow, task.unprotect, task.holdout, run.kind, run.settings.data)))


def _person_allowed(run: JobRun, change: FileChange) -> bool:
    """Leave to alter a protected file holds only for the very content that a person saw, supplied or asked for."""
    if work.version_of(change) in run.approvals.granted.protected:
        return True
    if change.path in run.task.test_files and (change.old is not None or is_test_setup(change.path)):
        return True
    # A new file that the request names may be large or binary.
    is_new_content = change.old is None and role_of(change.path) in ("source", "docs")
    return is_new_content and posixpath.basename(change.path) in _FILE_NAME.findall(run.task.text)


def _exact_glob(path: str) -> str:
    return "/" + path.translate(_GLOB_ESCAPES)
