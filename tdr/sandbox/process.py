"""Watching one process tree: its output, its time, its memory and what it writes."""

import asyncio
import os
import re
import signal
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import psutil

from tdr.errors import Killed
from tdr.sandbox.network import NO_NETWORK, Network, RefusedConnection
from tdr.sandbox.writes import Writes

Ended = Literal["timeout", "memory", "disk"] | None
_HEAD, _TAIL = 1 << 20, 3 << 20  # bytes kept of each stream
OUTPUT_MIB = (_HEAD + _TAIL) >> 20
_FILL_RATE = 4 << 30  # bytes a second, about the fastest that a process can take memory or disk space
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
    ended: Ended = None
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
        """A hint, good only for running it again: its words say that one of its own processes was killed."""
        failed = self.status != 0 and self.ended is None
        return failed and any(_CHILD_KILLED.search(text) for text in (self.output, self.errors))


class CommandKilled(Killed):
    def __init__(self, program: str, result: ProcessResult) -> None:
        super().__init__(f"{program} was killed in the sandbox")
        self.result = result


class NotStarted(Exception):
    """The command never ran: start-up stage number `stage` failed, or did not finish in time."""

    def __init__(self, stage: int, result: ProcessResult) -> None:
        self.stage, self.result = stage, result


class _Stream:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self.data, self.dropped = bytearray(), 0

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        if len(self.data) > _HEAD + 2 * _TAIL:
            self._trim()

    def _trim(self) -> None:
        self.dropped += max(0, len(self.data) - _HEAD - _TAIL)
        del self.data[_HEAD:-_TAIL]

    def text(self) -> str:
        self._trim()
        gap = f"\n[... {self.dropped} bytes left out ...]\n".encode() if self.dropped else b""
        return (self.data[:_HEAD] + gap + self.data[_HEAD:]).decode(errors="replace")


class _Watch(asyncio.SubprocessProtocol):
    """Each start-up stage ends with a NUL on standard output. They come before the command, which cannot forge one."""

    def __init__(self, seconds: Sequence[float]) -> None:
        self.seconds, self.stage, self.deadline = seconds, 0, time.monotonic() + seconds[0]
        self.processes: list[psutil.Process] = []  # as last seen
        self.streams = {1: _Stream(), 2: _Stream()}
        self.stands, self.exited, self.drained = (asyncio.get_running_loop().create_future() for _ in range(3))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        while fd == 1 and self.stage < len(self.seconds) - 1 and b"\0" in data:
            data = data.partition(b"\0")[2]
            self.stage += 1
            if self.stage == 1:
                self.stands.set_result(None)
            self.deadline = time.monotonic() + self.seconds[self.stage]
        self.streams[fd].add(data)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    async def until_limit(self, pid: int, memory: int, writes: Writes) -> Ended:
        """Wakes at once on exit. Looks at memory and the disk the more often, the less is left."""
        used = 0
        while True:
            left = min(memory - used, writes.left)
            pause = min(max(left / _FILL_RATE, 0.02), 0.5, self.deadline - time.monotonic(), *self.seconds)
            await asyncio.wait([self.exited], timeout=max(pause, 0))
            if self.exited.done():
                return "disk" if await writes.over_limit([]) else None
            if time.monotonic() >= self.deadline:
                return "timeout"
            self.processes = _descendants(pid) or self.processes
            if await writes.over_limit([process.pid for process in self.processes]):
                return "disk"
            used = _memory(self.processes, memory)
            if used > memory:
                return "memory"


async def supervise(
    argv: Sequence[str],
    limits: ProcessLimits,
    stages: Sequence[float],
    writes: Writes,
    *,
    stdin: int,
    keep: Sequence[int],
    split: bool,
    prepare: Callable[[int], Awaitable[None]] | None = None,
) -> ProcessResult:
    """Run with no variables, allowing `stages` seconds for each start-up stage. No process outlives this call.

    `prepare` is called after the first stage, with the innermost process.
    """
    began, watch = time.monotonic(), _Watch([*stages, limits.seconds])
    spawn = asyncio.get_running_loop().subprocess_exec(
        lambda: watch,
        *argv,
        stdin=stdin,
        stderr=asyncio.subprocess.PIPE if split else asyncio.subprocess.STDOUT,
        env={},
        pass_fds=keep,
        start_new_session=True,
    )
    starting = asyncio.ensure_future(spawn)
    try:
        transport, _ = await asyncio.shield(starting)  # cancelled, asyncio would kill the first process alone
        if prepare:
            await asyncio.wait([watch.stands, watch.exited], timeout=stages[0], return_when=asyncio.FIRST_COMPLETED)
            if watch.stands.done() and (inside := _descendants(transport.get_pid())):
                await prepare(inside[-1].pid)
        ended = await watch.until_limit(transport.get_pid(), limits.memory_mb << 20, writes)
    finally:
        transport, _ = await starting
        if not watch.exited.done():
            _kill(transport.get_pid())
        elif (transport.get_returncode() or 0) < 0:
            _kill_orphans(watch.processes)
        try:
            await asyncio.wait([watch.exited])
            await asyncio.wait([watch.drained], timeout=1)  # unconfined, a detached child may still hold the pipe
        finally:
            transport.close()
    code = transport.get_returncode() or 0
    output, errors = (stream.text() for stream in watch.streams.values())
    status, seconds = 128 - code if code < 0 else code, time.monotonic() - began
    result = ProcessResult(
        status, output, errors, seconds, ended, sandbox_killed=code < 0, clipped=watch.streams[1].dropped > 0
    )
    if not result.ok:
        writes.check_complaints(output + errors)
    if watch.stage < len(stages):
        raise NotStarted(watch.stage, result)
    return result


def _descendants(pid: int) -> list[psutil.Process]:
    """At every level the first process adopts orphans, so this is all that the command started."""
    living = []
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    living.append(process)
    return living


def _memory(processes: Sequence[psutil.Process], limit: int) -> int:
    """Bytes in use. Pages that forks share are counted once, which is slow, only if it decides the matter."""
    sizes = {}
    for process in processes:
        with suppress(psutil.Error):
            sizes[process] = process.memory_info().rss
    if sum(sizes.values()) > limit:
        for process, size in sizes.items():
            with suppress(psutil.Error):
                sizes[process] = getattr(process.memory_full_info(), "pss", size)
    return sum(sizes.values())


def _kill(pid: int) -> None:
    """The first process goes last, stopped meanwhile, so that it starts nothing and loses no orphan."""
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
        give_up = time.monotonic() + 2
        while (processes := _descendants(pid)) and time.monotonic() < give_up:
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()
        os.killpg(pid, signal.SIGKILL)  # with a child that it was still making when it was told to stop


def _kill_orphans(processes: Sequence[psutil.Process]) -> None:
    """Without namespaces, a first process that is killed leaves the others running."""
    for process in processes:
        with suppress(psutil.Error):
            for member in (*process.children(recursive=True), process):
                with suppress(psutil.Error):
                    member.kill()
