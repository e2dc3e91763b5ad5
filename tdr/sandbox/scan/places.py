"""What lies at a path outside the tree. Paths here are normalised, and may start with `~`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from tdr.sandbox.scan.marks import has_words

_HARMLESS_DEVICES = "null zero full random urandom std?* tty fd/* pts/* shm/* tcp/* udp/*".split()  # noqa: SIM905
_SYSTEM_FOLDERS = "etc bin sbin usr lib* boot proc sys root home Users opt srv var".split()  # noqa: SIM905
_DISPOSABLE = ("*/.cache/*", "*/Caches/*", "/proc/self/fd*", "/var/tmp*", "/var/folders*")
_TOP_FOLDER = re.compile(r"/(\w+)")  # up to a glob's star or an unknown part, too


def is_disk(path: str) -> bool:
    return path.startswith("/dev/") and not _matches(path.removeprefix("/dev/"), _HARMLESS_DEVICES)


def is_system_or_home(path: str) -> bool:
    if _matches(path, _DISPOSABLE):
        return False
    if path.startswith("~"):
        return True
    top = _TOP_FOLDER.match(path)
    if top:
        return _matches(top[1], _SYSTEM_FOLDERS)
    return path.startswith("/") and not has_words(path)  # the root, or all that is in it


def _matches(text: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)
