"""Keeping a user's login file and an agent's copy of it in step, for one run.

A refresh token works once, so a renewal in either file must reach the other at once. This is a program of its own, with
only the standard library, so that it also saves a renewal when TDR is killed. It ends when its standard input does.
"""

import base64
import copy
import fcntl
import json
import os
import re
import select
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Values = dict[tuple[str, ...], Any]  # a JSON object's values, by the keys that lead to each

POLL_SECONDS = 0.05
MAX_BYTES = 1 << 20
WITHHELD = ("mcpOAuth",)  # Claude Code keeps its logins to other services in the same file
_IDENTITY = re.compile(r"(?i)account|email|org|user|key|auth_?mode|url|host|issuer|client")
_TOKEN = re.compile(r"(?i)token$|^refresh$|^access$")
_DATE = re.compile(r"(?i)expir|last_?refresh")


def lent_part(text: str) -> str:
    login = parse(text)
    if login.keys().isdisjoint(WITHHELD):
        return text
    return json.dumps({name: value for name, value in login.items() if name not in WITHHELD})


def seconds_left(text: str) -> float:
    """Until the login must be renewed; 0 if that is unknown."""
    for path, value in _values(parse(lent_part(text))):
        name = path[-1].lower().replace("_", "")
        moment = None
        if name == "accesstoken":
            moment = _claims(value).get("exp")
        elif name == "expiresat":
            moment = value
        if isinstance(moment, int | float) and 0 < moment < 1e15:
            if moment > 1e11:  # in milliseconds
                moment /= 1000
            return max(0.0, moment - time.time())
    return 0.0


def renewal(lent: str, left: str) -> Values | None:
    """The values that a renewal changed; None if `left` is something other than the lent login, renewed."""
    before, after = dict(_values(parse(lent))), dict(_values(parse(left)))
    if not all(_may_become(path[-1], old, after.get(path)) for path, old in before.items()):
        return None
    sections = {path[:-1] for path in before}
    changes = {}
    for path, value in after.items():
        is_changed = path in before and value != before[path]
        is_new_date = path not in before and path[:-1] in sections and _DATE.search(path[-1])
        if is_changed or is_new_date:
            changes[path] = value
    return changes


def _may_become(name: str, old: Any, new: Any) -> bool:
    """A renewal leaves the account as it was, and gives each token a successor with the same owner."""
    if new != old and _IDENTITY.search(name):
        return False
    if old and _TOKEN.search(name):
        return bool(new) and type(new) is type(old) and _owner(new) == _owner(old)
    return True


def parse(text: str) -> dict[str, Any]:
    try:
        login = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return login if isinstance(login, dict) else {}


def read(path: str, folder: int | None = None) -> str:
    """Empty for all but a small, plain file. A link is not followed: the agent's could lead anywhere."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
            about = os.fstat(file.fileno())
            plain = stat.S_ISREG(about.st_mode) and about.st_size <= MAX_BYTES
            return file.read(MAX_BYTES).decode(errors="replace") if plain else ""
    except OSError:
        return ""


def _values(data: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in data.items():
        if isinstance(value, dict) and len(path) < 8:
            yield from _values(value, (*path, name))
        else:
            yield (*path, name), value


def _claims(token: Any) -> dict[str, Any]:
    """Those of a JSON Web Token; none for any other value."""
    try:
        return parse(base64.urlsafe_b64decode(str(token).split(".")[1] + "==").decode())
    except (IndexError, ValueError):
        return {}


def _owner(token: Any) -> Any:
    return _claims(token).get("sub")


class Keeper:
    def __init__(self, original: str, folder: int, name: str, lent: str) -> None:
        """The agent's copy is `name` in the open `folder`, and holds `lent`."""
        self.original = original
        self.folder = folder
        self.name = name
        self.agreed = self.seen = lent  # the login as both last had it; the copy as last read or written
        self.news: list[str] = []

    def sync(self) -> None:
        left, users = read(self.name, self.folder), read(self.original)
        if not parse(users):  # it is being written, or the user has logged out
            return
        if left != self.seen and parse(left):
            self._take_back(left, users)
            self.seen = left
        elif lent_part(users) != self.agreed:
            self._hand_on(lent_part(users))

    def _take_back(self, left: str, users: str) -> None:
        changes = renewal(self.agreed, left)
        if changes is None:
            self._tell("refused")
            return
        before, login = dict(_values(parse(self.agreed))), parse(users)
        current = dict(_values(login))
        tokens = [path for path in before if _TOKEN.search(path[-1])]
        if not changes or any(current.get(path) != before.get(path) for path in (*changes, *tokens)):
            return  # the user's own program was quicker, or they logged in afresh
        self._save(json.dumps(_with(login, changes)))
        self.agreed = json.dumps(_with(parse(self.agreed), changes))
        self._tell("renewed")

    def _save(self, text: str) -> None:
        handle, scratch = tempfile.mkstemp(dir=os.path.dirname(self.original), prefix=".tdr-")
        try:
            with open(handle, "w") as file:
                file.write(text)
                file.flush()
                os.fsync(handle)
            os.replace(scratch, self.original)
        except OSError:
            os.unlink(scratch)
            raise

    def _hand_on(self, text: str) -> None:
        scratch = f".{os.urandom(6).hex()}"
        with suppress(OSError):  # the agent has removed its folder
            with open(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self.folder), "w") as file:
                file.write(text)
            os.replace(scratch, self.name, src_dir_fd=self.folder, dst_dir_fd=self.folder)
        self.agreed = self.seen = text

    def _tell(self, what: str) -> None:
        if what not in self.news:
            self.news.append(what)


def _with(login: dict[str, Any], changes: Values) -> dict[str, Any]:
    changed = copy.deepcopy(login)
    for path, value in changes.items():
        section = changed
        for name in path[:-1]:
            section = section.setdefault(name, {})
        section[path[-1]] = value
    return changed


def main() -> None:
    """Reads one line of JSON, and at the end prints what happened: "renewed", "refused" or "unsaved"."""
    order = json.loads(sys.stdin.readline())
    keeper = Keeper(order["original"], order["folder"], order["name"], order["lent"])
    ended = unsaved = False
    while not ended:
        ended = bool(select.select([sys.stdin], [], [], POLL_SECONDS)[0])
        try:
            keeper.sync()
            unsaved = False
        except OSError:
            unsaved = True
        if order["turn"] is not None and "renewed" in keeper.news and seconds_left(keeper.agreed) > order["seconds"]:
            fcntl.flock(order["turn"], fcntl.LOCK_UN)  # no other run will need to renew it
    with suppress(BrokenPipeError):
        print(*keeper.news, "unsaved" if unsaved else "", flush=True)


if __name__ == "__main__":
    main()
