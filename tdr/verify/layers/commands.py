"""A command from the settings exits with status 0: the project's own layers."""

from tdr.findings import Finding, Unavailable
from tdr.languages.results import cut_short
from tdr.text import clip, one_line
from tdr.verify.context import Context
from tdr.verify.layer import LayerReport


async def run_own(command: str, context: Context) -> LayerReport:
    environment = await context.environment()
    variables = {"TDR_BASE": context.base, "TDR_CANDIDATE": context.candidate}

    async def run(commit: str) -> tuple[int, str]:
        async with context.runner.turns, environment.tree(commit) as tree:
            result = await environment.run(["sh", "-c", command], tree, network=context.policy.network, env=variables)
        ending = cut_short(result.ended, result.status) if result.ended else f"exited with status {result.status}"
        return result.status, f"`{command}` {ending}: {one_line(clip(result.output, 700), 800) or 'no output'}"

    status, message = await run(context.candidate)
    if status == 127 and (await run(context.base))[0] == 127 and "/" not in command.split()[0]:
        raise Unavailable(f"{message}. Install that program, or mend the command in the settings.")
    return LayerReport(findings=[Finding(message)] if status else [], command=command, figures={"status": status})
