"""A linter or a type checker that is a Python package."""

from contextlib import suppress

from tdr.errors import EnvironmentFault
from tdr.findings import Unavailable
from tdr.languages.environments.environment import Environment
from tdr.languages.shared.check_tool import CheckTool, ToolOutput, ToolRunner


class PythonTool(CheckTool):
    """Runs the project's copy, or else the version that pre-commit pins, or else TDR's."""

    async def _run(self, runner: ToolRunner, commit: str, paths: list[str]) -> ToolOutput:
        environment = await runner.code.environment()
        if environment.version_of(self.package):
            return await self._run_in(environment, commit, paths)
        version = (await runner.settings()).hook_version(self.package)
        if version:
            with suppress(EnvironmentFault, Unavailable):  # that version may be too old to install or to run
                pinned = await environment.with_tools([f"{self.package}=={version}"])
                return await self._run_in(pinned, commit, paths)
        return await self._run_supplied(environment, commit, paths)

    async def _run_supplied(self, environment: Environment, commit: str, paths: list[str]) -> ToolOutput:
        return await self._run_in(await environment.with_tools([self.package]), commit, paths)
