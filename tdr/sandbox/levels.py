"""The sandbox: choosing a level, and laying out one run for it."""

import errno
import marshal
import os
import shlex
import shutil
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from tdr.errors import EnvironmentFault, InputError
from tdr.sandbox import checkout, disk, kills, reach
from tdr.sandbox.network import refusals
from tdr.sandbox.network.link import Link, open_link
from tdr.sandbox.process import CommandKilled, NotStarted, ProcessLimits, ProcessResult, supervise
from tdr.sandbox.scratch import scratch_folder
from tdr.sandbox.writes import Writes
from tdr.settings import Service
from tdr.text import clip, one_line, plain

_MAX_ARGUMENT = 128 * 1024 - 1
_START_SECONDS = 60
_HOLD = ".hold"  # a pipe in the run's home, on which it waits for its network
_probed: dict["Sandbox", str] = {}  # why each one that was tried does not work; "" if it does


@dataclass(frozen=True)
class Sandbox:
    level: Literal["bubblewrap", "landlock", "none"]
    full: bool  # in namespaces: writes, reads, network and processes are all confined, and `binds` apply
    withheld: Path | None = field(default=None, repr=False, compare=False)  # the user's checkout
    listener: refusals.Refusals | None = field(default=None, repr=False, compare=False)  # outside a task

    @staticmethod
    async def open(choice: str = "auto") -> "Sandbox":
        """The strongest one of that level that works here. `auto` never gives `none`."""
        if choice == "none":
            return Sandbox("none", False)
        known = (Sandbox("bubblewrap", True), Sandbox("landlock", True), Sandbox("landlock", False))
        if not (wanted := [sandbox for sandbox in known if choice in ("auto", sandbox.level)]):
            raise InputError(f'There is no sandbox {choice!r}. Choose "auto", "bubblewrap", "landlock" or "none".')
        for sandbox in wanted:
            if sandbox not in _probed:
                _probed[sandbox] = await kills.again(sandbox._probe)
            if not _probed[sandbox]:
                return sandbox
        raise EnvironmentFault(
            f"No sandbox works here. {' '.join({s.level: _probed[s] for s in wanted}.values())}\n"
            'On Linux, install bubblewrap. To run code unconfined, set "sandbox": "none" in config/tdr.json.'
        )

    def withholding(self, folder: Path | None) -> "Sandbox":
        """This sandbox, showing no more of a checkout than its programs, whatever is on PATH."""
        return replace(self, withheld=folder and folder.resolve())

    def logging_refusals(self, emit: Callable[..., None]) -> "Sandbox":
        """This sandbox, with an event for each connection that it refuses outside a task."""
        return replace(self, listener=refusals.logged_with(emit))

    @staticmethod
    def unprobed() -> "Sandbox":
        """The strongest sandbox, which may not work here. It is for a process that runs no commands."""
        return Sandbox("bubblewrap", True)

    @property
    def confines_files(self) -> bool:
        """Whether a command can read and write only what it was given."""
        return self.level != "none"

    @property
    def isolates(self) -> bool:
        """Whether files, network and other processes are all out of a command's reach."""
        return self.full

    @property
    def confines_network(self) -> bool:
        """Whether it can hold a command to a list of hosts. If not, any network is the machine's whole network."""
        return self.full

    @property
    def description(self) -> str:
        if self.full:
            name = "Landlock in namespaces" if self.level == "landlock" else self.level
            return f"{name}: writes, reads, network and processes confined"
        if self.level == "landlock":
            return (
                "Landlock without namespaces (partial): file contents confined; no network, not even loopback, "
                "but for installs, agents and network tasks, which have the machine's; "
                "other processes, file names and modes, and /dev/shm are not private"
            )
        return "none: commands ran unconfined, with time and memory limits and without TDR's variables"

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
    ) -> ProcessResult:
        """Run a command in `tree`, which with `write`, a private HOME and a private /tmp is all that it can change.

        `binds` shows paths (values) at other places (keys), writable if the source is; only a full sandbox can.
        Raises EnvironmentFault if the sandbox or a service does not start, and DiskFull if the run met a full disk.
        A command that is killed raises Killed while `kills.again` has a try left. All else is in the result.
        """
        words = [os.fspath(word) for word in argv]
        if any(map(_unpassable, (*words, *map("=".join, env.items())))):
            return _NOT_PASSED
        async with AsyncExitStack() as stack:
            scratch = stack.enter_context(scratch_folder())
            listener = refusals.listener(self.listener or refusals.ON_STANDARD_ERROR)
            link = await stack.enter_async_context(open_link(limits.network, listener, confined=self.confines_network))
            home, tree = scratch / "home", Path(os.path.abspath(tree))
            for name in ("home", "tmp", "shm", "root"):
                (scratch / name).mkdir()
            read, write, program = [*read, tree], [*write, home, *([] if readonly else [tree])], Path(words[0])
            planted = any(map(program.is_relative_to, (tree, *write)))  # a link there could lead anywhere
            if program.is_absolute() and not planted:
                read += checkout.programs_only(reach.installation(program), self.withheld)
            private = {"HOME": str(home), "TMPDIR": "/tmp" if self.full else str(scratch / "tmp"), "PWD": str(tree)}
            certificates = reach.certificates() if limits.network else {}
            read += [Path(path) for path in certificates.values() if os.path.isabs(path)]
            variables = reach.variables() | certificates | private | {"USER": "tdr", "LOGNAME": "tdr"}
            variables |= link.with_variables(env)
            variables["PATH"] = checkout.search_path(variables["PATH"], self.withheld, tree)
            plan = self._view(scratch, read, write, binds, link) | {
                "argv": ["/bin/sh", "-c", _script(services, home, held=bool(link.attach)), "sh", *words],
                "env": variables,
                "folder": str(tree),
            }
            command, keep = self._command(plan, scratch, stack)
            (home / ".stdin").write_bytes(stdin)
            source = stack.enter_context((home / ".stdin" if stdin else Path(os.devnull)).open("rb"))
            stages = [_START_SECONDS, *(service.seconds for service in services)]
            writes = Writes([scratch, *write], limits.disk_mb << 20)
            prepare = _holding_until(link.attach, home, stack) if link.attach else None
            try:
                result = await supervise(
                    command, limits, stages, writes, stdin=source.fileno(), keep=keep, split=split, prepare=prepare
                )
            except NotStarted as failure:
                if failure.result.killed:
                    raise CommandKilled(program.name, failure.result) from None
                raise self._fault(failure, services, home) from None
            except OSError as error:
                if error.errno == errno.E2BIG:
                    return _NOT_PASSED
                if error.errno in disk.FULL:
                    raise
                raise EnvironmentFault(f"The sandbox ({self.level}) did not start: {error}.") from None
        result = replace(result, refused=tuple(link.refused), unreachable=bool(link.unreachable))
        if _is_the_machines_doing(result):
            raise CommandKilled(program.name, result)
        return result

    async def _probe(self) -> str:
        if sys.platform != "linux" or (self.level == "bubblewrap" and not shutil.which("bwrap")):
            return f"{self.level} is not installed."
        with scratch_folder() as folder:
            try:
                result = await self.run(["/bin/sh", "-c", ": > probe"], folder, ProcessLimits())
            except EnvironmentFault as fault:
                return str(fault)
            return "" if result.ok else f"{self.level} cannot run a shell: {one_line(result.output)}."

    def _view(
        self, scratch: Path, read: list[Path], write: list[Path], binds: Mapping[Path, Path], link: Link
    ) -> dict[str, Any]:
        """The files that a run sees, and whose run it is."""
        user = (os.getuid() or 1000, os.getgid() or 1000)  # never root: PostgreSQL and Chromium refuse to be
        system = reach.readable(self.withheld) + (reach.RESOLVER if link.shared else [])
        links = {str(p): os.readlink(p) for p in system if self.full and len(p.parts) == 2 and p.is_symlink()}
        mounts = {p: (p, False) for p in reach.outermost(map(_absolute, system + read)) if str(p) not in links}
        mounts |= {path: (path, True) for path in map(_absolute, write) if path.exists()}
        own = {
            "passwd": f"tdr:x:{user[0]}:{user[1]}::{scratch}/home:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
            "group": f"tdr:x:{user[1]}:\nnogroup:x:65534:\n",
            "hosts": f"127.0.0.1 localhost {os.uname().nodename}\n::1 ip6-localhost\n",
        }
        for name, text in (own | dict(link.files)).items():
            (scratch / name).write_text(text)
            mounts.setdefault(Path("/etc", name), (scratch / name, False))
        for path in (Path("/tmp"), Path("/dev/shm")) if self.full else (scratch / "tmp",):
            mounts[path] = (scratch / path.name, True)
        if self.full:
            mounts |= {inside: (path, any(map(path.is_relative_to, write))) for inside, path in binds.items()}
        rows = sorted((str(inside), str(outside), writable) for inside, (outside, writable) in mounts.items())
        return {"mounts": rows, "links": links, "user": user, "network": link.shared}

    def _command(self, plan: dict[str, Any], scratch: Path, stack: AsyncExitStack) -> tuple[list[str], list[int]]:
        """The command that carries out a plan, and the handles that it needs. Variables stay off command lines."""
        file = stack.enter_context(open(scratch / "plan", "w+b"))  # noqa: SIM115
        handle = file.fileno()
        if self.level == "bubblewrap":
            file.write(b"".join(os.fsencode(word) + b"\0" for word in _bubblewrap_options(plan)))
            file.seek(0)
            return [shutil.which("bwrap") or "bwrap", "--args", str(handle), "--", *plan["argv"]], [handle]
        root = str(scratch / "root") if self.full else ""
        marshal.dump(plan | {"landlock": self.level == "landlock", "root": root}, file)
        file.seek(0)
        lifeline, ours = os.pipe()
        stack.callback(os.close, lifeline)
        stack.callback(os.close, ours)
        launcher = str(Path(__file__).with_name("launcher.py"))
        return [sys.executable, "-IS", "-Xutf8", launcher, str(handle), str(lifeline)], [handle, lifeline]

    def _fault(self, failure: NotStarted, services: Sequence[Service], home: Path) -> EnvironmentFault:
        result = failure.result
        if not failure.stage:
            cause = one_line(result.output + result.errors, 400) or result.ended or f"status {result.status}"
            return EnvironmentFault(f"The sandbox ({self.level}) did not start: {cause}.")
        service, output = services[failure.stage - 1], ""
        for log in (home / f".service-{failure.stage}.{kind}" for kind in ("log", "ready")):
            if log.is_file() and not log.is_symlink():
                with log.open("rb") as file:
                    file.seek(max(0, log.stat().st_size - 3000))
                    output += file.read().decode(errors="replace")
        what = {
            "timeout": f"was not ready after {service.seconds:g} s",
            "memory": "passed the memory limit",
            "disk": "passed the disk limit",
        }
        return EnvironmentFault(
            f"The service `{one_line(service.command, 200)}` {what.get(result.ended or '', 'failed to start')}:\n"
            f"{clip(plain(output).strip(), 4000) or '(no output)'}\n"
            'Mend "services" in config/tdr.json, then check it with: tdr doctor'
        )


_NOT_PASSED = ProcessResult(
    126,
    "The command did not run: an argument or variable holds a NUL character, or is too long (the limit is 128 KiB "
    "each, and about 2 MiB in all). Put the text in a file.",
)


def _is_the_machines_doing(result: ProcessResult) -> bool:
    """A command that is killed on every try is taken to do that itself. It cannot kill its sandbox."""
    if result.killed and result.sandbox_killed:
        return True
    return kills.will_repeat() and (result.killed or result.may_have_lost_a_child)


def _unpassable(word: str) -> bool:
    try:
        return "\0" in word or len(os.fsencode(word)) > _MAX_ARGUMENT
    except UnicodeError:
        return True


def _absolute(path: Path) -> Path:
    return path if isinstance(path, Path) and path.is_absolute() else Path(os.path.abspath(path))


def _holding_until(
    attach: Callable[[int], Awaitable[None]], home: Path, stack: AsyncExitStack
) -> Callable[[int], Awaitable[None]]:
    os.mkfifo(home / _HOLD)
    hold = os.open(home / _HOLD, os.O_RDWR)
    stack.callback(os.close, hold)

    async def attach_and_release(pid: int) -> None:
        await attach(pid)
        os.write(hold, b"\n")

    return attach_and_release


def _script(services: Sequence[Service], home: Path, *, held: bool) -> str:
    """Report that the sandbox stands, start each service and report it ready, then become the command."""
    lines = [r"printf '\0'"]
    if held:
        hold = shlex.quote(str(home / _HOLD))  # with a writer of its own it opens at once, also if TDR has gone
        lines.append(f"(exec 8<>{hold} <{hold}; exec 8<&-; read -r _) || exit 1")
    for number, service in enumerate(services, 1):
        stem = shlex.quote(f"{home}/.service-{number}")
        start, ready = (f"/bin/sh -c {shlex.quote(text)}" for text in (service.command, service.ready or "sleep 0.2"))
        lines += [
            f"( ({start} || : >{stem}.failed) >{stem}.log 2>&1 </dev/null & )",  # no child of the command's
            f"until {ready} >{stem}.ready 2>&1 </dev/null || [ -e {stem}.failed ]; do sleep 0.05; done",
            rf"[ -e {stem}.failed ] && exit 1; printf '\0'",
        ]
    return "\n".join([*lines, 'exec "$@"'])


def _bubblewrap_options(plan: dict[str, Any]) -> list[str]:
    options = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]
    options += ["--uid", str(plan["user"][0]), "--gid", str(plan["user"][1]), "--proc", "/proc", "--dev", "/dev"]
    options += ["--share-net"] if plan["network"] else []
    for inside, outside, writable in plan["mounts"]:
        # Left to itself, bubblewrap would make the parent private, which `sweep` takes for a killed run's folder.
        options += ["--dir", os.path.dirname(inside), "--bind" if writable else "--ro-bind", outside, inside]
    for link, target in plan["links"].items():
        options += ["--symlink", target, link]
    for name, value in plan["env"].items():
        options += ["--setenv", name, value]
    return [*options, "--remount-ro", "/", "--remount-ro", "/dev", "--remount-ro", "/proc", "--chdir", plan["folder"]]
