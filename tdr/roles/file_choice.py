"""Choosing the files to show to a model that cannot look for itself."""

import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from posixpath import basename

from tdr.encoding import decode
from tdr.languages.paths import is_generated
from tdr.task import inside_tree
from tdr.workspace.tree import Tree

_MAX_FILES = 3000
_MAX_BYTES = 200_000
_FENCE_CHARACTERS = 12  # around each file that is shown
_PRIVATE_OR_LEGAL = (".env", "LICENSE", "LICENCE")  # how the name of such a file or folder starts
_MACHINE_MADE = ("*.lock", "*.sum", "*-lock.*", "*.svg", "*.map")
_WORD = re.compile(r"[a-z_][a-z0-9_]{2,}|[\u4e00-\u9fff]{2}")


def read_small_text(tree: Tree, path: str) -> str | None:
    """A text file of the tree, unless it is large or reached through a link."""
    file = tree.path / path
    if not (inside_tree(path) and os.path.isfile(file)):
        return None
    if file.resolve() != file or file.stat().st_size > _MAX_BYTES:
        return None
    content = file.read_bytes()
    return None if b"\0" in content else decode(content)


def rank_files(
    tree: Tree, paths: Sequence[str], about: str, first: Sequence[str], examples: Sequence[str] = ()
) -> dict[str, str]:
    """Text files in this order: `first`, those that `about` names, `examples`, and by the rare words shared with it."""
    words = _words(about)
    offered = sorted(_offered(tree, paths, about), key=lambda path: -len(words & _words(path)))
    read = {path: read_small_text(tree, path) for path in (*first, *examples, *offered[:_MAX_FILES])}
    texts = {path: text for path, text in read.items() if text is not None}
    scores = _scores(texts, words)

    def bearing(path: str) -> tuple[bool, bool, bool, float]:
        return path in first, basename(path) in about, path in examples, scores[path]

    ranked = sorted(texts, key=bearing, reverse=True)
    return {path: texts[path] for path in ranked}


def fitting(files: Mapping[str, str], characters: int) -> dict[str, str]:
    """Whole files, in order, as far as they fit. A clipped file would be written back clipped."""
    chosen = {}
    for path, text in files.items():
        size = len(path) + len(text) + _FENCE_CHARACTERS
        if size <= characters:
            chosen[path] = text
            characters -= size
    return chosen


def _offered(tree: Tree, paths: Sequence[str], about: str) -> list[str]:
    """A file that git stores encrypted is offered only if it is named."""
    private = {path for path in tree.converter.decrypted if basename(path) not in about}
    return [path for path in paths if path not in private and not _is_noise(path)]


def _is_noise(path: str) -> bool:
    if any(part.startswith(_PRIVATE_OR_LEGAL) for part in path.split("/")):
        return True
    return is_generated(path) or any(fnmatchcase(basename(path), glob) for glob in _MACHINE_MADE)


def _scores(texts: Mapping[str, str], words: set[str]) -> dict[str, float]:
    """A word counts for more the fewer files have it, and the shorter the file. One in the path counts extra."""
    shared = {path: words & _words(text) for path, text in texts.items()}
    files_with = Counter(word for found in shared.values() for word in found)
    scores = {}
    for path, text in texts.items():
        rarity = sum(math.log(1 + len(texts) / files_with[word]) for word in shared[path])
        scores[path] = rarity / math.log(100 + len(text)) + len(words & _words(path))
    return scores


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
