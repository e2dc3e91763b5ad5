"""The environments of several projects in one tree, for a command that starts at the top of the repository.

One PATH cannot serve them all. So each of their programs is first found as a script, which gives it the environment
of the project in whose folder it is started.
"""

import glob
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdr.languages.environments import logins
from tdr.languages.environments.environment import Environment
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import LanguageEnvironment, ProcessAccess
from tdr.languages.environments.package_tools import all_tools
from tdr.languages.environments.store import digest_of_parts
from tdr.sandbox import allowlist
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.subfolder import TOP, in_repository, is_within, tree_at
from tdr.workspace.tree import Tree

_SCRIPTS = "by-folder"  # beside the tree
_CHOOSER = """#!/bin/sh
rest=; IFS=:
for folder in $PATH; do [ "$folder" = {scripts} ] || rest=$rest:$folder; done
PATH=${{rest#:}}
case $(pwd -P)/ in
{cases}
esac
exec "${{0##*/}}" "$@"
"""


def joined(installer: Installer, environments: Mapping[str, Environment]) -> Environment:
    """`environments` are by root, and `installer` is the top folder's."""
    innermost_first = dict(sorted(environments.items(), key=lambda pair: (pair[0] == TOP, -pair[0].count("/"))))
    together = _FolderEnvironments(
        environments=innermost_first,
        description=[f"in {root}, {each.description}" for root, each in sorted(environments.items())],
        lacks=frozenset(package for each in environments.values() for package in each.lacks),
        shortfall=next(filter(None, (each.shortfall for each in environments.values())), ""),
    )

    async def build_with(tools: Sequence[str]) -> Environment:
        return joined(installer, {root: await each.with_tools(tools) for root, each in environments.items()})

    return Environment(
        key=digest_of_parts({root: each.key for root, each in environments.items()}),
        language_environments=[together],
        installer=installer,
        files={},
        variables=_given_to_all(installer, environments.values()),
        build_with=build_with,
    )


def _given_to_all(installer: Installer, environments: Iterable[Environment]) -> dict[str, str]:
    """The `env` setting, less what any project withholds as its installer's login."""
    given = logins.withheld(installer.settings.env, installer.manifests)
    for each in environments:
        given |= {name: value for name, value in each.variables.items() if value != installer.settings.env[name]}
    return given


@dataclass(frozen=True, kw_only=True)
class _FolderEnvironments(LanguageEnvironment):
    environments: Mapping[str, Environment]  # outside their folders, the first counts
    trees: dict[Path, dict[str, Tree]] = field(default_factory=dict)

    def version_of(self, package: str) -> str:
        return next(filter(None, (each.version_of(package) for each in self.environments.values())), "")

    def explains(self, message: str) -> str:
        return next(filter(None, (each.explains(message) for each in self.environments.values())), "")

    def add_to(self, tree: Tree, entries: Mapping[str, TreeEntry]) -> None:
        for root, environment in self.environments.items():
            inner = self._trees(tree)[root]
            own = {path.removeprefix(f"{root}/"): entries[path] for path in entries if is_within(root, path)}
            environment.complete(inner, own)
            if inner is not tree:
                tree.ignored += [in_repository(root, path) for path in inner.ignored]
                tree.litter = [*tree.litter, *(_anchored(root, line) for line in inner.litter if line.startswith("/"))]
        _write_scripts(tree, self._accesses(tree))

    async def before_run(self, tree: Tree) -> None:
        for root, environment in self.environments.items():
            await environment.before_run(self._trees(tree)[root])

    def access(self, tree: Tree) -> ProcessAccess:
        scripts = tree.folder / _SCRIPTS
        own = ProcessAccess(path=[scripts], read=[scripts])
        accesses = list(self._accesses(tree).values())
        first_wins = ProcessAccess.of_all(accesses[::-1])
        return replace(ProcessAccess.of_all([own, *accesses]), variables=first_wins.variables, binds={})

    def command(self, argv: list[str]) -> list[str]:
        for environment in self.environments.values():
            argv = environment.command(argv)
        return argv

    def _trees(self, tree: Tree) -> dict[str, Tree]:
        """Made once for a tree, before anything has run in it."""
        if tree.folder not in self.trees:
            self.trees[tree.folder] = {root: tree_at(tree, root) for root in self.environments}
        return self.trees[tree.folder]

    def _accesses(self, tree: Tree) -> dict[str, ProcessAccess]:
        """Less the variables that the `env` setting gives."""
        accesses = {}
        for root, environment in self.environments.items():
            access = environment.access(self._trees(tree)[root])
            variables = {name: value for name, value in access.variables.items() if name not in environment.variables}
            accesses[root] = replace(access, variables=variables)
        return accesses


def _anchored(root: str, line: str) -> str:
    """A line of a project's .gitignore that starts at its root, as the top folder's would have it."""
    return f"/{glob.escape(root)}{line}"


def _write_scripts(tree: Tree, accesses: Mapping[str, ProcessAccess]) -> None:
    scripts = tree.folder / _SCRIPTS
    scripts.mkdir()
    cases = [_case(tree.path / root, access) for root, access in accesses.items()]
    chooser = scripts / ".choose"
    chooser.write_bytes(os.fsencode(_CHOOSER.format(scripts=shlex.quote(str(scripts)), cases="\n".join(cases))))
    chooser.chmod(0o755)
    for name in set(_programs(list(accesses.values()))) - {chooser.name}:
        (scripts / name).symlink_to(chooser.name)


def _case(folder: Path, access: ProcessAccess) -> str:
    first = "".join(f"{each}{os.pathsep}" for each in access.path)
    settings = [shlex.quote(f"{name}={value}") for name, value in access.variables.items() if name.isidentifier()]
    return f'{shlex.quote(f"{folder}/")}*) export {" ".join(settings)} PATH={shlex.quote(first)}"$PATH" ;;'


def _programs(accesses: Sequence[ProcessAccess]) -> Iterator[str]:
    """The names of the projects' own programs, and of the machine's package managers."""
    for access in accesses:
        for folder in access.path:
            yield from (program.name for program in folder.glob("*"))
    machine = allowlist.variables()["PATH"]
    for tools in all_tools():
        yield from (name for name in tools.programs if name.isidentifier() and shutil.which(name, path=machine))
