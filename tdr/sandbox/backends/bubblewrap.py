"""Confinement by the program `bwrap`."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tdr.sandbox.backends.backend import Capabilities, RunScript, SandboxLayout, SandboxProcess, probe_with_a_shell


class Bubblewrap:
    level = "bubblewrap"
    description = "bubblewrap: writes, reads, network and processes confined"
    capabilities = Capabilities(confined_files=True, private_network=True, hidden_processes=True, mounts=True)

    async def probe(self, run: RunScript) -> str:
        if sys.platform != "linux" or not shutil.which("bwrap"):
            return "bubblewrap is not installed."
        return await probe_with_a_shell(self.level, run)

    @contextmanager
    def prepare(self, layout: SandboxLayout) -> Iterator[SandboxProcess]:
        options_file = layout.scratch / "options"
        options_file.write_bytes(b"".join(os.fsencode(word) + b"\0" for word in _options(layout)))
        program = shutil.which("bwrap") or "bwrap"
        with options_file.open("rb") as options:
            handle = options.fileno()
            yield SandboxProcess([program, "--args", str(handle), "--", *layout.argv], [handle])


def _options(layout: SandboxLayout) -> list[str]:
    user, group = layout.user
    options = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]
    options += ["--uid", str(user), "--gid", str(group)]
    options += ["--proc", "/proc", "--dev", "/dev"]
    if layout.shares_network:
        options.append("--share-net")
    for mount in layout.mounts:
        # Left to itself, bubblewrap would make the parent private, which `sweep` takes for a killed run's folder.
        options += ["--dir", os.path.dirname(mount.inside)]
        options += ["--bind" if mount.writable else "--ro-bind", mount.outside, mount.inside]
    for link, target in layout.links.items():
        options += ["--symlink", target, link]
    for name, value in layout.env.items():
        options += ["--setenv", name, value]
    for folder in ("/", "/dev", "/proc"):
        options += ["--remount-ro", folder]
    return [*options, "--chdir", layout.folder]
