"""The limits of one command, and how it ended."""

import re
import signal
from dataclasses import dataclass
from typing import Literal

from tdr.errors import Killed
from tdr.sandbox.network import NO_NETWORK, Network, RefusedConnection

LimitReached = Literal["timeout", "memory", "disk"] | None
OUTPUT_MIB = 4  # kept of each stream: its start and its end
_KILL_STATUSES = (128 + signal.SIGKILL, 128 + signal.SIGTERM)  # the kernel sends the one, earlyoom the other
# How shells, make and test runners report a child of theirs that was killed.
_CHILD_KILLED = re.compile(r"(?<!signal\.)SIGKILL|signal: killed|Killed$|Error 137|Worker exited unexpectedly", re.M)


@dataclass(frozen=True)
class ProcessLimits:
    seconds: float = 600
    memory_mb: int = 4096
    network: Network = NO_NETWORK
    disk_mb: int = 10240


@dataclass(frozen=True)
class ProcessResult:
    """`output` holds standard error too, unless the run was split. A signal gives status 128 + its number."""

    status: int
    output: str
    errors: str = ""
    seconds: float = 0
    ended: LimitReached = None
    sandbox_killed: bool = False  # the signal met the process that confines the command
    clipped: bool = False  # the middle of `output` is left out
    refused: tuple[RefusedConnection, ...] = ()  # each place that it tried to reach and might not, once
    unreachable: bool = False  # a host that it might reach did not answer, or has no address

    @property
    def ok(self) -> bool:
        return self.status == 0 and self.ended is None

    @property
    def killed(self) -> bool:
        """Whether a signal that TDR did not send ended it. The command may have sent that itself."""
        return self.ended is None and (self.sandbox_killed or self.status in _KILL_STATUSES)

    @property
    def may_have_lost_a_child(self) -> bool:
        """Whether its output says that one of its processes was killed. That is only a reason to run it again."""
        failed = self.status != 0 and self.ended is None
        return failed and any(_CHILD_KILLED.search(text) for text in (self.output, self.errors))


class CommandKilled(Killed):
    def __init__(self, program: str, result: ProcessResult) -> None:
        super().__init__(f"{program} was killed in the sandbox")
        self.result = result


class NotStarted(Exception):
    """The command never ran: start-up stage number `stage` failed, or did not finish in time."""

    def __init__(self, stage: int, result: ProcessResult) -> None:
        self.stage = stage
        self.result = result
