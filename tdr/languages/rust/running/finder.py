"""Rust's `RunnerFinder`."""

from dataclasses import replace
from pathlib import PurePosixPath

from tdr.languages.environments.tables import TextFiles, table_at
from tdr.languages.parts.runner import Listing, RunnerFinder
from tdr.languages.paths import role_of
from tdr.languages.rust.manifests import MANIFEST
from tdr.languages.rust.running.command import options_of
from tdr.languages.rust.running.runner import CargoRunner


class CargoFinder(RunnerFinder):
    def find(self, listing: Listing) -> CargoRunner | None:
        if MANIFEST not in listing.paths:
            return None
        members = "default-members" in table_at(TextFiles(listing.markers).toml(MANIFEST), "workspace")
        return CargoRunner(touched=_touched_members(listing), has_default_members=members)

    @property
    def markers(self) -> tuple[str, ...]:
        return (MANIFEST,)

    def for_command(self, command: str, listing: Listing) -> CargoRunner | None:
        runner, options = self.find(listing), options_of(command)
        if not runner or options is None:
            return None
        return replace(runner, options=options)


def _touched_members(listing: Listing) -> tuple[str, ...]:
    """The manifest nearest to each touched path. It stays the same from change to change, and so do cached runs.

    Any member may read a file that is not code, and a manifest can change who depends on whom. Then there are none.
    """
    touched = [path for path in listing.touched if role_of(path) != "docs"]
    manifests = {path for path in listing.paths if PurePosixPath(path).name == MANIFEST}
    if len(manifests) == 1 or not all(path.endswith(".rs") for path in touched):
        return ()
    nearest = set()
    for path in touched:
        above = [str(folder / MANIFEST) for folder in PurePosixPath(path).parents]
        nearest.add(next(filter(manifests.__contains__, above), MANIFEST))
    return tuple(sorted(nearest))
