"""The message of the commit that lands."""

from tdr.closing import defused
from tdr.digests import digest
from tdr.encoding import encode
from tdr.flow.run import JobRun
from tdr.redaction import redact
from tdr.text import one_line


def commit_message(run: JobRun) -> str:
    """Only the task's own `closes` may close an issue."""
    task, spec = run.task, run.checkpoint.spec
    paragraphs = [defused(task.title)]
    if task.closes:
        paragraphs.append(f"Closes {task.closes_in}#{task.closes}")
    trailers = [f"TDR-Task: {defused(one_line(str(task.id), 200))}", f"TDR-Run: {run.job.run_id}"]
    if spec:
        trailers.append(f"TDR-Spec: {digest(spec)}")
    paragraphs.append("\n".join(trailers))
    return "\n\n".join(paragraphs) + "\n"


async def has_outdated_message(run: JobRun) -> bool:
    """Whether the saved candidate's message is not the one that it would get, and so might close another issue."""
    if not run.work.candidate:
        return False
    saved = await run.mirror.git("log", "-1", "--format=%B", run.work.candidate)
    return encode(saved.strip()) != encode(redact(commit_message(run)).strip())
