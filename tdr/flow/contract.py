"""An eval case's own check, which is its gate in place of the verifier."""

import os
import re
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.flow.run import JobRun
from tdr.languages.environments.building import environment_of
from tdr.languages.results import cut_short
from tdr.redaction import redact
from tdr.sandbox import reach
from tdr.text import clip
from tdr.verify.evidence import Evidence, LayerResult, LayerStatus, Reason, Verdict


async def check(run: JobRun) -> Evidence:
    """Accepted if the command exits 0 on the candidate. What it prints is the Executor's feedback.

    It may read the files that it names by their whole paths.
    """
    state, command = run.state, run.job.contract
    environment = await environment_of(run.workspace, state.base, run.settings, run.dependencies)
    named = filter(os.path.isfile, re.findall(r"""(?<=")/[^"]+|(?<=')/[^']+|(?<![^\s=])/[^\s"';&|)]+""", command))
    read = [path for file in named for path in reach.installation(Path(file))]
    async with environment.tree(state.candidate) as tree:
        result = await environment.run(["sh", "-c", command], tree, network=run.task.network, read=read)
    ending = cut_short(result.ended, result.status) if result.ended else f"exited with status {result.status}"
    message = redact(f"`{command}` {ending}: {clip(result.output, 4000)}")
    in_tree = re.match(r"\s*[^\s/]*[\w.]/", command)  # such a program may be the task's to write
    if result.status in (126, 127) and not in_tree:
        raise EnvironmentFault(f"The contract cannot be run. {message}")
    status = LayerStatus.PASSED if result.ok else LayerStatus.FAILED
    return Evidence(
        verdict=Verdict.ACCEPTED if result.ok else Verdict.REJECTED,
        base=state.base,
        candidate=state.candidate,
        tree=await run.mirror.tree_id(state.candidate),
        tier=run.flow.tier,
        reasons=[] if result.ok else [Reason("contract", message)],
        layers=[LayerResult(name="contract", status=status, command=command, seconds=round(result.seconds, 3))],
        sandbox=run.workspace.sandbox.description,
        reproduce=command,
    )
