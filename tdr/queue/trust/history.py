"""Which versions of a tracked file the user made in this checkout, and which came from elsewhere.

The reflog tells them apart: it notes how each commit got here, and no clone or pull can bring one along.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tdr.queue.trust.tracked import ABSENT, TrackedFile, TrustUnchecked, ask_git, pathspecs

_WRITTEN = re.compile(r"(commit( \((initial|amend)\))?|revert):")
_REPLAYED = re.compile(r"(rebase|pull)[^:]* \((pick|reword|edit|squash|fixup|continue)\):")  # its original decides
_TIPS = ("--ignore-missing", "--exclude=refs/stash", "--all", "FETCH_HEAD", "MERGE_HEAD")
_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames")


class _Change(NamedTuple):
    commit: str
    old: str
    new: str


class EditHistory:
    """The commits and staged edits that have changed some files of one checkout."""

    def __init__(self, checkout: Path, files: Collection[TrackedFile]) -> None:
        self._checkout = checkout
        self._paths = pathspecs(checkout, {_top(file) for file in files})
        self._written: set[str] = set()  # commits that the user made here
        self._local: set[str] = set()  # those, and the copies that a rebase made here
        self._seen: set[str] = set()  # all that the reflog names
        self._read_reflog()
        self._changes = self._changes_in(self._seen)
        self._incoming = self._changes_in(["^HEAD"])
        self._staged = _by_name(ask_git(checkout, "diff", "--cached", *_RAW, "--", *self._paths))

    def own(self, file: TrackedFile, trusted: Collection[str]) -> set[str]:
        """The versions that the user's own edits made from nothing, or from a trusted version."""
        changes = self._changes[file.name]
        brought = {change.new for change in changes if change.commit not in self._local}
        edits = [change for change in changes if change.commit in self._written]
        if all(change.commit in self._local for change in self._incoming[file.name]):  # or a merge may have staged it
            edits += self._staged[file.name]
        own: set[str] = set()
        while True:
            starts = {ABSENT, *trusted, *own}
            reached = {edit.new for edit in edits if edit.old in starts} - brought
            if reached <= own:
                return own
            own |= reached

    def _read_reflog(self) -> None:
        with suppress(TrustUnchecked):  # there is no commit yet
            reflog = ask_git(self._checkout, "log", "--walk-reflogs", "-z", "--no-show-signature", "--format=%H %gs")
            for line in reflog.split("\0")[:-1]:
                commit, _, action = line.partition(" ")
                self._seen.add(commit)
                if _WRITTEN.match(action):
                    self._written.add(commit)
                if _WRITTEN.match(action) or _REPLAYED.match(action):
                    self._local.add(commit)

    def _changes_in(self, further: Collection[str]) -> dict[str, list[_Change]]:
        """In the history of every branch, with `further` revisions as `git rev-list` takes them."""
        checkout, paths = self._checkout, ("--", *self._paths)
        commits = ask_git(checkout, "rev-list", "--full-history", *_TIPS, "--stdin", *paths, stdin="\n".join(further))
        return _by_name(ask_git(checkout, "diff-tree", "--stdin", "-r", "--root", *_RAW, *paths, stdin=commits))


def _top(file: TrackedFile) -> Path:
    """A folder stands for its files, of which there may be thousands."""
    return file.path if file.path.parent == file.checkout else file.path.parent


def _by_name(raw: str) -> dict[str, list[_Change]]:
    changes, commit = defaultdict(list), ""
    words: Iterator[str] = iter(raw.split("\0")[:-1])
    for word in words:
        if word.startswith(":"):
            old, new = (version if version.strip("0") else ABSENT for version in word.split()[2:4])
            changes[next(words)].append(_Change(commit, old, new))
        else:
            commit = word
    return changes
