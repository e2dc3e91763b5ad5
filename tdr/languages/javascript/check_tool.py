"""A linter or a type checker that is an npm package."""

import posixpath
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tdr.findings import Unavailable
from tdr.languages.environments.environment import Environment
from tdr.languages.javascript.files import JAVASCRIPT, PLAIN_JAVASCRIPT
from tdr.languages.javascript.package_json import PREFIX, declared, split_requirement
from tdr.languages.javascript.workspaces.builds import PackageBuilds
from tdr.languages.javascript.workspaces.members import NpmWorkspace
from tdr.languages.javascript.workspaces.tree_packages import TreePackages
from tdr.languages.paths import is_sample
from tdr.languages.shared.check_tool import CheckTool, ToolOutput, ToolRunner
from tdr.sandbox import ProcessResult
from tdr.workspace.tree import Tree

# $0 is the folder. The files come last, by paths from the root.
_IN_FOLDER = """for file; do set -- "$@" "$PWD/${{file#./}}"; shift; done
cd "./$0" && PATH="$PWD/node_modules/.bin:$PATH" {} "$@"
"""


@dataclass(frozen=True, kw_only=True)
class NpmTool(CheckTool):
    """TDR supplies one only if the project has none: another version could find other faults."""

    follows_imports_in: tuple[str, ...] = ()  # the folders that it checks, if what their code imports must be built
    may_be_left_over: bool = False  # its settings may be from a time when the project used it
    if_all_ignored: str = ""  # how a line starts, where it fails because its settings leave out every file given

    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        """Left-over settings may name plugins that are gone. The tool has then read no file."""
        try:
            return await super().run(runner, commit, paths)
        except Unavailable:
            if not self.may_be_left_over or await self._is_in_use(runner):
                raise
            return ToolOutput()

    async def _is_in_use(self, runner: ToolRunner) -> bool:
        """Whether the project depends on it by name, or a script calls it."""
        settings = await runner.settings()
        workspace = NpmWorkspace.read(settings)
        scripts = [text for folder in workspace.packages for text in workspace.scripts(folder).values()]
        return any(self.name in text for text in scripts) or any(each.name == self.name for each in declared(settings))

    async def _is_the_projects(self, runner: ToolRunner, environment: Environment) -> bool:
        name, _ = split_requirement(self.package.removeprefix(PREFIX))
        is_declared = any(dependency.name == name for dependency in declared(await runner.settings()))
        return is_declared or bool(environment.version_of(PREFIX + name))

    def _output(self, result: ProcessResult, root: Path, given: Sequence[str]) -> ToolOutput:
        lines = f"{result.output}\n{result.errors}".splitlines()
        if self.if_all_ignored and any(line.startswith(self.if_all_ignored) for line in lines):
            return ToolOutput()
        return super()._output(result, root, given)

    async def _prepare(self, environment: Environment, tree: Tree, paths: Sequence[str]) -> None:
        """If a build fails, the tool says what it then lacks."""
        if not self.follows_imports_in:
            return
        packages = await TreePackages.open(tree)
        files = [path.removeprefix("./") for path in paths] or _typescript_in(self.follows_imports_in, packages.paths)
        await PackageBuilds(packages, environment, tree).build_for(files, set(map(packages.workspace.owner, files)))


def _typescript_in(folders: Sequence[str], paths: Collection[str]) -> list[str]:
    starts = tuple(posixpath.join(folder, "") for folder in folders)
    code = [path for path in paths if path.startswith(starts) and path.endswith(JAVASCRIPT)]
    return [path for path in code if not path.endswith(PLAIN_JAVASCRIPT) and not is_sample(path)]


def in_folder(folder: str, command: Sequence[str]) -> dict[str, Any]:
    """The `argv` and `shown` of a tool that runs in a package's folder, with that package's own programs."""
    if not folder:
        return {"argv": tuple(command)}
    text = shlex.join(command)
    return {"argv": ("sh", "-c", _IN_FOLDER.format(text), folder), "shown": f"(cd {shlex.quote(folder)} && {text})"}
