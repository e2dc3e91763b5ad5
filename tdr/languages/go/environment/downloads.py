"""Fetching the modules that a project requires. `go` runs none of their code, and checks each against go.sum."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.package_tools import Config
from tdr.languages.environments.store import NoRecord, cached
from tdr.languages.go.environment.sources import choice_of_sources, module_cache, proxy_folders
from tdr.languages.go.environment.toolchain import GoToolchain
from tdr.languages.go.modules import MODULE, WORKSPACE, members, values
from tdr.languages.leftovers import litter
from tdr.sandbox import ProcessResult
from tdr.workspace.tree import Tree

_VENDORED = "vendor/modules.txt"


@dataclass(frozen=True)
class GoDownload:
    installer: Installer
    toolchain: GoToolchain
    variables: Mapping[str, str]  # the user's
    approved: Sequence[str]  # further modules, each with an optional `@version`

    async def folder(self) -> Path:
        """A module cache for this repository's manifests alone."""
        key = (self.installer.identity, self.toolchain, self.approved, choice_of_sources(self.variables))
        return (await cached("go-modules", key, self._fill, NoRecord)).folder

    async def _fill(self, folder: Path) -> NoRecord:
        installer = self.installer
        if not self.approved and not self._requires_any():
            return NoRecord()
        async with installer.mirror.tree(installer.commit, litter()) as tree:
            if not (await self._from_the_users_cache(folder, tree)).ok:
                require_success(await self._go(["mod", "download"], folder, tree), "go mod download", "Mend go.mod")
            if self.approved:
                member = replace(tree, path=tree.path / members(installer.manifests.text(WORKSPACE))[0])
                member.objects = tree.objects
                for words in (["get", *self.approved], ["mod", "download"]):
                    require_success(await self._go(words, folder, member), f"go {' '.join(words)}", "Mend its name")
        return NoRecord()

    def _requires_any(self) -> bool:
        manifests = self.installer.manifests
        texts = [manifests.text(path) for path in manifests.contents if path.endswith(MODULE)]
        return _VENDORED not in self.installer.files and any(values(text, "require") for text in texts)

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
