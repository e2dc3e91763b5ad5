"""Reads the migrations of a project's database."""

from typing import Protocol

from tdr.languages.diff import FileDiff


class Migrations(Protocol):
    def one_way_steps(self, file: FileDiff) -> list[int]:
        """The new lines of a changed file that add a step with no way back. Empty if it is not a migration."""
