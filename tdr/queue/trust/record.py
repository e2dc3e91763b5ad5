"""What the user has allowed, kept in their own data folder, where no repository or sandbox can write."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import platformdirs

from tdr.errors import EnvironmentFault, InputError
from tdr.home import private_folder
from tdr.queue import saved


def folder() -> Path:
    return platformdirs.user_data_path("tdr") / "trust"


@dataclass
class TrustRecord:
    """What is allowed for one home or repository.

    A home has a record once it is trusted, or was used while git tracked nothing in it.
    """

    kind: str  # "home" or "repository"
    place: str
    allowed: dict[str, list[str]] = field(default_factory=dict)  # by file: git's ids of versions, or digests of keys
    shared: bool = False  # `tdr trust` has allowed this home's tracked files
    version: int = 1

    @classmethod
    def new(cls, kind: str, place: Path) -> Self:
        return cls(kind, os.path.realpath(place))

    @classmethod
    def load(cls, kind: str, place: Path) -> Self | None:
        """A damaged one allows nothing."""
        with suppress(OSError, InputError):
            return saved.load(cls.new(kind, place).file, cls)
        return None

    @property
    def file(self) -> Path:
        return folder() / f"{self.kind}-{hashlib.sha256(os.fsencode(self.place)).hexdigest()}.json"

    def of(self, file: Path | str) -> set[str]:
        return set(self.allowed.get(str(file), ()))

    def add(self, file: Path | str, versions: frozenset[str]) -> None:
        self.allowed[str(file)] = sorted(self.of(file) | versions)

    def save(self) -> None:
        try:
            private_folder(folder())
        except OSError as error:
            advice = "Set XDG_DATA_HOME to a folder of your own."
            raise EnvironmentFault(f"Trust cannot be kept in {folder()}: {error.strerror}. {advice}") from None
        saved.write(self.file, self)

    def delete(self) -> None:
        self.file.unlink(missing_ok=True)
