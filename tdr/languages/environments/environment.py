"""A test environment: what a commit's tests need besides the commit. `building.environment_of` makes one."""

import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.extra_files import copy_into
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import LanguageEnvironment, ProcessAccess
from tdr.languages.leftovers import litter
from tdr.sandbox import NO_NETWORK, Network, ProcessLimits, ProcessResult, Sandbox, allowlist
from tdr.settings import Settings
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.tree import Tree

_MOST_FILES_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Environment:
    """The sandbox, the settings' limits and variables, and what each language adds.

    A package's name has its registry's prefix, as in `npm:zod`, unless it is of the default language.
    """

    key: str  # changes whenever the same tree could give other results
    language_environments: Sequence[LanguageEnvironment]
    installer: Installer
    files: Mapping[str, Path]  # to copy into each tree
    variables: Mapping[str, str]  # the `env` setting, less the installers' logins
    build_with: Callable[[Sequence[str]], Awaitable["Environment"]]

    @property
    def sandbox(self) -> Sandbox:
        return self.installer.sandbox

    @property
    def settings(self) -> Settings:
        return self.installer.settings

    @property
    def task_network(self) -> Network:
        """What `"network": true` gives."""
        return Network(public=True) | self.installer.hosts.of_user()

    @property
    def audit_network(self) -> Network:
        """For asking an index, or the service that `env` names, about vulnerabilities."""
        return self.task_network | Network(tuple(self.installer.hosts.in_env))

    @property
    def description(self) -> str:
        parts = [part for each in self.language_environments for part in each.description]
        names = sorted(self.files)
        if len(names) > _MOST_FILES_NAMED:
            names = [*names[:_MOST_FILES_NAMED], "..."]
        if names:
            parts.append(f"files added to each tree: {', '.join(names)}")
        return "; ".join(parts) or "no packages"

    @property
    def lacks(self) -> tuple[str, ...]:
        """The packages that the project declares anywhere and this does not have."""
        return tuple(sorted(package for each in self.language_environments for package in each.lacks))

    @property
    def shortfall(self) -> str:
        """Why no failure of a test can be taken for an old one, with the cure; empty if it can."""
        return _first(each.shortfall for each in self.language_environments)

    def explains(self, message: str) -> str:
        """The package in `lacks` that accounts for a failed or skipped test's message, or "" if none does."""
        return _first(each.explains(message) for each in self.language_environments if each.lacks)

    def version_of(self, package: str) -> str:
        """Empty if it is not here."""
        return _first(each.version_of(package) for each in self.language_environments)

    async def with_tools(self, tools: Sequence[str]) -> "Environment":
        """This one with further packages. The project's own copies come first."""
        return await self.build_with(tools)

    @asynccontextmanager
    async def tree(self, commit: str) -> AsyncIterator[Tree]:
        """A disposable tree with all that its tests need. What is added is never part of a snapshot."""
        mirror = self.installer.mirror
        async with mirror.tree(commit, litter()) as tree:
            await finish_in_thread(self.complete, tree, await mirror.files(commit))
            yield tree

    async def run(
        self,
        argv: Sequence[str | Path],
        tree: Tree,
        *,
        network: Network | bool = False,
        seconds: float | None = None,
        env: Mapping[str, str] = {},
        read: Iterable[Path] = (),
        write: Iterable[Path] = (),
        stdin: bytes = b"",
        split: bool = False,
        services: bool = True,
        readonly: bool = False,
    ) -> ProcessResult:
        """Run in the sandbox, under the settings' limits, variables and services. The tree's code is what imports.

        `network` is a policy, or a task's "network", which stands for `task_network`.
        """
        await self.before_run(tree)
        access = self.access(tree)
        return await self.sandbox.run(
            self.command([os.fspath(word) for word in argv]),
            tree.top,
            self._limits(network, seconds),
            folder=tree.path,
            env=self._variables_in(tree, access) | dict(env),
            read=[*read, tree.objects, *access.read],
            write=[*write, *access.write],
            binds=access.binds,
            stdin=stdin,
            services=self.settings.services if services else (),
            split=split,
            readonly=readonly,
        )

    async def before_run(self, tree: Tree) -> None:
        for each in self.language_environments:
            await each.before_run(tree)

    def access(self, tree: Tree) -> ProcessAccess:
        return ProcessAccess.of_all([each.access(tree) for each in self.language_environments])

    def command(self, argv: list[str]) -> list[str]:
        for each in self.language_environments:
            argv = each.command(argv)
        return argv

    def complete(self, tree: Tree, entries: Mapping[str, TreeEntry]) -> None:
        """Add to a new tree what its tests need."""
        files = self.files
        for each in self.language_environments:
            files = each.still_valid(files, entries)
        copy_into(tree, files)
        for each in self.language_environments:
            each.add_to(tree, entries)

    def _limits(self, network: Network | bool, seconds: float | None) -> ProcessLimits:
        if isinstance(network, bool):
            network = self.task_network if network else NO_NETWORK
        if seconds is None:
            seconds = self.settings.command_seconds
        return ProcessLimits(seconds, self.settings.memory_mb, network, self.settings.disk_mb)

    def _variables_in(self, tree: Tree, access: ProcessAccess) -> dict[str, str]:
        variables = dict(access.variables)
        for name, value in self.variables.items():
            variables[name] = self._pointing_into(tree, value)
        machine = allowlist.variables()["PATH"]
        rest = variables.get("PATH", machine).replace("$PATH", machine)
        variables["PATH"] = os.pathsep.join([*map(str, access.path), rest])
        return variables

    def _pointing_into(self, tree: Tree, value: str) -> str:
        """A variable that points into the checkout means the tree."""
        checkout = self.installer.whole_checkout
        if checkout is None:
            return value
        return re.sub(rf"{re.escape(str(checkout))}(?![^/:])", lambda _: str(tree.top), value)


def _first(answers: Iterable[str]) -> str:
    return next(filter(None, answers), "")
