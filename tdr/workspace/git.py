"""Running git so that nobody's hooks, signing or prompts get in the way."""

import asyncio
import os
import re
import signal
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from subprocess import DEVNULL, PIPE

from tdr.encoding import decode, encode
from tdr.errors import EnvironmentFault, Killed
from tdr.redaction import redact
from tdr.sandbox import disk, kills
from tdr.sandbox.scratch import temporary_folder
from tdr.text import one_line

_OPTIONS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "safe.bareRepository=all",
)
_IDENTITY = {
    "GIT_AUTHOR_NAME": "TDR",
    "GIT_AUTHOR_EMAIL": "tdr@localhost",
    "GIT_COMMITTER_NAME": "TDR",
    "GIT_COMMITTER_EMAIL": "tdr@localhost",
}
_FIXED_DATE = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2025-01-01T00:00:00Z")
# Set inside a hook or a rebase, these would point git at another repository; the others change its formats.
_UNSET = """GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR GIT_NAMESPACE GIT_PREFIX
    GIT_EXTERNAL_DIFF GIT_DIFF_OPTS GIT_DEFAULT_* GIT_*_PATHSPECS""".split()  # noqa: SIM905
_OWN_OPTIONS = ("core.excludesFile=/dev/null", "core.attributesFile=/dev/null")  # read even with no configuration
# Half done, these leave files from which a second run would give another result.
_NOT_REPEATABLE = ("merge", "merge-recursive", "cherry-pick", "revert", "rebase", "commit", "apply")
_LOCK = re.compile(r"Unable to create '(.+\.lock)': File exists|could not lock config file (.+): File exists")
_HELPER_KILLED = re.compile(r"died of signal (9|15)\b")
_CLOCK_SLACK = 0.05  # seconds by which a file's time can lag behind the clock

# Called before each git command of an asyncio task and its children. It raises to keep that command from running.
precondition: ContextVar[Callable[[], None]] = ContextVar("precondition", default=lambda: None)


class GitError(EnvironmentFault):
    def __init__(self, message: str, said: str = "") -> None:
        super().__init__(message)
        self.said = said  # git's own words, for a caller with a better message around them


@dataclass(frozen=True)
class _GitRun:
    status: int
    output: bytes
    errors: str
    began: float
    finished: float

    @property
    def killed(self) -> bool:
        """Itself, or a helper or filter that it ran."""
        if self.status < 0 or self.status in (137, 143):
            return True
        return self.status != 0 and bool(_HELPER_KILLED.search(self.errors))


@dataclass(frozen=True)
class Git:
    """Git in one folder. With `own` the repository is TDR's, and the user's configuration is left out."""

    folder: Path
    own: bool = False

    @property
    def objects(self) -> Path:
        """The object folder of a bare repository, such as the mirror."""
        return self.folder.absolute() / "objects"

    async def raw(
        self, *args: str | Path, stdin: bytes | None = None, env: Mapping[str, str] = {}, ok: tuple[int, ...] = (0,)
    ) -> tuple[int, bytes]:
        """The exit status, which must be among `ok`, and standard output. A git that is killed is run again."""
        action = _action(args)
        run = await self._run(args, stdin, env)
        killed: list[_GitRun] = []
        for _ in range(kills.TRIES - 1):
            if not _is_worth_repeating(action, run, ok):
                break
            if run.killed:
                killed.append(run)
            run = await self._run(args, stdin, env)
            while self._remove_stale_lock(run, killed, env):
                run = await self._run(args, stdin, env)
        if run.killed or (killed and run.status not in ok):
            raise Killed(f"git {action} was killed in {self.folder}")
        self._check(action, run, ok)
        return run.status, run.output

    def _check(self, action: str, run: _GitRun, ok: tuple[int, ...]) -> None:
        if run.status and disk.COMPLAINT.search(run.errors):
            raise disk.full(self.folder, temporary_folder())
        if run.status not in ok:
            said = one_line(run.errors or decode(run.output), 600)
            raise GitError(f"git {action} failed in {self.folder}: {said}", said)

    @property
    def _is_a_mirror(self) -> bool:
        """With or without the user's configuration."""
        return self.own or self.folder.suffix == ".git"

    def _remove_stale_lock(self, refused: _GitRun, killed: Sequence[_GitRun], env: Mapping[str, str]) -> bool:
        """Remove the lock that git has just met, if it guards a file of TDR's and one of these runs made it."""
        named = _LOCK.search(refused.errors)
        if not named:
            return False
        lock = self.folder / f"{(named[1] or named[2]).removesuffix('.lock')}.lock"
        own_index = str(lock) == f"{env.get('GIT_INDEX_FILE')}.lock"
        if not (self._is_a_mirror or own_index or lock.match("refs/heads/tdr/*")):
            return False
        with suppress(OSError):
            made = lock.stat().st_mtime
            if any(run.began - _CLOCK_SLACK <= made <= run.finished for run in killed):
                lock.unlink()
                return True
        return False

    async def _run(self, args: Sequence[str | Path], stdin: bytes | None, env: Mapping[str, str]) -> _GitRun:
        await asyncio.to_thread(precondition.get())
        began = time.time()
        settings = _OPTIONS + _OWN_OPTIONS if self.own else _OPTIONS
        try:
            process = await asyncio.create_subprocess_exec(
                *("git", "-C", self.folder, *as_options(settings), *args),
                stdin=DEVNULL if stdin is None else PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=self._variables() | dict(env),
                process_group=0,  # Ctrl-C is TDR's to handle
            )
        except FileNotFoundError:
            raise GitError("git is not installed. Install it and run the command again.") from None
        try:
            output, errors = await process.communicate(stdin)
        except asyncio.CancelledError:
            # On SIGTERM git removes its lock files. A filter of its own may hang, or be stopped at a terminal's prompt.
            for number in (signal.SIGTERM, signal.SIGCONT):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, number)
            await process.wait()
            raise
        return _GitRun(process.returncode or 0, output, decode(errors), began, time.time())

    def _variables(self) -> dict[str, str]:
        variables = {name: value for name, value in os.environ.items() if not _is_unset(name)}
        variables |= _IDENTITY | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        if self.own:
            variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_LITERAL_PATHSPECS": "1"}
        if self._is_a_mirror:  # a damaged one must not turn into the repository around it
            variables["GIT_CEILING_DIRECTORIES"] = str(self.folder.parent)
        return variables

    async def __call__(self, *args: str | Path, stdin: bytes | None = None, env: Mapping[str, str] = {}) -> str:
        """Standard output without its last newline."""
        _, output = await self.raw(*args, stdin=stdin, env=env)
        return os.fsdecode(output).removesuffix("\n")

    async def path(self, name: str) -> Path:
        """Where the repository keeps one of its own files, such as `index`."""
        return Path(await self("rev-parse", "--path-format=absolute", "--git-path", name))

    async def shallow_ends(self) -> set[str]:
        """The commits at which a shallow repository's history stops."""
        file = await self.path("shallow")
        return set(file.read_text().split()) if file.exists() else set()

    async def resolve(self, revision: str) -> str | None:
        """The commit that a revision names, if there is one."""
        status, output = await self.raw(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", ok=(0, 1, 128)
        )
        return None if status else output.decode().strip()

    async def commit_tree(self, tree: str, parents: Sequence[str], message: str, *, dated: bool = True) -> str:
        """Without `dated`, the same arguments always give the same commit. The message is redacted."""
        options = [word for parent in parents for word in ("-p", parent)]
        text = encode(redact(message).replace("\0", ""))
        return await self("commit-tree", f"{tree}^{{tree}}", *options, stdin=text, env={} if dated else _FIXED_DATE)

    async def is_ancestor(self, older: str, newer: str) -> bool:
        status, _ = await self.raw("merge-base", "--is-ancestor", older, newer, ok=(0, 1))
        return status == 0

    async def merge_base(self, commit: str, others: Sequence[str]) -> str | None:
        """The newest ancestor of `commit` that is in the history of one of the others."""
        if not others:
            return None
        _, common = await self.raw("merge-base", commit, *others, ok=(0, 1))
        return common.decode().strip() or None

    async def empty_tree(self) -> str:
        return await self("mktree", stdin=b"")


def as_options(settings: Iterable[str]) -> list[str]:
    """Git's arguments for settings of the form "name=value"."""
    return [word for setting in settings for word in ("-c", setting)]


def _action(args: Sequence[str | Path]) -> str:
    """The git command, after any settings."""
    at = 0
    while args[at] == "-c":
        at += 2
    return str(args[at])


def _is_worth_repeating(action: str, run: _GitRun, ok: tuple[int, ...]) -> bool:
    if action in _NOT_REPEATABLE:
        return False
    # A fetch whose other end is killed says only that the connection broke.
    return run.killed or (action == "fetch" and run.status not in ok)


def _is_unset(variable: str) -> bool:
    return variable.startswith("GIT_") and any(fnmatchcase(variable, glob) for glob in _UNSET)
