"""The machine's Rust toolchain: the one that the project asks rustup for, or else the user's usual one."""

import asyncio
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.tables import TextFiles, table_at
from tdr.sandbox import ProcessLimits, allowlist
from tdr.sandbox.scratch import async_scratch_folder
from tdr.text import one_line, shell_word

TOOLCHAIN_FILES = ("rust-toolchain", "rust-toolchain.toml")  # rustup reads the first that is there


@dataclass(frozen=True)
class RustToolchain:
    cargo: Path
    sysroot: Path
    version: str  # as rustc gives it, such as "1.85.0"
    build: str  # tells one nightly from another
    host: str  # such as "x86_64-unknown-linux-gnu"
    has_profiler: bool  # some distributions leave it out

    def is_at_least(self, minor: int) -> bool:
        return int(self.version.split(".")[1]) >= minor

    @property
    def path(self) -> list[Path]:
        """What PATH lacks, as a daemon's may."""
        return [] if shutil.which("cargo") else [self.cargo.parent]

    @property
    def readable(self) -> list[Path]:
        return [*allowlist.installation(self.cargo), self.sysroot / "lib"]

    @property
    def variables(self) -> dict[str, str]:
        """For every call of Cargo, so that all of them build alike, and print what TDR reads."""
        return {
            "RUSTUP_TOOLCHAIN": self.sysroot.name,  # or rustup would try to add the components that the project lists
            "RUSTUP_AUTO_INSTALL": "0",
            "RUSTC_WRAPPER": "",  # such as sccache, whose cache all trees would share
            "CARGO_INCREMENTAL": "0",
            "CARGO_PROFILE_DEV_DEBUG": "line-tables-only" if self.is_at_least(71) else "1",
            "CARGO_TERM_COLOR": "never",
            "CARGO_TERM_QUIET": "false",
            "CARGO_TERM_VERBOSE": "false",
        }


def cargo_home() -> Path:
    """The user's."""
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")


async def find_toolchain(installer: Installer) -> RustToolchain:
    """Raises EnvironmentFault with the cure."""
    found = shutil.which("cargo") or shutil.which("cargo", path=cargo_home() / "bin")
    if not found:
        raise EnvironmentFault("This is a Rust project, and cargo is not on PATH. Install Rust, as with rustup.")
    cargo = Path(found)
    channel = installer.users_variables.get("RUSTUP_TOOLCHAIN") or _channel(installer.manifests)
    env = {"RUSTUP_AUTO_INSTALL": "0", "PATH": f"{cargo.parent}{os.pathsep}{allowlist.variables()['PATH']}"}
    if channel:
        env["RUSTUP_TOOLCHAIN"] = channel
    argv = ["/bin/sh", "-c", "rustc --print sysroot && rustc -vV"]
    async with async_scratch_folder() as folder:
        read = allowlist.installation(cargo)
        result = await installer.sandbox.run(argv, folder, ProcessLimits(60), env=env, read=read, split=True)
    if not result.ok:
        cure = f"rustup toolchain install {shell_word(channel)}" if channel else "rustup default stable"
        raise EnvironmentFault(f"rustc does not run: {one_line(result.errors, 200)}. Try: {cure}")
    sysroot, build, *lines = result.output.splitlines()
    facts = dict(line.partition(": ")[::2] for line in lines)
    has_profiler = await asyncio.to_thread(_has_profiler, Path(sysroot, "lib/rustlib", facts["host"], "lib"))
    return RustToolchain(cargo, Path(sysroot), facts["release"], build, facts["host"], has_profiler)


def _has_profiler(libraries: Path) -> bool:
    return any(libraries.glob("libprofiler_builtins-*"))


def _channel(manifests: TextFiles) -> str:
    """The file is TOML, or only a name. A path in its place is not followed."""
    for name in TOOLCHAIN_FILES:
        if name in manifests.contents:
            settings = manifests.toml(name)
            channel = table_at(settings, "toolchain").get("channel", "") if settings else manifests.text(name)
            return "" if "/" in str(channel) else str(channel).strip()
    return ""
