"""What a backend is: something that turns the layout of a run into a command line that enforces it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from tdr.sandbox.process import ProcessResult
from tdr.text import one_line

# Runs a shell script with the backend that is being probed, in an empty folder. Raises EnvironmentFault.
RunScript = Callable[[str], Awaitable[ProcessResult]]


@dataclass(frozen=True)
class Capabilities:
    confined_files: bool = False  # a command reads and writes only what it was given
    private_network: bool = False  # it has a loopback of its own, and can be held to a list of hosts
    hidden_processes: bool = False  # it cannot see or signal the machine's other processes
    mounts: bool = False  # a path can be shown at another place, so /tmp and /dev/shm are private too


class Mount(NamedTuple):
    """A path that a command may use. A backend without the capability `mounts` ignores `outside`."""

    inside: str
    outside: str
    writable: bool


@dataclass(frozen=True)
class SandboxLayout:
    """All that one command gets."""

    argv: list[str]
    env: Mapping[str, str]
    folder: str  # where it starts
    mounts: Sequence[Mount]  # parents first
    links: Mapping[str, str]  # symbolic links at the root, such as /bin, with their targets
    user: tuple[int, int]  # the user and group ids that it should appear to have
    shares_network: bool  # it is in the machine's own network
    scratch: Path  # for the backend's own files; the command cannot reach it


@dataclass(frozen=True)
class SandboxProcess:
    """The process to start. It gets no variables, and must pass its standard streams on to the command."""

    argv: list[str]
    handles: list[int]  # open files that it inherits


class Backend(Protocol):
    @property
    def level(self) -> str:
        """The value of the setting "sandbox" that chooses it. Several backends may share one."""

    @property
    def description(self) -> str:
        """What it confines, as EVIDENCE says it."""

    @property
    def capabilities(self) -> Capabilities: ...

    async def probe(self, run: RunScript) -> str:
        """Try the real thing. Gives a sentence on why it does not work here, or "" if it does."""

    def prepare(self, layout: SandboxLayout) -> AbstractContextManager[SandboxProcess]:
        """The process that runs the command. It must end all that it started when the command or TDR ends.

        Variables stay off its command line, where other users could read them.
        """


async def probe_with_a_shell(level: str, run: RunScript) -> str:
    """The usual probe: a shell starts, and can write a file."""
    result = await run(": > probe")
    if result.ok:
        return ""
    return f"{level} cannot run a shell: {one_line(result.output)}."
