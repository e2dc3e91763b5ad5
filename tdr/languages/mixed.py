"""Repositories that one adapter does not serve: with tests in two languages, or in none that TDR knows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tdr.errors import EnvironmentFault
from tdr.languages.identify import is_code
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.parts.runner import TestRunner
from tdr.languages.results import RunRequest, TestRun, file_of
from tdr.settings import SETTINGS_FILES

if TYPE_CHECKING:
    from tdr.languages.environments.environment import Environment
    from tdr.verify.context import Context
    from tdr.verify.layer import LayerReport
    from tdr.workspace.tree import Tree

_NODE = (
    ' For Mocha: {"test": "mocha -R xunit -O output={report}"}.'
    ' For Jest, with jest-junit: {"test": "JEST_JUNIT_OUTPUT_FILE={report} jest --reporters=jest-junit"}.'
)


def runs(adapter: TestRunner) -> tuple[str, ...]:
    """The suffixes of the files that it runs. Behind a transpiler, that is more than it can cover."""
    return (*adapter.suffixes, *JAVASCRIPT) if ".js" in adapter.suffixes else adapter.suffixes


@dataclass(frozen=True)
class Both:
    first: TestRunner
    second: TestRunner

    @property
    def parts(self) -> tuple[TestRunner, TestRunner]:
        return self.first, self.second

    def part_for(self, path: str) -> TestRunner:
        return next((part for part in self.parts if path.endswith(runs(part))), self)

    @property
    def name(self) -> str:
        return f"{self.first.name} and {self.second.name}"

    @property
    def command(self) -> str:
        return f"{self.first.command} && {self.second.command}"

    @property
    def suffixes(self) -> tuple[str, ...]:
        return self.first.suffixes + self.second.suffixes

    @property
    def shuffles(self) -> bool:
        return self.first.shuffles or self.second.shuffles

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        done = []
        for adapter in self.parts:
            paths = {name: file_of(name) for name in request.select}
            select = tuple(n for n, path in paths.items() if path.endswith(runs(adapter)) or not is_code(path))
            cover = tuple(path for path in request.cover if path.endswith(adapter.suffixes))
            own = replace(request, select=select, cover=cover, repeat=1)
            done.append(await adapter.run(environment, tree, own) if select or not paths else TestRun(command=""))
        one, two = done
        return TestRun(
            command="; ".join(filter(None, (one.command, two.command))),
            tests={**one.tests, **two.tests},
            errors={**one.errors, **two.errors},
            broken=one.broken or two.broken,
            outside=one.outside + two.outside,
            coverage={**one.coverage, **two.coverage},
            subprocesses=one.subprocesses or two.subprocesses,
            canary=one.canary and two.canary,
            weakness=one.weakness or two.weakness,
            unfinished=one.unfinished or two.unfinished,
            tools={**one.tools, **two.tools},
            output=one.output + two.output,
            seconds=one.seconds + two.seconds,
        )

    async def mutate(self, context: Context) -> LayerReport:
        """In the language with more changed lines."""
        files = context.measurable()
        size = {a: sum(len(f.lines) for f in files if f.path.endswith(a.suffixes)) for a in self.parts}
        adapter = max(size, key=size.__getitem__)
        report = await adapter.mutate(
            replace(context, runs=replace(context.runs, runner=replace(context.runner, adapter=adapter), _shared={}))
        )
        return replace(report, notes=[*report.notes, f"Only the code that {adapter.name} tests was mutated."])


@dataclass(frozen=True)
class Unknown:
    """Whatever needs the tests is a fault of the set-up, never a pass."""

    example: str  # a test that cannot be run

    name = "an unknown test runner"
    suffixes = ()
    shuffles = False

    @property
    def command(self) -> str:
        raise self._fault()

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        raise self._fault()

    async def mutate(self, context: Context) -> LayerReport:
        raise self._fault()

    def _fault(self) -> EnvironmentFault:
        return EnvironmentFault(
            f'TDR does not know how to run tests such as {self.example}. Set "test" in {SETTINGS_FILES}, to a command '
            f"that runs all the tests and writes JUnit XML to {{report}}.{_NODE * self.example.endswith(JAVASCRIPT)}"
        )
