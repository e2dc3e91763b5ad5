"""A command from the settings exits with status 0: the project's own layers."""

from tdr.findings import Finding, Unavailable
from tdr.languages.results import cut_short
from tdr.sandbox import ProcessResult
from tdr.text import clip, one_line
from tdr.verify.layer import LayerReport
from tdr.verify.runs import TestRuns

_NOT_FOUND = 127  # the shell's status


async def run_own(command: str, runs: TestRuns) -> LayerReport:
    result = await _run_on(runs.change.candidate, command, runs)
    ending = cut_short(result.ended, result.status) if result.ended else f"exited with status {result.status}"
    message = f"`{command}` {ending}: {one_line(clip(result.output, 700), 800) or 'no output'}"
    if result.status == _NOT_FOUND and await _is_not_installed(command, runs):
        raise Unavailable(f"{message}. Install that program, or mend the command in the settings.")
    findings = [Finding(message, "failing_command", subject=command)] if result.status else []
    return LayerReport(findings=findings, command=command, figures={"status": result.status})


async def _is_not_installed(command: str, runs: TestRuns) -> bool:
    """Whether the machine lacks the program. One that is named by its path may be the change's to write."""
    if "/" in command.split()[0]:
        return False
    on_the_base = await _run_on(runs.change.base, command, runs)
    return on_the_base.status == _NOT_FOUND


async def _run_on(commit: str, command: str, runs: TestRuns) -> ProcessResult:
    environment = await runs.environment()
    variables = {"TDR_BASE": runs.change.base, "TDR_CANDIDATE": runs.change.candidate}
    async with runs.turns, environment.tree(commit) as tree:
        return await environment.run(["sh", "-c", command], tree, network=runs.network, env=variables)
