"""The test runner of a package."""

import asyncio
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.languages.environments.environment import Environment
from tdr.languages.javascript.files import JAVASCRIPT, PLAIN_JAVASCRIPT
from tdr.languages.javascript.running.launches import ScriptPlan
from tdr.languages.javascript.running.script import TestScript
from tdr.languages.parts.runner import TestRunner
from tdr.languages.paths import is_test_module
from tdr.languages.results import RunRequest, TestRun, file_of
from tdr.workspace.tree import Tree

_DECLARATIONS = (".d.ts", ".d.mts", ".d.cts")  # types alone, which never run


@dataclass(frozen=True)
class NodeRunner(TestRunner):
    vitest: bool  # as far as package.json shows
    manager: str = ""  # what runs the `test` script; empty if there is none
    transpiled: bool = False  # `node --test` does not run the TypeScript files as they are

    property_library = "fast-check"

    @property
    def name(self) -> str:
        return "vitest" if self.vitest else "node --test"

    @property
    def command(self) -> str:
        return f"{self.manager} test" if self.manager else self.default_command

    @property
    def default_command(self) -> str:
        """For a package that has no `test` script."""
        return "vitest run" if self.vitest else "node --test"

    @property
    def suffixes(self) -> tuple[str, ...]:
        return PLAIN_JAVASCRIPT if self.transpiled else JAVASCRIPT

    def measures(self, path: str) -> bool:
        return path.endswith(self.suffixes) and not path.endswith(_DECLARATIONS)

    @property
    def shuffles(self) -> bool:
        return self.vitest

    @property
    def isolates(self) -> bool:
        return not self.vitest

    async def script(self, environment: Environment, tree: Tree, request: RunRequest) -> TestScript:
        return await TestScript.open(self.default_command, environment, tree, request)

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        script = await self.script(environment, tree, request)
        plan = ScriptPlan(
            root=str(tree.path),
            canary=f"check {secrets.token_hex(6)}",
            cover=[f"{tree.path}/{path}" for path in request.cover],
            seed=request.seed,
        )
        chosen = set(map(file_of, request.select))
        if await asyncio.to_thread(_can_narrow_to, chosen, tree.path):
            files = [f"{tree.path}/{path}" for path in sorted(chosen)]
            names = _name_patterns(request.select) if request.alone else []
            narrowed = await script.run(replace(plan, files=files, names=names))
            if narrowed.run.broken or _has_run(chosen, narrowed.run):
                return narrowed.run
        whole = await script.run(plan)
        return whole.run


def _can_narrow_to(paths: Collection[str], root: Path) -> bool:
    return bool(paths) and all(path.endswith(JAVASCRIPT) and (root / path).is_file() for path in paths)


def _has_run(chosen: set[str], run: TestRun) -> bool:
    """It has not if the runner knows a chosen file by another name, as it does after a build."""
    with_results = run.files()
    due = set(filter(is_test_module, chosen))
    return bool(with_results & chosen) and due <= with_results


def _name_patterns(tests: tuple[str, ...]) -> list[str]:
    """A subtest runs only inside its parent, so each part of a name is asked for."""
    names = (name for test in tests for name in test.partition("::")[2].split(" > "))
    return ["^" + re.sub(r"[^\w ]", ".{1,2}", name) + "$" for name in names]
