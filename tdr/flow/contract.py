"""An eval case's own check, which is its gate in place of the verifier."""

import asyncio
import re
from os.path import isfile
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.flow.run import JobRun
from tdr.languages.environments.building import environment_of
from tdr.languages.results import cut_short
from tdr.redaction import redact
from tdr.sandbox import ProcessResult, allowlist
from tdr.text import clip
from tdr.verify import Evidence, LayerResult, LayerStatus, Reason, Verdict

# A path may stand inside a script in any language that the command passes on, so the command is searched as text:
# for one in double quotes, in single quotes, or bare.
_ABSOLUTE_PATH = re.compile(r"""(?<=")/[^"]+|(?<=')/[^']+|(?<![^\s=])/[^\s"';&|)]+""")
_STARTS_WITH_RELATIVE_PATH = re.compile(r"\s*[^\s/]*[\w.]/")
_CANNOT_START = (126, 127)  # a shell's statuses


async def check(run: JobRun) -> Evidence:
    """Accepted if the command exits 0 on the candidate. What it prints is the Executor's feedback."""
    command = run.job.contract
    result = await _run(run, command)
    verdict, status, reasons = Verdict.ACCEPTED, LayerStatus.PASSED, []
    if not result.ok:
        verdict, status, reasons = Verdict.REJECTED, LayerStatus.FAILED, [_failure(command, result)]
    return Evidence(
        verdict=verdict,
        base=run.work.base,
        candidate=run.work.candidate,
        tree=await run.mirror.tree_id(run.work.candidate),
        tier=run.flow.tier,
        reasons=reasons,
        layers=[LayerResult(name="contract", status=status, command=command, seconds=round(result.seconds, 3))],
        sandbox=run.workspace.sandbox.description,
        reproduce=command,
    )


async def _run(run: JobRun, command: str) -> ProcessResult:
    environment = await environment_of(run.workspace, run.work.base, run.settings, run.checkpoint.approved_dependencies)
    readable = await asyncio.to_thread(_readable_for, command)
    async with environment.tree(run.work.candidate) as tree:
        return await environment.run(["sh", "-c", command], tree, network=run.task.network, read=readable)


def _readable_for(command: str) -> list[Path]:
    """The files that it names by their whole paths, with what those need to run."""
    readable: list[Path] = []
    for file in filter(isfile, _ABSOLUTE_PATH.findall(command)):
        readable += allowlist.installation(Path(file))
    return readable


def _failure(command: str, result: ProcessResult) -> Reason:
    """Raises EnvironmentFault if the program is missing, unless it is in the tree and may be the work's to add."""
    ending = cut_short(result.ended, result.status) if result.ended else f"exited with status {result.status}"
    message = redact(f"`{command}` {ending}: {clip(result.output, 4000)}")
    if result.status in _CANNOT_START and not _STARTS_WITH_RELATIVE_PATH.match(command):
        raise EnvironmentFault(f"The contract cannot be run. {message}")
    return Reason("contract", message, kind="contract_failed")
