"""Compiling, once, the standard packages and the modules that a project imports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.installer import Installer
from tdr.languages.go.environment.language_environment import GoEnvironment
from tdr.languages.go.modules import WORKSPACE, members, patterns
from tdr.languages.leftovers import litter
from tdr.languages.shared.build_cache import BuildCache
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace.tree import Tree

_WORK = "filling Go's build cache"
_BUILD_VARIABLES = ("GOFLAGS", "CGO_ENABLED", "GOEXPERIMENT", "CC")  # of the `env` setting
_NOT_THE_PROJECTS = """{{if and (not .Incomplete) (not .ForTest) (ne .Name "main")}}
{{if .Standard}}standard {{.ImportPath}}{{else if .Module}}{{if and .Module.Dir .Module.Version}}module {{.ImportPath}}
{{end}}{{end}}{{end}}"""
# Standard input is a test that only imports packages. What does not compile here is left to the run that needs it.
_COMPILE = """test=$TMPDIR/warm_test.go; cat >"$test"
"$0" list "$@" -export -deps -test "$test" >/dev/null; "$0" vet "$@" "$test"; "$0" build "$@" runtime/coverage"""


@dataclass(frozen=True)
class GoWarming:
    installer: Installer
    environment: GoEnvironment  # as yet with no cache
    flags: Sequence[str]  # with which the tests are built

    async def cache(self) -> BuildCache:
        """One of standard packages alone is made without the repository's files, and serves any that imports them."""
        installer = self.installer
        how = (self.environment.toolchain, self.flags, self._settings)
        first = await BuildCache.open(how, partial(self._compile, [], None))
        async with installer.mirror.tree(installer.commit, litter()) as tree:
            await finish_in_thread(self.environment.add_to, tree, installer.files)
            imports = await self._imports(tree)
            if "module" not in imports.values():
                return await BuildCache.open((how, imports), partial(self._compile, list(imports), None), first)
            key = (how, imports, self.environment.modules)
            return await BuildCache.open(key, partial(self._compile, list(imports), tree), first)

    @property
    def _settings(self) -> dict[str, str]:
        return {name: value for name, value in self.installer.settings.env.items() if name in _BUILD_VARIABLES}

    async def _imports(self, tree: Tree) -> dict[str, str]:
        """Each that another package may import, with whether it is "standard" or in a "module"."""
        wanted = patterns(members(self.installer.manifests.text(WORKSPACE)))
        argv = ["list", *self.flags, "-e", "-deps", "-test", "-buildvcs=false", "-f", _NOT_THE_PROJECTS, *wanted]
        async with async_scratch_folder() as folder:
            output = await self._run([self.environment.toolchain.program, *argv], folder, tree)
        rows = [line.split() for line in output.splitlines() if line.startswith(("standard ", "module "))]
        return {path: kind for kind, path, *_ in sorted(rows) if {"internal", "vendor"}.isdisjoint(path.split("/"))}

    async def _compile(self, imports: Sequence[str], tree: Tree | None, folder: Path) -> None:
        test = "package warm\n" + "".join(f'import _ "{path}"\n' for path in ("testing", *imports))
        await self._run(
            ["/bin/sh", "-c", _COMPILE, self.environment.toolchain.program, *self.flags], folder, tree, test
        )

    async def _run(self, argv: Sequence[str | Path], cache: Path, tree: Tree | None, stdin: str = "") -> str:
        variables: Mapping[str, str] = self.environment.variables
        read: Sequence[Path] = [self.environment.toolchain.root]
        if tree:
            access = self.environment.access(tree)
            variables, read = access.variables, access.read
        env = {**variables, **self._settings, "GOCACHE": str(cache)}
        result = await self.installer.run(argv, cache, tree, read=read, env=env, stdin=stdin, offline=True, work=_WORK)
        return result.output
