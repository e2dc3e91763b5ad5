"""Finding the one file that a task is to change, so that a reply's block with no path can be taken for it."""

import re
from collections.abc import Collection, Iterable

from tdr.languages.guidance import guidance_for_file
from tdr.languages.paths import role_of
from tdr.roles.spec import Spec
from tdr.task import TaskFile, inside_tree

_FILE_IN_PROSE = re.compile(r"(?<![\w/.-])[\w/.-]+\.[a-z]+\b", re.ASCII)
_ONE_FILE = re.compile(r"[^*?\[]+\.\w+")  # as against a glob or a folder
_DOCUMENTS = (".md", ".rst", ".txt")


def only_target(task: TaskFile, spec: Spec, files: Collection[str]) -> str | None:
    """The file to change, where the task's `allow`, the SPEC's, or else the task's words leave no doubt."""
    for names in (task.allow, spec.allow, files_named(task.text, files)):
        sources = _sources(names, files)
        if sources:
            path, *others = sources
            is_one_file = not others and inside_tree(path) and _ONE_FILE.fullmatch(path)
            return path if is_one_file else None
    return None


def files_named(request: str, files: Collection[str]) -> list[str]:
    """The paths that its words may mean, less tests. They need not exist."""
    words = [word for word in _FILE_IN_PROSE.findall(request) if _names_a_file(word, files)]
    return [path for word in dict.fromkeys(words) for path in sorted(_sources([word], files))]


def _names_a_file(word: str, files: Collection[str]) -> bool:
    guidance = guidance_for_file(word)
    if not inside_tree(word):
        return False
    if not guidance:
        return word.endswith(_DOCUMENTS)
    is_product = any(re.fullmatch(name, word) for name in guidance.product_names)
    return not is_product or bool(_existing(word, files))


def _sources(names: Iterable[str], files: Collection[str]) -> set[str]:
    """The paths that these names may mean, less tests."""
    paths: set[str] = set()
    for name in names:
        relative = name.removeprefix("./").removeprefix("/")
        paths.update(_existing(relative, files) or [relative])
    return {path for path in paths if role_of(path) != "test"}


def _existing(name: str, files: Collection[str]) -> list[str]:
    """A bare name may mean a file in any folder."""
    if name in files:
        return [name]
    return [path for path in files if path.endswith(f"/{name}")]
