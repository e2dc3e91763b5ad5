"""Lending a subscription's login, whose refresh token works only once, to any number of runs.

Runs share a login that will outlast them. When one might have to renew it, they take turns, across processes, until
it has. `login_keeper` carries each renewal to the user's file and to the other runs.
"""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tdr import file_locks, redaction
from tdr.concurrency import finish_in_thread
from tdr.models.agents import login_keeper
from tdr.models.agents.login_keeper import lent_part, read, seconds_left

MARGIN_SECONDS = 600  # agents renew a login some minutes before it expires
_SAVING_SECONDS = 0.5  # for another run's renewal to reach the user's file
_NEWS = {
    "renewed": "The agent renewed the login in {file}.",
    "refused": "The agent put something other than a renewal in its copy of {file}. Your login was left as it was.",
    "unsaved": "The agent renewed its login, but {file} could not be written. Log in again with the agent.",
}


@dataclass
class Loan:
    original: Path
    lent: str
    alone: bool  # no other run of TDR's may renew the login meanwhile
    news: dict[str, str] = field(default_factory=dict)  # a sentence for each thing that happened, once the run is over

    async def was_outdated(self) -> bool:
        """Whether someone else renewed the login during the run, which made the lent one useless."""
        if not self.alone:
            await asyncio.sleep(_SAVING_SECONDS)
        if "renewed" in self.news:
            return False
        return await asyncio.to_thread(_lendable, self.original) not in ("", self.lent)


@asynccontextmanager
async def lend(original: Path, copy: Path, seconds: float, *, alone: bool = False) -> AsyncIterator[Loan]:
    """Keep the login at `copy` for a run of up to `seconds`. With `alone`, take a turn however fresh it is."""
    seconds += MARGIN_SECONDS
    original = await asyncio.to_thread(original.resolve)
    await asyncio.to_thread(copy.parent.mkdir, parents=True, exist_ok=True)
    with ExitStack() as stack:
        users_folder = _open(original.parent, stack)
        folder = _open(copy.parent, stack)
        has_turn = await _wait_for_turn(users_folder, original, seconds, alone)
        loan = Loan(original, await finish_in_thread(_copy_login, original, copy), has_turn)
        order = {"original": str(original), "folder": folder, "name": copy.name, "lent": loan.lent}
        keeper = _start_keeper(order | {"turn": users_folder if has_turn else None, "seconds": seconds})
        try:
            yield loan
        finally:
            await finish_in_thread(_end_loan, loan, keeper, folder, copy.name)


def _lendable(original: Path) -> str:
    return lent_part(read(str(original)))


def _end_loan(loan: Loan, keeper: "subprocess.Popen[str]", folder: int, name: str) -> None:
    """Let the keeper finish, and register any tokens that a renewal brought as secrets."""
    said, _ = keeper.communicate()
    loan.news = {word: _NEWS[word].format(file=loan.original) for word in said.split()}
    for text in (read(name, folder), _lendable(loan.original)):
        redaction.learn_text(text, "the agent's login")


def _copy_login(original: Path, copy: Path) -> str:
    """Returns the text that was lent."""
    text = _lendable(original)
    redaction.learn_text(text, "the agent's login")
    copy.unlink(missing_ok=True)  # the agent's `paths` may have put a link to the original there
    copy.touch(0o600)
    copy.write_text(text)
    return text


def _open(folder: Path, stack: ExitStack) -> int:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    stack.callback(os.close, handle)
    return handle


async def _wait_for_turn(folder: int, original: Path, seconds: float, alone: bool) -> bool:
    """False if the login is fresh enough to need none, as it may become while this waits.

    The lock is on the folder, so that it leaves no file there, and the keeper inherits it. `filelock` can do neither.
    """

    async def needs_turn() -> bool:
        return alone or seconds_left(await asyncio.to_thread(read, str(original))) <= seconds

    while await needs_turn():
        try:
            file_locks.lock(folder, wait=False)
        except BlockingIOError:
            await asyncio.sleep(0.1)
            continue
        except OSError:  # a file system without locks
            return False
        if await needs_turn():
            return True
        file_locks.release(folder)
    return False


def _start_keeper(order: dict[str, object]) -> "subprocess.Popen[str]":
    """In a session of its own, so that a signal to TDR's process group leaves it to finish."""
    keeper = subprocess.Popen(
        [sys.executable, "-IS", "-Xutf8", login_keeper.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[handle for handle in (order["folder"], order["turn"]) if isinstance(handle, int)],
        start_new_session=True,
        env={},
        text=True,
    )
    assert keeper.stdin
    print(json.dumps(order), file=keeper.stdin, flush=True)
    return keeper
