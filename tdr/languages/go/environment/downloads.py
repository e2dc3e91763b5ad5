"""Fetching the modules that a project requires. `go` runs none of their code, and checks each against go.sum."""

import asyncio
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.encoding import decode, read_text
from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.package_tools import Config
from tdr.languages.environments.store import Built, cached
from tdr.languages.go.environment.sources import choice_of_sources, module_cache, proxy_folders
from tdr.languages.go.environment.stand_in import stand_in_for
from tdr.languages.go.environment.toolchain import GoToolchain
from tdr.languages.go.modules import MODULE, VENDORED, WORKSPACE, manifests_of, required
from tdr.languages.leftovers import litter
from tdr.sandbox import ProcessResult
from tdr.workspace.tree import Tree

_OWN_INSTALL = "run `go mod download` in the checkout, whose modules TDR then uses"


@dataclass(frozen=True)
class GoVersions:
    by_module: dict[str, str]


@dataclass(frozen=True)
class GoDownload:
    installer: Installer
    toolchain: GoToolchain
    variables: Mapping[str, str]  # the user's
    approved: Sequence[str]  # further modules, each with an optional `@version`

    async def modules(self) -> Built[GoVersions]:
        """A module cache for this project's manifests alone."""
        installer = self.installer
        key = (installer.identity, installer.beside, self.toolchain, self.approved, choice_of_sources(self.variables))
        return await cached("go-modules", key, self._fill, GoVersions)

    async def _fill(self, folder: Path) -> GoVersions:
        installer = self.installer
        paths = manifests_of(installer.manifests.text(WORKSPACE))
        versions = _versions(map(decode, (await installer.mirror.read_many(installer.commit, paths)).values()))
        if not self.approved and (not versions or VENDORED in installer.files):
            return GoVersions(versions)
        async with installer.mirror.tree(installer.commit, litter()) as tree:
            if not (await self._from_the_users_cache(folder, tree)).ok:
                result = await self._go(["mod", "download"], folder, tree)
                require_success(result, "go mod download", "Mend go.mod", _OWN_INSTALL)
            if self.approved:
                versions |= await self._add_approved(paths[0], folder, tree)
        return GoVersions(versions)

    async def _add_approved(self, manifest: str, folder: Path, tree: Tree) -> dict[str, str]:
        """To one module of a disposable tree, so that they bring what they would bring to the project."""
        if manifest not in self.installer.files:
            await finish_in_thread(tree.write, manifest, stand_in_for({}))
        place = ["-C", posixpath.dirname(manifest)] if manifest != MODULE else []
        for words in (["get", *self.approved], ["mod", "download"]):
            result = await self._go([*place, *words], folder, tree)
            require_success(result, f"go {' '.join(words)}", "Mend its name", _OWN_INSTALL)
        return required(await asyncio.to_thread(read_text, tree.locate(manifest)))

    async def _from_the_users_cache(self, folder: Path, tree: Tree) -> ProcessResult:
        """It has the form of a proxy, and holds private modules too, for which the sandbox has no login."""
        downloads = await asyncio.to_thread(module_cache, self.variables) / "cache/download"
        sources = {"GOPROXY": downloads.as_uri(), "GONOPROXY": "none", "GOSUMDB": "off"}
        return await replace(self, variables=sources)._go(["mod", "download"], folder, tree, offline=True)

    async def _go(self, words: Sequence[str], folder: Path, tree: Tree, offline: bool = False) -> ProcessResult:
        env = {"GOROOT": str(self.toolchain.root), "GOTOOLCHAIN": "local", "GOMODCACHE": str(folder)}
        env |= {"GOFLAGS": "-modcacherw", "GIT_TERMINAL_PROMPT": "0"}
        if WORKSPACE not in self.installer.files:
            env["GOWORK"] = "off"
        return await self.installer.run(
            [self.toolchain.program, *words],
            folder,
            tree,
            config=Config(variables=choice_of_sources(self.variables)),
            read=[self.toolchain.root, *proxy_folders(self.variables)],
            env=env,
            offline=offline,
        )


def _versions(manifests: Iterable[str]) -> dict[str, str]:
    return {name: version for text in manifests for name, version in required(text).items()}
