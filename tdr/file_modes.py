"""Git's file modes in words, for people who read a diff."""

import re

MODE_NAMES = {"100644": "plain file", "100755": "executable", "120000": "symbolic link", "160000": "submodule"}

_HEADER = re.compile(
    r"^(?:(?:old|new) mode (\d{6})|(?:(?:new|deleted) file mode|index \w+\.\.\w+) (?!100644)(\d{6}))$", re.MULTILINE
)


def with_modes_named(diff: str) -> str:
    """Each header that gives a mode of note also names it, as in "new file mode 120000 (symbolic link)"."""
    return _HEADER.sub(lambda found: f"{found[0]} ({MODE_NAMES.get(found[1] or found[2], 'unknown')})", diff)
