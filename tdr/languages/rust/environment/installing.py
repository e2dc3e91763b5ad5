"""Fetching a project's crates, compiling them once, and finding out which of its features build here."""

import asyncio
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.documents import Json
from tdr.encoding import decode, read_text
from tdr.languages.environments.install_faults import Offline, printable, require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.package_tools import Config
from tdr.languages.environments.tables import parse_json_table, tables, toml
from tdr.languages.parts.runner import read_report
from tdr.languages.rust.dependencies import PREFIX, pins_in_lock
from tdr.languages.rust.environment import users_crates
from tdr.languages.rust.environment.sources import OFFLINE_VARIABLE, TOOLS, as_config, users_sources
from tdr.languages.rust.environment.stand_ins import write_stand_ins
from tdr.languages.rust.environment.toolchain import RustToolchain
from tdr.languages.rust.manifests import LOCK_FILE
from tdr.languages.rust.running.output import DOES_NOT_COMPILE
from tdr.languages.rust.workspace import METADATA, CargoPackage, package_options, packages_to_test, read_packages
from tdr.sandbox import ProcessResult, allowlist
from tdr.sandbox.scratch import async_scratch_folder
from tdr.text import clip
from tdr.workspace.tree import Tree

_OWN_INSTALL = "run `cargo fetch` yourself, as TDR uses what that fetches"
_EMPTY_CRATE = "#![allow(warnings)]\nfn main() {}\n"
_MOST_FEATURES_TRIED = 16  # one by one, in a package whose features do not all build together


@dataclass(frozen=True)
class CargoInstall:
    """Cargo, in a disposable tree of the commit."""

    installer: Installer
    toolchain: RustToolchain
    tree: Tree
    home: Path

    async def fetch(self, approved: Sequence[str]) -> None:
        """Into `home`, which also gets the lock file that was used."""
        await self._use_the_users_sources()
        if approved or not await self._users_crates_suffice(["fetch"]):
            await self._download(["fetch"], "`cargo fetch`", "Mend Cargo.toml")
        await self._keep_the_lock()
        for requirement in approved:
            await self._fetch_approved(requirement)

    async def do_without_a_registry(self) -> list[str]:
        """Gives the crates for which empty ones stand in. Raises Offline if the usual tests need one of them.

        The user's own `cargo test` downloads less than `cargo fetch`: nothing optional, or for another platform.
        """
        await self._use_the_users_sources()
        missing: list[str] = []
        if not await self._users_crates_suffice(["tree", "--workspace"]):
            lock = toml(decode(await asyncio.to_thread(read_report, self.tree.locate(LOCK_FILE))))
            packages = tables(parse_json_table(await self._metadata()).get("packages"))
            missing = await finish_in_thread(write_stand_ins, self.home, packages, lock)
            if not missing or not await self._all_tests_compile():
                raise Offline("The tests need crates from a registry.")
        await self._keep_the_lock()
        return missing

    async def _use_the_users_sources(self) -> None:
        await finish_in_thread((self.home / "config.toml").write_text, as_config(users_sources()), "utf-8")

    async def _keep_the_lock(self) -> None:
        await finish_in_thread(shutil.copy, self.tree.locate(LOCK_FILE), self.home / LOCK_FILE)

    async def _users_crates_suffice(self, words: Sequence[str]) -> bool:
        """For this command. If so, `home` has copies of those that are needed."""
        lent = await finish_in_thread(users_crates.lend, self.home)
        if not lent:
            return False
        result = await self._cargo(words, self.home, read=lent)
        await finish_in_thread(users_crates.take_back, self.home)
        if result.ok:
            pins = pins_in_lock(await asyncio.to_thread(read_text, self.tree.locate(LOCK_FILE)))
            await finish_in_thread(users_crates.copy_needed, self.home, {pin.name.removeprefix(PREFIX) for pin in pins})
        return result.ok

    async def _all_tests_compile(self) -> bool:
        """Examples in doc comments are compiled only when they run."""
        usual = package_options(packages_to_test(await self.packages(), ()))
        async with async_scratch_folder() as target:
            if not (await self._cargo(["test", "--no-run", *usual], target)).ok:
                return False
            examples = await self._cargo(["test", "--doc", "--no-fail-fast", *usual], target)
        return DOES_NOT_COMPILE not in examples.output

    async def _download(self, words: Sequence[str], what: str, advice: str) -> ProcessResult:
        offline = await asyncio.to_thread(TOOLS.is_offline, self.installer.users_variables, self.installer.manifests)
        result = await self._cargo(words, self.home, offline=offline)
        if offline and not result.ok:
            fault = f"{what} failed, and Cargo is set to work offline. {advice}, or {_OWN_INSTALL}."
            raise Offline(f"{fault}\n{clip(printable(result.output), 2500)}")
        require_success(result, what, advice, _OWN_INSTALL)
        return result

    async def packages(self) -> list[CargoPackage]:
        return await asyncio.to_thread(read_packages, await self._metadata(), self.tree.path)

    async def _metadata(self) -> str:
        async with async_scratch_folder() as folder:
            return _json_line((await self._cargo(METADATA[1:], folder)).output)

    async def compile_dependencies(self, target: Path) -> None:
        """The repository's own crates are emptied first, so that none of its code runs, and are removed afterwards."""
        packages = await self.packages()
        if not await self._has_only_members(packages, target):
            return
        for crate in {each.root for package in packages for each in package.targets}:
            await finish_in_thread(self.tree.write, crate, _EMPTY_CRATE)
        usual = package_options(packages_to_test(packages, ()))
        await self._cargo(["test", "--no-run", *usual], target)
        await self._cargo(["check", "--all-targets", *usual], target)
        require_success(await self._cargo(["clean", *package_options(packages)], target), "`cargo clean`")

    async def features_that_build(self, package: CargoPackage, target: Path) -> list[str]:
        """Some need a nightly compiler or a library of the system's, or exclude one another."""
        if await self._builds(package, package.further_features, target):
            return list(package.further_features)
        features: list[str] = []
        for feature in package.further_features[:_MOST_FEATURES_TRIED]:
            if await self._builds(package, [*features, feature], target):
                features.append(feature)
        return features

    async def _builds(self, package: CargoPackage, features: Sequence[str], target: Path) -> bool:
        words = ["check", "--tests", *package_options([package]), f"--features={','.join(features)}"]
        return (await self._cargo(words, target)).ok

    async def _has_only_members(self, members: list[CargoPackage], target: Path) -> bool:
        """Whether it has dependencies, and all of them come from outside the repository, which a change cannot edit."""
        result = await self._cargo(["metadata", "--format-version=1"], target)
        everything = tables(parse_json_table(_json_line(result.output)).get("packages"))
        fixed = [each for each in everything if each["source"]]
        is_vendored = any(Path(each["manifest_path"]).is_relative_to(self.tree.path) for each in fixed)
        return bool(fixed) and not is_vendored and len(everything) == len(fixed) + len(members)

    async def _fetch_approved(self, requirement: str) -> None:
        """With all of its features, since the change may ask for any. The project's manifest is left alone."""
        name, _, version = requirement.partition("@")
        found = await self._fetch_crate(name, version or "*", [])
        features = [feature for each in found if each["name"] == name for feature in each["features"]]
        await self._fetch_crate(name, version or "*", features)

    async def _fetch_crate(self, name: str, version: str, features: list[str]) -> list[Json]:
        """Gives the packages that it brings."""
        folder = self.home / "approved"
        await finish_in_thread(_write_package, folder, name, version, features)
        words = ["metadata", "--format-version=1", f"--manifest-path={folder}/Cargo.toml"]
        result = await self._download(words, f"Fetching the crate {name}", "Approve a crate that the registry has")
        return tables(parse_json_table(_json_line(result.output)).get("packages"))

    async def _cargo(
        self, words: Sequence[str], folder: Path, *, offline: bool = True, read: Sequence[Path] = ()
    ) -> ProcessResult:
        """It may write `folder` and the tree."""
        variables = self.toolchain.variables | {
            "CARGO_HOME": str(self.home),
            "CARGO_TARGET_DIR": str(folder),
            OFFLINE_VARIABLE: "true" if offline else "false",
            "CARGO_NET_RETRY": "1",
            "PATH": os.pathsep.join([*map(str, self.toolchain.path), allowlist.variables()["PATH"]]),
        }
        read = [self.home, *read, *self.toolchain.readable]
        argv = [str(self.toolchain.cargo), *words]
        return await self.installer.run(
            argv, folder, self.tree, config=Config(), read=read, env=variables, offline=offline
        )


def _write_package(folder: Path, name: str, version: str, features: list[str]) -> None:
    lines = [
        '[workspace]\n[package]\nname = "tdr-approved"\nversion = "0.0.0"\n[lib]\npath = "lib.rs"\n[dependencies]',
        f"{name} = {{ version = {json.dumps(version)}, features = {json.dumps(features)} }}",
    ]
    folder.mkdir(exist_ok=True)
    (folder / "Cargo.toml").write_text("\n".join(lines), "utf-8")
    (folder / "lib.rs").touch()


def _json_line(output: str) -> str:
    """An installer's output has Cargo's remarks too."""
    return next((line for line in output.split("\n") if line.startswith("{")), "")
