"""A linter or a type checker that is a Python package."""

import asyncio
from contextlib import suppress

from tdr.errors import EnvironmentFault
from tdr.findings import Unavailable
from tdr.languages.environments.environment import Environment
from tdr.languages.python.tool_settings import pinned_packages
from tdr.languages.shared.check_tool import CheckTool, ToolOutput, ToolRunner


class PythonTool(CheckTool):
    """Runs the version that pre-commit pins, or else the project's copy, or else TDR's."""

    async def _run(self, runner: ToolRunner, commit: str, paths: list[str]) -> ToolOutput:
        environment = await runner.code.environment()
        installed = environment.version_of(self.package)
        pinned = await asyncio.to_thread(pinned_packages, self.package, await runner.settings())
        if pinned and (self.stands_alone or not installed):
            with suppress(EnvironmentFault, Unavailable):  # that version may be too old to install or to run
                return await self._run_in(await environment.with_tools(pinned), commit, paths)
        if installed:
            return await self._run_in(environment, commit, paths)
        return await self._run_supplied(environment, commit, paths)

    @property
    def stands_alone(self) -> bool:
        """Whether another version can take the place of the project's copy, which may have plugins."""
        return self.package in ("ruff", "black")

    async def _run_supplied(self, environment: Environment, commit: str, paths: list[str]) -> ToolOutput:
        return await self._run_in(await environment.with_tools([self.package]), commit, paths)
