"""Rust's `EnvironmentBuilder`."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.encoding import read_text
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import EnvironmentRequest, LanguageEnvironment, stamps
from tdr.languages.environments.store import cached
from tdr.languages.leftovers import litter
from tdr.languages.rust.dependencies import PREFIX, pins_in_lock
from tdr.languages.rust.environment.installing import CargoInstall
from tdr.languages.rust.environment.language_environment import RustEnvironment
from tdr.languages.rust.environment.sources import TOOLS, users_source_folders, users_sources
from tdr.languages.rust.environment.toolchain import RustToolchain, find_toolchain
from tdr.languages.rust.manifests import LOCK_FILE, MANIFEST
from tdr.languages.rust.running.command import options_of
from tdr.languages.rust.workspace import CargoPackage, packages_to_test
from tdr.languages.shared.build_cache import BuildCache
from tdr.languages.shared.side_builder import SideBuilder

_REQUIREMENT = re.compile(r"[A-Za-z][\w-]*(@[\d^~<>=*][\w.^~<>=*,+ -]*)?", re.ASCII)


@dataclass(frozen=True)
class _Fetched:
    packages: list[CargoPackage]  # the project's own


@dataclass(frozen=True)
class _Features:
    names: list[str]


class RustEnvironmentBuilder(SideBuilder):
    language = "rust"
    prefix = PREFIX
    example = "cargo:serde@1"

    def __init__(self) -> None:
        super().__init__(TOOLS)

    def claims(self, installer: Installer) -> bool:
        """A `test` command that does more than call Cargo gets what its `setup` fetched."""
        command = installer.settings.test
        return MANIFEST in installer.manifests.contents and (not command or options_of(command) is not None)

    async def require_toolchain(self, installer: Installer) -> None:
        await find_toolchain(installer)

    def is_requirement(self, text: str) -> bool:
        return bool(_REQUIREMENT.fullmatch(text))

    async def install(self, request: EnvironmentRequest) -> LanguageEnvironment:
        installer = request.installer
        return await _Steps(installer, await find_toolchain(installer)).environment(request.approved)


@dataclass(frozen=True)
class _Steps:
    """Each is done once, and kept."""

    installer: Installer
    toolchain: RustToolchain

    async def environment(self, approved: Sequence[str]) -> RustEnvironment:
        home, packages = await self._fetched(approved)
        cache = await self._compiled(home)
        features = {}
        for package in packages_to_test(packages, ()):
            if package.further_features:
                features[package.name] = await self._features(package, home, cache)
        pins = pins_in_lock(await asyncio.to_thread(read_text, home / LOCK_FILE))
        return RustEnvironment(
            key=(home, self.toolchain, features),
            description=[f"Rust {self.toolchain.version}, with the crates that `cargo fetch` gave"],
            files={LOCK_FILE: home / LOCK_FILE},
            toolchain=self.toolchain,
            home=home,
            source_folders=await asyncio.to_thread(users_source_folders),
            cache=cache,
            versions={pin.name: pin.version for pin in pins if not pin.local},
            features=features,
        )

    async def _fetched(self, approved: Sequence[str]) -> tuple[Path, list[CargoPackage]]:
        users_lock = await asyncio.to_thread(self._users_lock)

        async def fetch(home: Path) -> _Fetched:
            async with self._install(home) as install:
                for file in users_lock:
                    await finish_in_thread(shutil.copy, file, install.tree.locate(LOCK_FILE))
                await install.fetch(approved)
                return _Fetched(await install.packages())

        sources = sorted((await asyncio.to_thread(users_sources)).items())
        key = (
            self.installer.identity,
            self.installer.beside.contents,
            self.toolchain,
            approved,
            sources,
            stamps(users_lock),
        )
        built = await cached("cargo", key, fetch, _Fetched)
        return built.folder, built.record.packages

    def _users_lock(self) -> list[Path]:
        """Where git has no lock file, the checkout's says which versions the user tests with."""
        checkout = self.installer.checkout
        if not checkout or LOCK_FILE in self.installer.files or not (checkout / LOCK_FILE).is_file():
            return []
        return [checkout / LOCK_FILE]

    async def _compiled(self, home: Path) -> BuildCache:
        async def compile_into(target: Path) -> None:
            async with self._install(home) as install:
                await install.compile_dependencies(target)

        return await BuildCache.open(home, compile_into)

    async def _features(self, package: CargoPackage, home: Path, cache: BuildCache) -> list[str]:
        """The answer holds while the package declares the same features, so a change that breaks one is noticed."""

        async def try_them(folder: Path) -> _Features:
            async with self._install(home) as install:
                await finish_in_thread(cache.add_to, install.tree)
                return _Features(await install.features_that_build(package, cache.folder_in(install.tree)))

        key = (self.installer.repository, self.toolchain, package.name, package.further_features)
        return (await cached("probe", key, try_them, _Features)).record.names

    @asynccontextmanager
    async def _install(self, home: Path) -> AsyncIterator[CargoInstall]:
        async with self.installer.mirror.tree(self.installer.commit, litter()) as tree:
            lock = home / LOCK_FILE
            if lock.exists():
                await finish_in_thread(shutil.copy, lock, tree.locate(LOCK_FILE))
            yield CargoInstall(self.installer, self.toolchain, tree, home)
