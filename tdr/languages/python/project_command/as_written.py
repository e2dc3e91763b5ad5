"""Running the programs of a project's test command as they are written."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from tdr.languages.change import Change
from tdr.languages.environments.environment import Environment
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.python.project_command.steps import ROOT, Step, variables_at
from tdr.sandbox import ProcessResult
from tdr.workspace.tree import Tree

_IN_FOLDER = 'PATH=${TDR_PATH_FIRST:+$TDR_PATH_FIRST:}$PATH && cd "./$1" && shift && exec "$@"'


async def run_as_written(step: Step, environment: Environment, tree: Tree, network: bool) -> ProcessResult:
    root = str(tree.path)
    words = [word.replace(ROOT, root) for word in step.words]
    argv = ["sh", "-c", _IN_FOLDER, "sh", step.folder, *words]
    return await environment.run(argv, tree, network=network, env=variables_at(root, step.variables))


async def prepare_something(programs: Sequence[Step], change: Change, runs: CodeRunner) -> bool:
    """Whether they leave anything for a later command, on either commit. A server could keep it out of sight."""
    if not programs:
        return False
    if runs.network or runs.settings.services:
        return True
    environments = {change.candidate: await runs.environment(), change.base: await runs.base_environment()}
    for commit, environment in environments.items():
        async with runs.turns, environment.tree(commit) as tree:
            if await _change_the_tree(programs, environment, tree):
                return True
    return False


async def _change_the_tree(programs: Sequence[Step], environment: Environment, tree: Tree) -> bool:
    """True too if one fails, as it may then have done only a part of its work."""
    await environment.before_run(tree)
    before = await asyncio.to_thread(_stamps, tree.top)
    for program in programs:
        if not (await run_as_written(program, environment, tree, network=False)).ok:
            return True
    return await asyncio.to_thread(_stamps, tree.top) != before


def _stamps(folder: Path) -> dict[Path, int]:
    return {path: path.lstat().st_ctime_ns for path in folder.rglob("*")}
