"""Archives on disk: folders of git objects that trees share read-only. `history` says what goes into one."""

import hashlib
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.sandbox.scratch import remove
from tdr.workspace.cache import age_in_days

FOLDER = "history"  # in the mirror
_MOST_PACKS = 16  # an archive links the packs of the one before, up to this many
_KEPT_DAYS = 7


@dataclass(frozen=True)
class HistoryArchive:
    """A git object folder with all that `commit` reaches. Its file `contents` lists its packs, to show damage."""

    commit: str
    folder: Path

    def is_whole(self) -> bool:
        try:
            return (self.folder / "contents").read_bytes() == _list_packs(self.folder).encode()
        except OSError:
            return False

    def made_at(self) -> float:
        try:
            return (self.folder / "contents").stat().st_mtime
        except OSError:
            return 0

    def mark_used(self) -> None:
        os.utime(self.folder)

    def link_into(self, objects: Path) -> bool:
        """Give another folder its packs. False if it has too many, or the file system has no hard links."""
        if len(list(self.folder.glob("pack/*.pack"))) >= _MOST_PACKS:
            return False
        try:
            shutil.copytree(self.folder / "pack", objects / "pack", copy_function=os.link)
        except OSError:
            remove(objects)
            return False
        return True


@dataclass(frozen=True)
class ArchiveStore:
    mirror: Path

    @property
    def folder(self) -> Path:
        return self.mirror.absolute() / FOLDER

    def newest_first(self) -> list[HistoryArchive]:
        """Those that are whole."""
        archives = [HistoryArchive(folder.stem, folder) for folder in self.folder.glob(f"*.{self._depth()}")]
        whole = filter(HistoryArchive.is_whole, archives)
        return sorted(whole, key=HistoryArchive.made_at, reverse=True)

    def make_room(self) -> None:
        self.folder.mkdir(exist_ok=True)
        for entry in self.folder.iterdir():
            with suppress(OSError):
                if age_in_days(entry) > _KEPT_DAYS:
                    remove(entry)

    def add(self, commit: str, objects: Path) -> HistoryArchive:
        """Move a filled object folder into place. Safe when several processes add the same one at once."""
        archive = HistoryArchive(commit, self.folder / f"{commit}.{self._depth()}")
        (objects / "contents").write_text(_list_packs(objects))
        if archive.folder.exists() and not archive.is_whole():
            remove(archive.folder)
        try:
            objects.rename(archive.folder)
        except OSError:
            if not archive.is_whole():
                raise
        return archive

    def _depth(self) -> str:
        """Ends an archive's name: when a shallow clone is deepened, the same commit reaches more."""
        shallow = self.mirror / "shallow"
        ends = sorted(shallow.read_bytes().split()) if shallow.exists() else []
        return hashlib.sha256(b"".join(ends)).hexdigest()[:8]


def _list_packs(objects: Path) -> str:
    return "".join(f"{file.name} {file.stat().st_size}\n" for file in sorted(objects.glob("pack/*")))
