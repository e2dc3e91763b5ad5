"""The first process of a run without bubblewrap: `python -IS launcher.py PLAN_FD LIFELINE_FD`.

It confines a child with Landlock, inside namespaces if the plan says so, and ends all that the child started once the
child exits or TDR dies. It runs before every command, so it imports little, and only from the standard library.
"""

import ctypes
import fcntl
import marshal
import os
import signal
import struct
import sys
from contextlib import suppress

_libc = ctypes.CDLL(None, use_errno=True)
_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_PIDS, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446
_PARENT_DEATH_SIGNAL, _SECCOMP, _SUBREAPER, _NO_NEW_PRIVILEGES = 1, 22, 36, 38
_RECURSIVE_BIND, _AT_FDCWD, _AT_RECURSIVE = 0x5000, -100, 0x8000
_READ, _FILE_RIGHTS = 0b1101, 0b11100000000000111  # execute, read and list; the rights that apply to a file
_SOCKET_CALL = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198), "riscv64": (0xC00000F3, 198)}
_DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty")]


class _Plan:
    argv: list[str]
    env: dict[str, str]
    folder: str
    mounts: list[tuple[str, str, bool]]  # inside, outside, writable; parents first
    links: dict[str, str]
    network: bool
    landlock: bool
    root: str  # an empty folder to build the namespaces' root on; "" for no namespaces
    user: tuple[int, int]


def _call(function: str, *args: int | bytes | None) -> int:
    """Call a function of the C library. Raises OSError if it fails."""
    c_args = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = getattr(_libc, function)(*c_args)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}{args[:2]}: {os.strerror(number)}")
    return result


def _enter_namespaces(plan: _Plan) -> None:
    user, group = plan.user
    maps = {"uid_map": f"{user} {os.getuid()} 1", "gid_map": f"{group} {os.getgid()} 1"}
    namespaces = _NEW_USER | _NEW_MOUNTS | _NEW_PIDS | _NEW_IPC
    if not plan.network:
        namespaces |= _NEW_NETWORK
    _call("unshare", namespaces)
    for name, text in ({"setgroups": "deny"} | maps).items():
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())
    if not plan.network:
        handle = _call("socket", 2, 2, 0)
        fcntl.ioctl(handle, 0x8914, struct.pack("16sH22x", b"lo", 1))  # bring the loopback up
        os.close(handle)


def _bind(outside: str, target: bytes, writable: bool) -> None:
    if not os.path.exists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.isdir(outside):
            os.mkdir(target)
        else:
            os.close(os.open(target, os.O_CREAT))
    _call("mount", os.fsencode(outside), target, None, _RECURSIVE_BIND, None)
    if not writable:
        read_only = struct.pack("4Q", 1, 0, 0, 0)
        _call("syscall", _MOUNT_SETATTR, _AT_FDCWD, target, _AT_RECURSIVE, read_only, len(read_only))


def _build_root(plan: _Plan) -> None:
    root = os.fsencode(plan.root)
    mask = os.umask(0o022)
    _call("mount", b"tmpfs", root, b"tmpfs", 0, None)
    devices = [(device, device, True) for device in _DEVICES]
    for inside, outside, writable in devices + plan.mounts:
        _bind(outside, root + os.fsencode(inside), writable)
    for kind, inside, options in ((b"proc", "/proc", None), (b"devpts", "/dev/pts", b"newinstance,ptmxmode=0666")):
        os.mkdir(plan.root + inside)
        _call("mount", kind, root + inside.encode(), kind, 0xA, options)  # no setuid, no programs
    streams = {f"/dev/std{name}": f"fd/{n}" for n, name in enumerate(("in", "out", "err"))}
    for link, to in (plan.links | streams | {"/dev/fd": "/proc/self/fd", "/dev/ptmx": "pts/ptmx"}).items():
        os.symlink(to, plan.root + link)
    os.umask(mask)
    os.chroot(root)


def _restrict(plan: _Plan) -> None:
    version = _call("syscall", _CREATE_RULESET, None, 0, 1)
    known_rights = 13 + sum(version >= since for since in (2, 3, 5, 9))  # each of these versions added one
    rights = (1 << known_rights) - 1
    scopes = 0b11 if version >= 6 else 0  # signals and abstract sockets
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("3Q", rights, 0, scopes), 24, 0)
    rules = [(inside, writable) for inside, _, writable in plan.mounts] + [(device, True) for device in _DEVICES]
    rules += [("/", False), ("/dev/pts", True)] if plan.root else [("/proc", False), ("/dev/shm", True)]
    for path, writable in rules:
        with suppress(FileNotFoundError):
            handle = os.open(path, os.O_PATH)
            allowed = rights if writable else _READ
            if not os.path.isdir(path):
                allowed &= _FILE_RIGHTS
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, handle), 0)
            os.close(handle)
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    if not plan.root and not plan.network:
        _refuse_sockets(allow_local=version >= 9)  # only then does Landlock guard a socket's path


def _refuse_sockets(allow_local: bool) -> None:
    """Landlock's own rules know ports but not addresses, so a seccomp filter refuses the sockets themselves."""
    architecture, socket = _SOCKET_CALL[os.uname().machine]
    load, equal, at_least, answer = 0x20, 0x15, 0x35, 0x06
    steps = [
        (load, 0, 0, 4),
        (equal, 0, 7, architecture),
        (load, 0, 0, 0),
        (at_least, 5, 0, 0x40000000),  # the x32 numbering
        (equal, 4, 0, 425),  # io_uring, which can open sockets
        (equal, 0, 2, socket),
        (load, 0, 0, 16),
        (equal, 0, 1, 1 if allow_local else 0),  # AF_UNIX
        (answer, 0, 0, 0x7FFF0000),  # allow
        (answer, 0, 0, 0x5000D),  # EACCES
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call("prctl", _SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)


def _start(plan: _Plan) -> None:
    os.setsid()
    if sys.platform == "linux":
        _call("prctl", _PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
    if plan.root:
        _build_root(plan)
        command = os.fork()
        if command:
            os._exit(_wait(command))  # this is process 1: its end is the end of all
    os.chdir(plan.folder)
    if plan.landlock:
        _restrict(plan)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execve(plan.argv[0], plan.argv, plan.env)


def _wait(child: int) -> int:
    """The child's exit status. Orphans that end meanwhile are reaped too."""
    ended, status = os.wait()
    while ended != child:
        ended, status = os.wait()
    code = os.waitstatus_to_exitcode(status)
    return 128 - code if code < 0 else code


def _finish(child: int, status: int) -> None:
    """Kill the child's group, then the orphans that this process adopts, until it has no child left."""
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    with suppress(OSError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                _kill_children()
    os._exit(status)


def _kill_children() -> None:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            _state, parent, *_ = file.read().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                os.kill(int(pid), signal.SIGKILL)


def main(plan_handle: int, lifeline: int) -> None:
    plan = _Plan()
    with open(plan_handle, "rb") as file:
        vars(plan).update(marshal.load(file))
    if sys.platform == "linux":
        _call("prctl", _SUBREAPER, 1, 0, 0, 0)
    if plan.root:
        _enter_namespaces(plan)
    child = os.fork()
    if not child:
        os.close(lifeline)
        _start(plan)
    signal.signal(signal.SIGIO, lambda *_: _finish(child, 137))  # sent when TDR's end of the pipe closes
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        os.read(lifeline, 1)  # returns only if it has closed already
        _finish(child, 137)
    _finish(child, _wait(child))


if __name__ == "__main__":
    try:
        main(*map(int, sys.argv[1:]))
    except OSError as error:
        sys.exit(str(error))
