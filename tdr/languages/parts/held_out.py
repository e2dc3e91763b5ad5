"""The part of a language in which the files of one folder share their names."""

from collections.abc import Mapping
from typing import Protocol


class HeldOutTests(Protocol):
    def apart_from(self, neighbours: Mapping[str, bytes], files: Mapping[str, str]) -> dict[str, str]:
        """The held-out `files` of one folder, with other names for what one of their `neighbours` declares too.

        Whoever wrote the neighbours could not know which names were taken.
        """
