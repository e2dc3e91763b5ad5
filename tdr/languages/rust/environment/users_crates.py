"""The crates that the user's own Cargo has downloaded. With them, a machine that is offline can still run the tests."""

import shutil
from pathlib import Path

from tdr.languages.rust.environment.toolchain import cargo_home
from tdr.sandbox.scratch import remove

_INDEX, _ARCHIVES, _CLONES = "registry/index", "registry/cache", "git/db"  # in a home of Cargo's


def lend(home: Path) -> list[Path]:
    """Link the user's downloads into another home. Gives the folders that Cargo must then be able to read."""
    names = [name for name in (_INDEX, _ARCHIVES, _CLONES) if (cargo_home() / name).is_dir()]
    for name in names:
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).symlink_to(cargo_home() / name)
    return [cargo_home() / name for name in names]


def take_back(home: Path) -> None:
    for name in (_INDEX, _ARCHIVES, _CLONES):
        remove(home / name)


def copy_needed(home: Path, crates: set[str]) -> None:
    """What Cargo has unpacked in `home`, and the index's pages on these crates. The user may delete theirs any day."""
    users = cargo_home()
    for source in home.glob("registry/src/*/*"):
        _copy(Path(_ARCHIVES, source.parent.name, f"{source.name}.crate"), home)
    for checkout in home.glob("git/checkouts/*"):
        shutil.copytree(users / _CLONES / checkout.name, home / _CLONES / checkout.name)
    pages = {name.lower() for name in crates}
    for file in (users / _INDEX).rglob("*"):
        if ".cache" not in file.relative_to(users).parts or file.name in pages:
            _copy(file.relative_to(users), home)


def _copy(path: Path, home: Path) -> None:
    if (cargo_home() / path).is_file():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(cargo_home() / path, home / path)
