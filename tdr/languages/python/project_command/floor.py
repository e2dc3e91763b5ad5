"""The least coverage that a project's own test command demands. TDR's run of pytest measures in its own way."""

import re
import shlex
from dataclasses import replace

from tdr.languages.parts.runner import PYTEST_SETTINGS
from tdr.languages.python.project_command.steps import Command, Step
from tdr.verify.context import Context

_PLAIN_PYTEST = Step("pytest", ("python", "-m", "pytest"))
_FLOOR = re.compile(r"(?m)^[^#;\n]*fail[-_]under[\"',= :]+0*[1-9]")
_PLUGIN = re.compile(r"""(?m)^[^#;\n]*--cov(?![\w-])""")


async def floor_step(context: Context, command: Command) -> Step | None:
    """One step that measures and reports as the project does; None if its command enforces no floor."""
    files = await context.workspace.mirror.read_many(context.base, [*PYTEST_SETTINGS, ".coveragerc"])
    settings = "\n".join(text.decode(errors="replace") for text in files.values())
    steps = command.whole or (_PLAIN_PYTEST,)
    by_plugin = [step for step in steps if step.kind == "pytest" and _PLUGIN.search(f"{settings}\n{step.text}")]
    reports = [step for step in steps if step.kind == "report"]
    measured = [step for step in steps if step in by_plugin or (reports and step.measured_by)]
    lines = [_as_typed(step) for step in (*measured, *reports)]
    if not measured or not _FLOOR.search("\n".join([settings, *lines])):
        return None
    return Step("floor", ("sh", "-c", " && ".join(lines)))


def _as_typed(step: Step) -> str:
    if step.measured_by:
        step = replace(step, words=(*step.measured_by, *step.words[1:]))
    return step.text if step.folder == "." else f"sh -c {shlex.quote(step.text)}"
