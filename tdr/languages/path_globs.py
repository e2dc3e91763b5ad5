"""The globs in which TDR's own tables name files. They are matched against every path of a repository."""

import re
from collections.abc import Collection

from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.EXTGLOB | glob.FORCEUNIX
_BRACES = str.maketrans({"{": "@(", ",": "|", "}": ")"})  # as a choice, since expanding them gives hundreds of globs


class PathGlobs:
    """Bash's globs. One that starts with "/" is from the repository's root, and any other matches in every folder."""

    def __init__(self, globs: Collection[str]) -> None:
        self._names = _compile([each for each in globs if "/" not in each])
        self._from_root = _compile([each[1:] for each in globs if each.startswith("/")])
        self._from_any_folder = _compile([each for each in globs if each.find("/") > 0])

    def match(self, path: str) -> bool:
        if self._from_root.match(path):
            return True
        rest = path
        while "/" in rest:
            if self._from_any_folder.match(rest):
                return True
            rest = rest.partition("/")[2]
        return bool(self._names.match(rest))


def _compile(globs: list[str]) -> re.Pattern[str]:
    """No choice may hold a "/"."""
    patterns, _ = glob.translate([each.translate(_BRACES) for each in globs], flags=_FLAGS)
    return re.compile("|".join(patterns) or "(?!)")
