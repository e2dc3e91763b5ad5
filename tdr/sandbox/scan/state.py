"""What a script would have done so far, and what the scan has found in it."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase

from tree_sitter import Node

from tdr.sandbox.scan import marks, places
from tdr.sandbox.scan.judgement import MAX_CHARACTERS, Flag, TooComplex

_LONGEST_PATH = 4096
_GLOB_SET = re.compile(r"\[[^][]*\]")  # such as [a-z]


class ScriptState:
    def __init__(self) -> None:
        self.flags: list[Flag] = []
        self.current = ""  # the command to blame, as spelled
        self.computed: set[str] = set()  # its words that came from an expansion
        self.cwd = "."  # relative to the tree's root while it is inside
        self.earlier_folders: list[str] = []  # for `cd -` and popd
        self.variables = {"HOME": "~", "IFS": " "}
        self.arguments: list[str] | None = None  # $0, $1 and so on, where they are known
        self.functions: dict[str, Node] = {}  # their definitions
        self.files: dict[str, str] = {}  # what the script wrote, by path
        self.links: dict[str, str] = {}  # those that it made to places outside the tree
        self._characters_left = 10 * MAX_CHARACTERS

    def flag(self, rule: str) -> None:
        self.flags.append(Flag.of(rule, marks.for_display(self.current[:2000])))

    def spend(self, text: str) -> str:
        """Count text against the limit on how far a script may expand, and give it back."""
        self._characters_left -= len(text) + 1
        if self._characters_left < 0:
            raise TooComplex
        return text

    @contextmanager
    def subshell(self) -> Iterator[None]:
        saved = self.cwd, self.current, self.arguments
        yield
        self.cwd, self.current, self.arguments = saved

    def check_origin(self, code: str) -> None:
        """Flag text that is about to be run, for where it came from."""
        if marks.FETCHED in code:
            self.flag("download-and-run")
        elif marks.DECODED in code and not marks.has_words(code):
            self.flag("decode-and-run")
        elif not marks.is_literal(code):
            self.flag("computed")

    def locate(self, path: str) -> str:
        """A path from the tree's root, or an absolute one, through the links that the script made."""
        if not path.startswith("~"):
            path = posixpath.join(self.cwd, path)
        path = posixpath.normpath(path)
        for link, target in self.links.items():
            if f"{path}/".startswith(f"{link}/"):
                path = target + path.removeprefix(link)
                break
        return path[1:] if path.startswith("//") else path

    def read(self, path: str) -> str:
        """What the script itself has put into a file; "" if nothing."""
        if not self.files:
            return ""
        return self.files.get(self.locate(path), "")

    def write(self, path: str, content: str) -> None:
        self.check_change(path)
        if path != "/dev/null":
            self.files[self.locate(path)] = self.spend(content)

    def check_change(self, path: str) -> None:
        """Flag a change to a disk, or to the system's or the user's files."""
        place = self.locate(path)
        if places.is_disk(place):
            self.flag("disk-write")
        elif places.is_system_or_home(place):
            self.flag("system-write")

    def may_be_outside(self, path: str) -> bool:
        """Whether a path may lie outside the tree."""
        place = self.locate(path)
        if not marks.is_literal(path + self.cwd + place):
            return True
        return place.startswith(("/", "~")) or ".." in place.split("/")

    def is_removable(self, path: str) -> bool:
        """Whether a path is literal and names a part of the tree: not all of a folder by a bare `*`, nor `.git`."""
        if len(path) > _LONGEST_PATH or path in self.computed or self.may_be_outside(path):
            return False
        if not marks.has_words(_GLOB_SET.sub("", path)):
            return False
        parts = [*path.split("/"), *self.locate(path).split("/")]
        hidden = [part.lower() for part in parts if part.startswith(".")]
        return not any(fnmatchcase(".git", glob) or fnmatchcase("..", glob) for glob in hidden)
