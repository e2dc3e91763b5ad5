"""Running git so that nobody's hooks, signing or prompts get in the way."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from tdr.errors import EnvironmentFault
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
_WITHHELD = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|NAMESPACE|PREFIX"
    r"|EXTERNAL_DIFF|DIFF_OPTS|DEFAULT_\w+|\w+_PATHSPECS)"
)
_OWN_OPTIONS = ("core.excludesFile=/dev/null", "core.attributesFile=/dev/null")  # read even with no configuration


class GitError(EnvironmentFault):
    pass


@dataclass(frozen=True)
class Git:
    """Git in one folder. With `own` the repository is TDR's, and the user's configuration is left out."""

    folder: Path
    own: bool = False

    async def raw(
        self, *args: str | Path, stdin: bytes | None = None, env: Mapping[str, str] = {}, ok: tuple[int, ...] = (0,)
    ) -> tuple[int, bytes]:
        """The exit status, which must be among `ok`, and standard output."""
        variables = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
        variables |= _IDENTITY | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        if self.own:
            variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_LITERAL_PATHSPECS": "1"}
        if self.own or self.folder.suffix == ".git":  # a damaged mirror must not turn into the repository around it
            variables["GIT_CEILING_DIRECTORIES"] = str(self.folder.parent)
        options = [word for option in _OPTIONS + _OWN_OPTIONS * self.own for word in ("-c", option)]
        try:
            process = await asyncio.create_subprocess_exec(
                *("git", "-C", self.folder, *options, *args),
                stdin=DEVNULL if stdin is None else PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=variables | dict(env),
                process_group=0,  # Ctrl-C is TDR's to handle
            )
        except FileNotFoundError:
            raise GitError("git is not installed. Install it and run the command again.") from None
        try:
            output, errors = await process.communicate(stdin)
        except asyncio.CancelledError:
            if process.returncode is None:
                process.terminate()  # git removes its lock files on this signal
                await process.wait()
            raise
        if process.returncode not in ok:
            cause = one_line((errors or output).decode(errors="replace"), 600)
            action = next(word for word in args[::2] if word != "-c")
            raise GitError(f"git {action} failed in {self.folder}: {cause}")
        return process.returncode or 0, output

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
        """Without `dated`, the same arguments always give the same commit."""
        options = [word for parent in parents for word in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace")
        return await self("commit-tree", f"{tree}^{{tree}}", *options, stdin=text, env={} if dated else _FIXED_DATE)

    async def is_ancestor(self, older: str, newer: str) -> bool:
        status, _ = await self.raw("merge-base", "--is-ancestor", older, newer, ok=(0, 1))
        return status == 0
