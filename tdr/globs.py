"""Globs as users write them in tasks, settings and options."""

import functools
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any


@functools.lru_cache(maxsize=64)
def matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    """Whether a path is one of these, or matches one in the syntax of `.gitignore`.

    Brackets also stand for themselves, as in `app/[id]/`. A malformed glob is only a path.
    """
    if not globs:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for glob in globs:
        line = "**" if glob in (".", "./") else re.sub(r"^\./", "/", glob)
        for reading in dict.fromkeys((line, re.sub(r"(?<!\\)\[", r"\\[", line))):
            with suppress(ValueError, re.error):
                patterns += GitIgnoreSpec.from_lines([reading]).patterns
    spec = GitIgnoreSpec(patterns)
    return lambda path: path in globs or spec.match_file(path)
