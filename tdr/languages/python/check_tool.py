"""A linter or a type checker that is a Python package."""

from contextlib import suppress

from tdr.errors import EnvironmentFault
from tdr.findings import Unavailable
from tdr.languages.environments.environment import Environment
from tdr.languages.shared.check_tool import CheckTool, ToolOutput, ToolRunner


class PythonTool(CheckTool):
    """Runs the version that pre-commit pins, or else the project's copy, or else TDR's."""

    async def _run(self, runner: ToolRunner, commit: str, paths: list[str]) -> ToolOutput:
        environment = await runner.code.environment()
        installed = environment.version_of(self.package)
        version = (await runner.settings()).hook_version(self.package)
        if version and version != installed and (self.stands_alone or not installed):
            with suppress(EnvironmentFault, Unavailable):  # that version may be too old to install or to run
                pinned = await environment.with_tools([f"{self.package}=={version}"])
                return await self._run_in(pinned, commit, paths)
        if installed:
            return await self._run_in(environment, commit, paths)
        return await self._run_supplied(environment, commit, paths)

    @property
    def stands_alone(self) -> bool:
        """Whether another version can take the place of the project's copy, which may have plugins."""
        return self.package in ("ruff", "black")

    async def _run_supplied(self, environment: Environment, commit: str, paths: list[str]) -> ToolOutput:
        return await self._run_in(await environment.with_tools([self.package]), commit, paths)
