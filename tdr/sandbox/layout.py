"""Working out what one command gets: its files, its variables and its user."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.sandbox import allowlist, checkout
from tdr.sandbox.backends.backend import Capabilities, Mount, SandboxLayout
from tdr.sandbox.network.link import NetworkLink


@dataclass(frozen=True)
class Grant:
    """What the caller gives a command. The fields are the arguments of `Sandbox.run`."""

    program: Path
    tree: Path
    env: Mapping[str, str]
    read: Sequence[Path]
    write: Sequence[Path]
    binds: Mapping[Path, Path]
    readonly: bool
    has_network: bool


@dataclass(frozen=True)
class LayoutBuilder:
    """Adds to a grant what every command needs: the system's programs, a private HOME and a private /tmp."""

    grant: Grant
    scratch: Path
    link: NetworkLink
    capabilities: Capabilities
    checkout: Path | None  # the user's, of which only programs are shown

    @property
    def home(self) -> Path:
        return self.scratch / "home"

    @property
    def writable(self) -> list[Path]:
        paths = [*self.grant.write, self.home]
        if not self.grant.readonly:
            paths.append(self.grant.tree)
        return paths

    def build(self, argv: list[str]) -> SandboxLayout:
        """Also makes the private folders and files, in `scratch`."""
        for name in ("home", "tmp", "shm"):
            (self.scratch / name).mkdir()
        system = allowlist.readable(self.checkout)
        if self.link.shared:
            system += allowlist.RESOLVER
        links = self._root_links(system)
        return SandboxLayout(
            argv=argv,
            env=self._variables(),
            folder=str(self.grant.tree),
            mounts=self._mounts(system, links),
            links=links,
            user=_user(),
            shares_network=self.link.shared,
            scratch=self.scratch,
        )

    def _variables(self) -> dict[str, str]:
        variables = allowlist.variables() | self._certificates()
        variables |= {
            "HOME": str(self.home),
            "TMPDIR": "/tmp" if self.capabilities.mounts else str(self.scratch / "tmp"),
            "PWD": str(self.grant.tree),
            "USER": "tdr",
            "LOGNAME": "tdr",
        }
        variables |= self.link.with_variables(self.grant.env)
        variables["PATH"] = checkout.search_path(variables["PATH"], self.checkout, self.grant.tree)
        return variables

    def _certificates(self) -> dict[str, str]:
        return allowlist.certificates() if self.grant.has_network else {}

    def _readable(self) -> list[Path]:
        program, tree = self.grant.program, self.grant.tree
        paths = [*self.grant.read, tree]
        # A program where commands can write may be a link that one of them made, to anywhere.
        may_be_planted = any(program.is_relative_to(folder) for folder in (tree, *self.writable))
        if program.is_absolute() and not may_be_planted:
            paths += checkout.programs_only(allowlist.installation(program), self.checkout)
        paths += [Path(path) for path in self._certificates().values() if os.path.isabs(path)]
        return paths

    def _root_links(self, system: list[Path]) -> dict[str, str]:
        """Links such as /bin -> usr/bin, which a new root must have as links."""
        if not self.capabilities.mounts:
            return {}
        at_the_root = [path for path in system if len(path.parts) == 2]
        return {str(path): os.readlink(path) for path in at_the_root if path.is_symlink()}

    def _mounts(self, system: list[Path], links: Mapping[str, str]) -> list[Mount]:
        """Where two name one place, the later wins."""
        readable = allowlist.outermost(map(_absolute, system + self._readable()))
        writable = map(_absolute, self.writable)
        mounts = self._private_etc()
        mounts += [_mount(path, path, writable=False) for path in readable if str(path) not in links]
        mounts += [_mount(path, path, writable=True) for path in writable if path.exists()]
        mounts += self._temporary_folders()
        mounts += self._binds()
        by_place = {mount.inside: mount for mount in mounts}
        return sorted(by_place.values())

    def _private_etc(self) -> list[Mount]:
        user, group = _user()
        files = {
            "passwd": f"tdr:x:{user}:{group}::{self.home}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
            "group": f"tdr:x:{group}:\nnogroup:x:65534:\n",
            "hosts": f"127.0.0.1 localhost {os.uname().nodename}\n::1 ip6-localhost\n",
            **self.link.files,
        }
        for name, text in files.items():
            (self.scratch / name).write_text(text)
        return [_mount(Path("/etc", name), self.scratch / name, writable=False) for name in files]

    def _temporary_folders(self) -> list[Mount]:
        places = [Path("/tmp"), Path("/dev/shm")] if self.capabilities.mounts else [self.scratch / "tmp"]
        return [_mount(place, self.scratch / place.name, writable=True) for place in places]

    def _binds(self) -> list[Mount]:
        if not self.capabilities.mounts:
            return []
        mounts = []
        for inside, outside in self.grant.binds.items():
            writable = any(outside.is_relative_to(folder) for folder in self.writable)
            mounts.append(_mount(inside, outside, writable=writable))
        return mounts


def _mount(inside: Path, outside: Path, *, writable: bool) -> Mount:
    return Mount(str(inside), str(outside), writable)


def _user() -> tuple[int, int]:
    """Never root, as which PostgreSQL and Chromium refuse to run."""
    return os.getuid() or 1000, os.getgid() or 1000


def _absolute(path: Path) -> Path:
    if isinstance(path, Path) and path.is_absolute():
        return path
    return Path(os.path.abspath(path))
