"""Calling Cargo in a tree."""

import asyncio
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdr.languages.environments.environment import Environment
from tdr.languages.rust.environment.language_environment import rust_in
from tdr.languages.rust.workspace import METADATA, CargoPackage, read_packages
from tdr.sandbox import ProcessResult
from tdr.workspace.tree import Tree


@dataclass(frozen=True)
class CargoCalls:
    environment: Environment
    tree: Tree
    network: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)
    folders: Sequence[Path] = ()  # further ones that it may write

    async def packages(self) -> tuple[list[CargoPackage], str]:
        """The workspace's. With none, Cargo's words on why."""
        result = await self.build(METADATA[1:])
        return await asyncio.to_thread(read_packages, result.output, self.tree.path), result.errors

    async def build(self, words: Sequence[str]) -> ProcessResult:
        """With standard error apart, and no services."""
        return await self._run(words, is_building=True)

    async def test(self, words: Sequence[str], patience: float | None = None) -> ProcessResult:
        """With `patience`, each program of tests is ended after so many seconds, and Cargo goes on to the next."""
        cargo, rust = self, rust_in(self.environment)
        if patience and rust and shutil.which("timeout"):
            name = f"CARGO_TARGET_{rust.toolchain.host.upper().replace('-', '_')}_RUNNER"
            cargo = replace(self, variables={**self.variables, name: f"timeout {patience:.0f}"})
        return await cargo._run(["test", "--no-fail-fast", "--message-format=short", *words], is_building=False)

    async def names_in(self, program: Path, arguments: Sequence[str]) -> list[str]:
        """Those of the tests that a program would run."""
        result = await self.environment.run(
            [program, "--list", *arguments], self.tree, env=self.variables, services=False
        )
        return [line.removesuffix(": test") for line in result.output.splitlines() if line.endswith(": test")]

    async def _run(self, words: Sequence[str], *, is_building: bool) -> ProcessResult:
        return await self.environment.run(
            ["cargo", *words],
            self.tree,
            network=self.network,
            env=self.variables,
            write=self.folders,
            split=is_building,
            services=not is_building,
        )
