"""Where a case starts: its folder as the only files of a mirror, with no history and nothing that gives a key away."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.encoding import read_text
from tdr.errors import InputError
from tdr.evals.suite import EvalCase, Suite, is_litter
from tdr.languages.leftovers import litter
from tdr.languages.paths import is_test_path
from tdr.languages.results import file_of
from tdr.workspace.mirror import Mirror
from tdr.workspace.tree import Tree

_SEARCHED_BYTES = 2_000_000  # a larger file is not searched for the key's tests


@dataclass(frozen=True)
class CaseStart:
    mirror: Mirror
    commit: str
    warnings: list[str]  # about files that hold the key's tests


async def make_start(suite: Suite, case: EvalCase, place: Path) -> CaseStart:
    mirror = await Mirror.open(place)
    warnings = []
    async with mirror.tree(await mirror.empty_commit(), litter()) as tree:
        if case.folder:
            warnings = await finish_in_thread(_Copy(suite, case, case.folder).to, tree.path)
        commit = await tree.snapshot("Start")
        if case.key.file and await _is_ignored(tree, case.key.file):
            raise InputError(
                f'{suite.path}, case "{case.name}": git ignores {case.key.file} there, so no result could hold it. '
                "Take it out of the folder's .gitignore, or ask for another file."
            )
    return CaseStart(mirror, commit, warnings)


class _Copy:
    """Copies a case's folder, less its litter and its keys."""

    def __init__(self, suite: Suite, case: EvalCase, folder: Path) -> None:
        self._suite = suite
        self._case = case
        self._folder = folder
        self._warnings: list[str] = []

    def to(self, target: Path) -> list[str]:
        """Returns the warnings."""
        shutil.copytree(self._folder, target, symlinks=True, ignore=self._left_out, dirs_exist_ok=True)
        return self._warnings

    def _left_out(self, folder: str, names: list[str]) -> list[str]:
        return [name for name in names if not self._is_kept(Path(folder, name))]

    def _is_kept(self, file: Path) -> bool:
        if is_litter(file, self._folder) or self._suite.hides(file):
            return False
        if not file.is_file():
            return file.is_symlink() or file.is_dir()
        if file.stat().st_size > _SEARCHED_BYTES or not self._case.key.shows_in(read_text(file)):
            return True
        path = file.relative_to(self._folder).as_posix()
        kept = self._is_own_test(path)
        ending = "The roles can see it." if kept else "It was left out of the start."
        self._warnings.append(f'{path} holds tests of the key of "{self._case.name}". {ending}')
        return kept

    def _is_own_test(self, path: str) -> bool:
        """Without one of its own tests, the start would be another case."""
        if path in map(file_of, self._case.task.test_names):
            return True
        return is_test_path(path) and os.path.dirname(path) in map(os.path.dirname, self._case.key.test_files)


async def _is_ignored(tree: Tree, path: str) -> bool:
    """It leaves that file in the tree."""
    file = tree.locate(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    return path not in await tree.paths()
