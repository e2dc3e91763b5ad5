"""Choosing a backend that works here, and running one command with it."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.concurrency import entered_in_thread
from tdr.errors import EnvironmentFault
from tdr.sandbox import disk, kills
from tdr.sandbox.backends.backend import Backend
from tdr.sandbox.backends.registry import BACKENDS, backends_for
from tdr.sandbox.layout import Grant, LayoutBuilder
from tdr.sandbox.network import Network, refusals
from tdr.sandbox.network.link import NetworkLink
from tdr.sandbox.process import CommandKilled, NotStarted, ProcessLimits, ProcessResult
from tdr.sandbox.scratch import async_scratch_folder, temporary_folder
from tdr.sandbox.startup import Startup, sandbox_fault
from tdr.sandbox.supervisor import PreparedRun, supervise
from tdr.sandbox.writes import WriteMeter
from tdr.settings import Service

_MAX_ARGUMENT_BYTES = 128 * 1024 - 1
_ARGUMENTS_REFUSED = ProcessResult(
    126,
    "The command did not run: an argument or variable holds a NUL character, or is too long (the limit is 128 KiB "
    "each, and about 2 MiB in all). Put the text in a file.",
)
_probed: dict[Backend, str] = {}  # why each one that was tried does not work; "" if it does


@dataclass(frozen=True)
class Sandbox:
    backend: Backend
    checkout: Path | None = None  # the user's, which commands must not read
    refusal_log: refusals.RefusalLog = refusals.ON_STANDARD_ERROR  # for runs outside a task

    @staticmethod
    async def open(choice: str = "auto") -> "Sandbox":
        """The strongest one of that level that works here. "auto" never gives one that leaves files unconfined."""
        reasons = {}
        for backend in backends_for(choice):
            sandbox = Sandbox(backend)
            if backend not in _probed:
                _probed[backend] = await kills.retry_if_killed(sandbox.probe)
            if not _probed[backend]:
                return sandbox
            reasons[backend.level] = _probed[backend]
        raise EnvironmentFault(
            f"No sandbox works here. {' '.join(reasons.values())}\n"
            'On Linux, install bubblewrap. To run code unconfined, set "sandbox": "none" in config/tdr.json.'
        )

    @staticmethod
    def unprobed() -> "Sandbox":
        """The strongest sandbox, which may not work here. It is for a process that runs no commands."""
        return Sandbox(BACKENDS[0])

    def hiding(self, checkout: Path | None) -> "Sandbox":
        """This sandbox, showing no more of a checkout than its programs, whatever is on PATH."""
        return replace(self, checkout=checkout and checkout.resolve())

    def logging_refusals(self, emit: Callable[..., None]) -> "Sandbox":
        """This sandbox, with an event for each connection that it refuses outside a task."""
        return replace(self, refusal_log=refusals.logged_with(emit))

    @property
    def level(self) -> str:
        """Its name in the settings. To decide anything, ask one of the questions below."""
        return self.backend.level

    @property
    def description(self) -> str:
        return self.backend.description

    @property
    def confines_files(self) -> bool:
        """Whether a command can read and write only what it was given."""
        return self.backend.capabilities.confined_files

    @property
    def confines_network(self) -> bool:
        """Whether it can hold a command to a list of hosts. If not, any network is the machine's whole network."""
        return self.backend.capabilities.private_network

    @property
    def isolates(self) -> bool:
        """Whether files, network and other processes are all out of a command's reach."""
        can = self.backend.capabilities
        return can.confined_files and can.private_network and can.hidden_processes

    async def probe(self) -> str:
        """Why it does not work on this machine, or "" if it does."""

        async def run_script(script: str) -> ProcessResult:
            async with async_scratch_folder() as folder:
                return await self.run(["/bin/sh", "-c", script], folder, ProcessLimits())

        disk.require_room(temporary_folder())  # a full disk is no fault of the backend's, to be remembered
        try:
            return await self.backend.probe(run_script)
        except EnvironmentFault as fault:
            return str(fault)

    async def run(
        self,
        argv: Sequence[str | Path],
        tree: Path,
        limits: ProcessLimits,
        *,
        env: Mapping[str, str] = {},
        read: Iterable[Path] = (),
        write: Iterable[Path] = (),
        binds: Mapping[Path, Path] = {},
        stdin: bytes = b"",
        services: Sequence[Service] = (),
        split: bool = False,
        readonly: bool = False,
        folder: Path | None = None,
    ) -> ProcessResult:
        """Run a command in `tree`, which with `write`, a private HOME and a private /tmp is all that it can change.

        `binds` shows paths (values) at other places (keys), writable if the source is, where the backend can mount.
        `split` keeps standard error apart from the output. The command starts in `folder`, if that is given.

        Raises EnvironmentFault if the sandbox or a service does not start, and DiskFull if the run met a full disk.
        A command that is killed raises Killed while `kills.retry_if_killed` has a try left. All else is in the result.
        """
        command = [os.fspath(word) for word in argv]
        if not _can_be_passed(command, env):
            return _ARGUMENTS_REFUSED
        program = Path(command[0])
        grant = Grant(program, _absolute(tree), env, list(read), list(write), binds, readonly, bool(limits.network))
        async with async_scratch_folder() as scratch, self._connect(limits.network) as link:
            builder = LayoutBuilder(grant, scratch, link, self.backend.capabilities, self.checkout)
            startup = Startup(builder.home, services, link.attach, None if folder == tree else folder)
            async with entered_in_thread(self._prepare(command, builder, startup, stdin, limits)) as prepared:
                result = await self._supervise(prepared, startup, program, split)
        result = replace(result, refused=tuple(link.refused), unreachable=bool(link.unreachable))
        if _was_killed_from_outside(result):
            raise CommandKilled(program.name, result)
        return result

    def _connect(self, network: Network) -> AbstractAsyncContextManager[NetworkLink]:
        """An empty list that a setting could add to gets a proxy too, so that the user hears what it refused."""
        if not network and not (self.confines_network and network.setting):
            return nullcontext(NetworkLink())
        from tdr.sandbox.network.serving import (
            connect_network,  # slow to import, and most commands of TDR never need it
        )

        private = self.confines_network and not network.is_shared
        return connect_network(network, refusals.current_log(self.refusal_log), private=private)

    @contextmanager
    def _prepare(
        self, command: list[str], builder: LayoutBuilder, startup: Startup, stdin: bytes, limits: ProcessLimits
    ) -> Iterator[PreparedRun]:
        """All the file work that comes before a run."""
        layout = builder.build(startup.then(command))
        source = Path(os.devnull)
        if stdin:
            source = builder.home / ".stdin"
            source.write_bytes(stdin)
        with ExitStack() as stack:
            yield PreparedRun(
                process=stack.enter_context(self.backend.prepare(layout)),
                stdin=stack.enter_context(source.open("rb")).fileno(),
                limits=limits,
                stage_seconds=startup.stage_seconds,
                writes=WriteMeter(builder.scratch, builder.writable, limits.disk_mb << 20),
                attach_network=startup.hold_for_network(stack),
            )

    async def _supervise(self, prepared: PreparedRun, startup: Startup, program: Path, split: bool) -> ProcessResult:
        try:
            return await supervise(prepared, split=split)
        except NotStarted as failure:
            if failure.result.killed:
                raise CommandKilled(program.name, failure.result) from None
            raise startup.fault(failure, self.level) from None
        except OSError as error:
            if error.errno == errno.E2BIG:
                return _ARGUMENTS_REFUSED
            if error.errno in disk.FULL:
                raise
            raise sandbox_fault(self.level, error) from None


def _absolute(tree: Path) -> Path:
    return Path(os.path.abspath(tree))


def _can_be_passed(command: list[str], env: Mapping[str, str]) -> bool:
    """Whether the kernel takes each of these as an argument or a variable."""
    texts = command + [f"{name}={value}" for name, value in env.items()]
    try:
        return all("\0" not in text and len(os.fsencode(text)) <= _MAX_ARGUMENT_BYTES for text in texts)
    except UnicodeError:
        return False


def _was_killed_from_outside(result: ProcessResult) -> bool:
    """A command that is killed on every try is taken to do that itself. It cannot kill its sandbox."""
    if result.killed and result.sandbox_killed:
        return True
    return kills.will_repeat() and (result.killed or result.may_have_lost_a_child)
