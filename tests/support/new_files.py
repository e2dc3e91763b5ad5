"""Changed files for tests that need no repository."""

from textwrap import dedent

from tdr.languages.alignment import Hunk
from tdr.languages.diff import FileDiff
from tdr.languages.paths import role_of


def new_file(path, text):
    content = dedent(text).lstrip("\n").encode()
    all_lines = Hunk(range(1, 1), range(1, len(content.splitlines()) + 1))
    return FileDiff(path, role_of(path), None, content, hunks=(all_lines,))
