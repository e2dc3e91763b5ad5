"""Starting the sandbox's process and watching it: its output, its time, its memory and what it writes.

Processes are looked at and ended on the event loop, so that no limit has to wait for a free thread.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from subprocess import PIPE, STDOUT

import psutil

from tdr.activities import RunningCommand
from tdr.encoding import decode
from tdr.sandbox import process_tree
from tdr.sandbox.backends.backend import SandboxProcess
from tdr.sandbox.network.link import Attach
from tdr.sandbox.process import OUTPUT_MIB, LimitReached, NotStarted, ProcessLimits, ProcessResult
from tdr.sandbox.writes import WriteMeter

_HEAD = 1 << 20  # bytes kept from the start of each stream
_TAIL = (OUTPUT_MIB << 20) - _HEAD  # and from its end
_FILL_RATE = 4 << 30  # bytes a second, about the fastest that a process can take memory or disk space
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5  # seconds between two looks at the limits


@dataclass(frozen=True)
class PreparedRun:
    process: SandboxProcess
    stdin: int  # an open file
    limits: ProcessLimits
    stage_seconds: Sequence[float]  # allowed for each stage of start-up
    writes: WriteMeter
    attach_network: Attach | None  # called with the innermost process, once the sandbox stands


async def supervise(run: PreparedRun, *, split: bool) -> ProcessResult:
    """Raises NotStarted if start-up does not finish. No process outlives this call."""
    watcher = _Watcher(run)
    spawn = asyncio.get_running_loop().subprocess_exec(
        lambda: watcher,
        *run.process.argv,
        stdin=run.stdin,
        stderr=PIPE if split else STDOUT,
        env={},
        pass_fds=run.process.handles,
        start_new_session=True,
    )
    starting = asyncio.ensure_future(spawn)
    try:
        transport, _ = await asyncio.shield(starting)  # cancelled, asyncio would kill the first process alone
        await watcher.attach_network(transport.get_pid())
        with watcher.command:
            ended = await watcher.wait_for_exit_or_limit(transport.get_pid())
    finally:
        transport, _ = await starting
        await watcher.end_all(transport)
    result = watcher.result(transport.get_returncode() or 0, ended)
    if not result.ok:
        run.writes.check_complaints(result.output + result.errors)
    if watcher.is_starting:
        raise NotStarted(watcher.stage, result)
    return result


class _ClippedStream:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self._data = bytearray()
        self.dropped = 0

    def add(self, chunk: bytes) -> None:
        self._data += chunk
        if len(self._data) > _HEAD + 2 * _TAIL:
            self._trim()

    def text(self) -> str:
        self._trim()
        if not self.dropped:
            return decode(bytes(self._data))
        gap = f"\n[... {self.dropped} bytes left out ...]\n".encode()
        return decode(bytes(self._data[:_HEAD] + gap + self._data[_HEAD:]))

    def _trim(self) -> None:
        self.dropped += max(0, len(self._data) - _HEAD - _TAIL)
        del self._data[_HEAD:-_TAIL]


class _Watcher(asyncio.SubprocessProtocol):
    """Each start-up stage ends with a NUL on standard output. They come before the command, which cannot forge one."""

    def __init__(self, run: PreparedRun) -> None:
        self._run = run
        self._seconds = [*run.stage_seconds, run.limits.seconds]  # the command itself is the last stage
        self.stage = 0
        self._began = time.monotonic()
        self._deadline = self._began + self._seconds[0]
        self._processes: list[psutil.Process] = []  # as last seen
        self._output = _ClippedStream()
        self._errors = _ClippedStream()
        self.command = RunningCommand()
        loop = asyncio.get_running_loop()
        self._sandbox_stands = loop.create_future()
        self._exited = loop.create_future()
        self._drained = loop.create_future()

    @property
    def is_starting(self) -> bool:
        return self.stage < len(self._run.stage_seconds)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != 1:
            self._errors.add(data)
            return
        while self.is_starting and b"\0" in data:
            _, _, data = data.partition(b"\0")
            self._next_stage()
        self._output.add(data)
        self.command.printed(data)

    def process_exited(self) -> None:
        self._exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set_result(None)

    def _next_stage(self) -> None:
        if self.stage == 0:
            self._sandbox_stands.set_result(None)
        self.stage += 1
        self._deadline = time.monotonic() + self._seconds[self.stage]

    async def attach_network(self, pid: int) -> None:
        if not self._run.attach_network:
            return
        either = [self._sandbox_stands, self._exited]
        await asyncio.wait(either, timeout=self._seconds[0], return_when=asyncio.FIRST_COMPLETED)
        if not self._sandbox_stands.done():
            return
        inside = process_tree.descendants(pid)
        if inside:
            await self._run.attach_network(inside[-1].pid)

    async def wait_for_exit_or_limit(self, pid: int) -> LimitReached:
        """Processes are measured on the event loop: that needs no disk, and a limit should not queue for a thread."""
        writes = self._run.writes
        memory_limit = self._run.limits.memory_mb << 20
        used = 0
        while True:
            bytes_left = min(memory_limit - used, writes.left)
            await asyncio.wait([self._exited], timeout=self._pause(bytes_left))
            if self._exited.done():
                return "disk" if await writes.over_limit([]) else None
            if time.monotonic() >= self._deadline:
                return "timeout"
            self._processes = process_tree.descendants(pid) or self._processes
            if await writes.over_limit([process.pid for process in self._processes]):
                return "disk"
            used = process_tree.memory_used(self._processes, memory_limit)
            if used > memory_limit:
                return "memory"

    def _pause(self, bytes_left: int) -> float:
        """The less is left, the sooner the next look. It is never after a deadline, also of a stage still to come."""
        until_full = max(bytes_left / _FILL_RATE, _SHORTEST_PAUSE)
        until_deadline = max(self._deadline - time.monotonic(), 0)
        return min(until_full, until_deadline, _LONGEST_PAUSE, *self._seconds)

    async def end_all(self, transport: asyncio.SubprocessTransport) -> None:
        if not self._exited.done():
            process_tree.kill_tree(transport.get_pid())
        elif (transport.get_returncode() or 0) < 0:
            process_tree.kill_orphans(self._processes)
        try:
            await asyncio.wait([self._exited])
            await asyncio.wait([self._drained], timeout=1)  # unconfined, a detached child may still hold the pipe
        finally:
            transport.close()

    def result(self, code: int, ended: LimitReached) -> ProcessResult:
        """A negative `code` is the signal that ended the first process."""
        return ProcessResult(
            status=128 - code if code < 0 else code,
            output=self._output.text(),
            errors=self._errors.text(),
            seconds=time.monotonic() - self._began,
            ended=ended,
            sandbox_killed=code < 0,
            clipped=self._output.dropped > 0,
        )
