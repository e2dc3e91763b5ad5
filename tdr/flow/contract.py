"""An eval case's own check, which is its gate in place of the verifier."""

from tdr.errors import EnvironmentFault
from tdr.flow.run import Run
from tdr.text import clip, redact
from tdr.verify.evidence import Evidence, Layer, LayerStatus, Reason, Verdict
from tdr.verify.runs import cut_short


async def check(run: Run) -> Evidence:
    """Accepted if the command exits 0 on the candidate. What it prints is the Executor's feedback."""
    state, command = run.state, run.job.contract
    environment = await run.workspace.environment(state.base, run.settings, run.dependencies)
    async with environment.tree(state.candidate) as tree:
        result = await environment.run(["sh", "-c", command], tree, network=run.task.network)
    ending = cut_short(result.ended, result.status) if result.ended else f"exited with status {result.status}"
    message = redact(f"`{command}` {ending}: {clip(result.output, 4000)}")
    if result.status == 127 and "/" not in command.split()[0]:
        raise EnvironmentFault(f"The contract cannot be run. {message}")
    status = LayerStatus.PASSED if result.ok else LayerStatus.FAILED
    return Evidence(
        verdict=Verdict.ACCEPTED if result.ok else Verdict.REJECTED,
        base=state.base,
        candidate=state.candidate,
        tree=await run.mirror.tree_id(state.candidate),
        tier=run.flow.tier,
        reasons=[] if result.ok else [Reason("contract", message)],
        layers=[Layer(name="contract", status=status, command=command, seconds=round(result.seconds, 3))],
        sandbox=run.workspace.sandbox.description,
        reproduce=command,
    )
