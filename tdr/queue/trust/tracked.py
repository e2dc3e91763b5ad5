"""Which files at some places git put there, through any link or submodule."""

import functools
import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tdr.encoding import decode
from tdr.errors import SettingsNotUsable
from tdr.home import repository_root
from tdr.queue import blocking_git
from tdr.queue.index import SETTLE_NS
from tdr.text import one_line

ABSENT = ""  # the version of a file that is not there

_LINK_MODES = ("120000", "160000")  # a symbolic link, a submodule
_MOST_HOPS = 40  # as the kernel allows
_BATCH = 200  # paths on one command line


class TrustUnchecked(SettingsNotUsable):
    """Git could not be asked, so nothing is taken on trust."""

    exit_status = 3


@dataclass(frozen=True)
class TrackedFile:
    checkout: Path
    path: Path  # with no link among its folders
    versions: frozenset[str]  # git's ids for its content: several while it is in conflict
    is_link: bool = False

    @property
    def name(self) -> str:
        return self.path.relative_to(self.checkout).as_posix()


def files(places: Iterable[Path]) -> list[TrackedFile]:
    """The tracked files at or under these places, the links on the way to them, and what those lead to."""
    found: dict[Path, TrackedFile] = {}
    waiting = set(places)
    while waiting:
        steps = {step for place in waiting for step in _way_to(place)}
        listed: list[TrackedFile] = []
        for checkout, paths in _by_checkout(steps).items():
            listed += _listed(checkout, paths)
        waiting = {file.path for file in listed if file.is_link and file.path not in found}
        found |= {file.path: file for file in listed}
    return list(found.values())


def arriving(places: Iterable[Path]) -> list[TrackedFile]:
    """Those of these files that git may be writing now. It lists a pull's files only after it has written them all."""
    found = []
    for checkout, paths in _by_checkout(real(place) for place in places).items():
        if not _is_being_written(checkout):
            continue
        for batch in _batches([path for path in paths if path.is_file()]):
            versions = ask_git(checkout, "hash-object", "--", *batch).split()
            kinds = ask_git(checkout, "cat-file", "--batch-check", stdin="\n".join(versions)).splitlines()
            for path, version, kind in zip(batch, versions, kinds, strict=True):
                if not kind.endswith(" missing"):  # what a person has just typed is not yet in git
                    found.append(TrackedFile(checkout, path, frozenset([version])))
    return found


def is_being_written(place: Path) -> bool:
    checkout = checkout_of(real(place))
    return checkout is not None and _is_being_written(checkout)


def _is_being_written(checkout: Path) -> bool:
    return (_git_folder(checkout) / "index.lock").exists()


def _git_folder(checkout: Path) -> Path:
    """In a linked worktree or a submodule, `.git` is a file that names it."""
    place = checkout / ".git"
    if not place.is_file():
        return place
    return checkout / os.fsdecode(place.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def checkout_of(path: Path) -> Path | None:
    checkout = repository_root(path.parent if path.is_symlink() else path)
    if checkout and (checkout / ".git").is_dir() and not (checkout / ".git/HEAD").exists():
        return checkout_of(checkout.parent) if checkout != checkout.parent else None  # git passes over it too
    return checkout


def _way_to(place: Path) -> Iterator[Path]:
    """Each link that is followed to reach a place, and then the place as it really is."""
    at = Path(place.anchor)
    ahead = list(place.parts[1:])
    hops = 0
    while ahead and hops <= _MOST_HOPS:
        at = Path(os.path.normpath(at / ahead.pop(0)))
        if os.path.islink(at):
            yield at
            ahead = [*at.readlink().parts, *ahead]
            at = at.parent
            hops += 1
    yield at


def _by_checkout(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        checkout = os.path.lexists(path) and checkout_of(path)
        if checkout:
            groups[checkout].append(path)
    return groups


def _listed(checkout: Path, paths: list[Path]) -> Iterator[TrackedFile]:
    versions, links = defaultdict(set), set()
    for batch in _batches(paths):
        specs = tuple(sorted(pathspecs(checkout, batch)))
        for entry in _entries(checkout, specs, _index_stamp(checkout)):
            about, _, name = entry.partition("\t")
            mode, version, _ = about.split()
            versions[name].add(version)
            if mode in _LINK_MODES:
                links.add(name)
    for name in versions:
        path = checkout / name
        if os.path.lexists(path):
            yield TrackedFile(checkout, path, frozenset(versions[name]), name in links)


@functools.lru_cache(maxsize=16)
def _entries(checkout: Path, specs: tuple[str, ...], stamp: object) -> list[str]:
    """The daemon asks before each step, and the answer holds while the index has the same `stamp`."""
    return ask_git(checkout, "ls-files", "--stage", "-z", "--", *specs).split("\0")[:-1]


def _index_stamp(checkout: Path) -> object:
    """One that equals no other if the index is so new that it could change again unseen."""
    try:
        stat = (_git_folder(checkout) / "index").stat()
    except OSError:  # nothing has been added yet, or git will say what is wrong
        return None
    is_settled = time.time_ns() - stat.st_ctime_ns > SETTLE_NS
    return (stat.st_ino, stat.st_size, stat.st_ctime_ns) if is_settled else object()


def pathspecs(checkout: Path, paths: Iterable[Path]) -> list[str]:
    """In any case of letters, since some file systems take `.TDR` for `.tdr`."""
    return ["." if path == checkout else f":(literal,icase){path.relative_to(checkout)}" for path in paths]


def _batches(paths: list[Path]) -> Iterator[list[Path]]:
    return (paths[start : start + _BATCH] for start in range(0, len(paths), _BATCH))


def ask_git(checkout: Path, *arguments: str | Path, stdin: str = "", ok: Collection[int] = (0,)) -> str:
    """Its output. Raises TrustUnchecked unless its exit status is `ok`."""
    try:
        ended = blocking_git.run_git(checkout, *arguments, stdin=stdin)
    except FileNotFoundError:
        raise TrustUnchecked("git is not installed. Install it and run the command again.") from None
    if ended.returncode not in ok:
        cause = one_line(decode(ended.stderr), 600) or "it was killed"
        raise TrustUnchecked(f"git cannot say whether {checkout} tracks TDR's home: {cause}")
    return os.fsdecode(ended.stdout)
