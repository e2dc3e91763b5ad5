"""Choosing among the machine's installations of Go. Nothing is run: each says its version in a file."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.encoding import read_text
from tdr.errors import EnvironmentFault
from tdr.languages.environments.tables import TextFiles
from tdr.languages.go.environment.sources import module_cache
from tdr.languages.go.modules import WORKSPACE, manifests_of, values

_OLDEST = "1.19"  # its `go list` can be asked for single fields
_NUMBERS = re.compile(r"\d+(?:\.\d+)+")
_SYSTEM_PLACES = ("usr/local/go", "usr/lib/go-*", "snap/go/current")
# A variable that names a manager's folder, its default, and where the installations are. Its `go` on PATH is a shim.
_MANAGERS = (
    ("ASDF_DATA_DIR", ".asdf", "installs/golang/*/go"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs/go/*"),
    ("GOENV_ROOT", ".goenv", "versions/*"),
)


@dataclass(frozen=True)
class GoToolchain:
    root: Path
    version: str

    @property
    def program(self) -> Path:
        return self.root / "bin/go"

    def is_at_least(self, version: str) -> bool:
        return _as_numbers(self.version) >= _as_numbers(version)


def choose_toolchain(manifests: TextFiles, variables: Mapping[str, str], checkout: Path | None) -> GoToolchain:
    """The one on PATH, unless the project asks for a newer one that the machine has. Raises EnvironmentFault."""
    installed = [each for each in _installed(variables) if not (checkout and each.root.is_relative_to(checkout))]
    needed, path = _highest(manifests, "go")
    preferred, _ = _highest(manifests, "toolchain")
    usable = [each for each in installed if each.is_at_least(needed)]
    if usable:
        return next((each for each in usable if each.is_at_least(preferred)), usable[0])
    asks = f"{path} asks for Go {needed}" if path else f"TDR needs Go {needed}"
    has = f"Go {installed[0].version}, in {installed[0].root}" if installed else "no Go"
    raise EnvironmentFault(f"{asks} or newer, and this machine has {has}. Install it, and put its `go` on PATH.")


def _highest(manifests: TextFiles, verb: str) -> tuple[str, str]:
    """The version that a line with this verb names, and its file."""
    paths = [WORKSPACE, *manifests_of(manifests.text(WORKSPACE))]
    named = [(version, path) for path in paths for version in values(manifests.text(path), verb)]
    return max([(_OLDEST, ""), *named], key=lambda pair: _as_numbers(pair[0]))


def _as_numbers(version: str) -> tuple[int, ...]:
    found = _NUMBERS.search(version)
    return tuple(map(int, found[0].split("."))) if found else ()


def _installed(variables: Mapping[str, str]) -> list[GoToolchain]:
    """The user's choice, and then the others from the newest down."""
    program = shutil.which("go")
    chosen = [Path(os.path.realpath(program)).parent.parent] if program else []
    if variables.get("GOROOT"):
        chosen.append(Path(variables["GOROOT"]))
    others = sorted(_in_folders(_other_places(variables)), key=lambda each: _as_numbers(each.version), reverse=True)
    return [*_in_folders(chosen), *others]


def _other_places(variables: Mapping[str, str]) -> Iterator[Path]:
    for pattern in _SYSTEM_PLACES:
        yield from Path("/").glob(pattern)
    for variable, default, pattern in _MANAGERS:
        yield from Path(variables.get(variable) or Path.home() / default).glob(pattern)
    yield from Path.home().glob("sdk/go*")
    yield from module_cache(variables).glob("golang.org/toolchain@*")  # those that `go` fetched for a go.mod


def _in_folders(folders: Iterable[Path]) -> Iterator[GoToolchain]:
    for folder in folders:
        with suppress(OSError):
            version = _NUMBERS.search(read_text(folder / "VERSION", limit=100))
            if version and os.access(folder / "bin/go", os.X_OK):
                yield GoToolchain(folder.resolve(), version[0])
