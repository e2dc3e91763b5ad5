"""Rust's `EnvironmentBuilder`."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.encoding import read_text
from tdr.languages.environments.install_faults import Offline
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import EnvironmentRequest, LanguageEnvironment, stamps
from tdr.languages.environments.store import Built, cached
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
    is_whole: bool = True  # with the crates that only further features or other platforms need
    missing: list[str] = field(default_factory=list)  # the crates for which empty ones stand in

    @property
    def description(self) -> str:
        if self.missing:
            return f"empty crates in place of {', '.join(self.missing)}, as no registry could be reached"
        return "the crates that `cargo fetch` gave" if self.is_whole else "the crates that your Cargo has downloaded"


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
        built = await self._fetched(approved)
        home, fetched = built.folder, built.record
        cache = await self._compiled(home)
        features = {}
        for package in packages_to_test(fetched.packages, ()):
            if package.further_features:
                features[package.name] = await self._features(package, built, cache)
        pins = pins_in_lock(await asyncio.to_thread(read_text, home / LOCK_FILE))
        return RustEnvironment(
            key=(home, self.toolchain, features),
            description=[f"Rust {self.toolchain.version}, with {fetched.description}"],
            lacks=frozenset(PREFIX + name for name in fetched.missing),
            files={LOCK_FILE: home / LOCK_FILE},
            toolchain=self.toolchain,
            home=home,
            source_folders=await asyncio.to_thread(users_source_folders),
            cache=cache,
            versions={pin.name: pin.version for pin in pins if not pin.local},
            features=features,
        )

    async def _fetched(self, approved: Sequence[str]) -> Built[_Fetched]:
        """The registry is asked again each time, until it has answered."""
        users_lock = await asyncio.to_thread(self._users_lock)

        async def fetch(home: Path) -> _Fetched:
            async with self._install(home, users_lock) as install:
                await install.fetch(approved)
                return _Fetched(await install.packages())

        async def do_without(home: Path) -> _Fetched:
            async with self._install(home, users_lock) as install:
                missing = await install.do_without_a_registry()
                return _Fetched(await install.packages(), is_whole=False, missing=missing)

        sources = sorted((await asyncio.to_thread(users_sources)).items())
        key = (
            self.installer.identity,
            self.installer.beside.contents,
            self.toolchain,
            approved,
            sources,
            stamps(users_lock),
        )
        try:
            return await cached("cargo", key, fetch, _Fetched)
        except Offline:
            if not approved:
                with suppress(Offline):
                    return await cached("cargo", (key, "with no registry"), do_without, _Fetched)
            raise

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

    async def _features(self, package: CargoPackage, built: Built[_Fetched], cache: BuildCache) -> list[str]:
        """The answer holds while the package declares the same features, so a change that breaks one is noticed."""

        async def try_them(folder: Path) -> _Features:
            async with self._install(built.folder) as install:
                await finish_in_thread(cache.add_to, install.tree)
                return _Features(await install.features_that_build(package, cache.folder_in(install.tree)))

        crates = built.record.description
        key = (self.installer.repository, self.toolchain, package.name, package.further_features, crates)
        return (await cached("probe", key, try_them, _Features)).record.names

    @asynccontextmanager
    async def _install(self, home: Path, users_lock: Sequence[Path] = ()) -> AsyncIterator[CargoInstall]:
        async with self.installer.mirror.tree(self.installer.commit, litter()) as tree:
            for lock in filter(Path.exists, [*users_lock, home / LOCK_FILE]):
                await finish_in_thread(shutil.copy, lock, tree.locate(LOCK_FILE))
            yield CargoInstall(self.installer, self.toolchain, tree, home)
