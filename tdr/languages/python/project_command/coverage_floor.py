"""The least coverage that a project's own test command demands. TDR's run of pytest measures in its own way."""

import re
import shlex
from dataclasses import replace

from tdr.languages.change import Change
from tdr.languages.python.project_command.settings import added_options, fails_under
from tdr.languages.python.project_command.steps import Command, Step
from tdr.languages.python.running.markers import PYTEST_SETTINGS

_PLAIN_PYTEST = Step("pytest", ("python", "-m", "pytest"))
_FLOOR_OPTION = re.compile(r"fail-under[= ]0*[1-9]")  # of coverage or of pytest-cov, with a value above zero


async def coverage_floor_step(command: Command, change: Change) -> Step | None:
    """One step that measures and reports as the project does; None if its command enforces no floor."""
    settings = await change.mirror.read_many(change.base, [*PYTEST_SETTINGS, ".coveragerc"])
    options = added_options(settings)
    steps = command.all_steps or (_PLAIN_PYTEST,)
    reports = [step for step in steps if step.kind == "report"]
    measured = [step for step in steps if _uses_the_plugin(step, options) or (reports and step.measured_by)]
    script = " && ".join(map(_as_typed, [*measured, *reports]))
    has_floor = fails_under(settings) or _FLOOR_OPTION.search(" ".join([script, *options]))
    if not measured or not has_floor:
        return None
    return Step("coverage_floor", ("sh", "-c", script))


def _uses_the_plugin(step: Step, added: list[str]) -> bool:
    by_variable = dict(step.variables).get("PYTEST_ADDOPTS", "").split()
    words = [*added, *by_variable, *step.words]
    return step.kind == "pytest" and any(word.partition("=")[0] == "--cov" for word in words)


def _as_typed(step: Step) -> str:
    if step.measured_by:
        step = replace(step, words=(*step.measured_by, *step.words[1:]))
    if step.folder == ".":
        return step.text
    return f"sh -c {shlex.quote(step.text)}"
