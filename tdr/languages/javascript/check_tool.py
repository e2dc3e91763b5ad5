"""A linter or a type checker that is an npm package."""

from tdr.languages.environments.environment import Environment
from tdr.languages.environments.tables import table_at
from tdr.languages.javascript.package_json import DEPENDENCY_TABLES, PREFIX
from tdr.languages.shared.check_tool import CheckTool, ToolRunner

_RANGE_STARTS = ("^", "~", ">", "*", "latest", *"0123456789")


class NpmTool(CheckTool):
    """TDR supplies one only if the project asks for no version: another could find other faults."""

    async def _is_the_projects(self, runner: ToolRunner, environment: Environment) -> bool:
        package_json = (await runner.settings()).json("package.json")
        name = self.package.removeprefix(PREFIX)
        ranges = [table_at(package_json, key).get(name, "") for key in DEPENDENCY_TABLES]
        return any(str(wanted).startswith(_RANGE_STARTS) for wanted in ranges)
