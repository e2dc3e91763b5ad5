"""The packages that are installed in an environment."""

import csv
import json
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from email.parser import HeaderParser
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from tdr.encoding import read_text
from tdr.languages.environments.tables import table_at
from tdr.languages.python.environment.versions import canonical_name


@dataclass(frozen=True)
class Packages:
    """One environment's, as they were when `read` looked."""

    sites: Sequence[Path] = ()
    scripts: Path | None = None
    project: Path | None = None  # where the repository lay when they were installed
    users: bool = False  # what an install wrote is not trusted to name further folders to read
    hidden: Sequence[str] = ()  # packages to leave out
    entries: Sequence[Path] = ()  # of the sites
    all_origins: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, sites: Sequence[Path], scripts: Path | None, project: Path | None, *, users: bool = False) -> Self:
        entries = []
        for site in filter(Path.is_dir, sites):
            entries += [site / name for name in sorted(os.listdir(site))]
        origins = {}
        for name, info in _infos(entries).items():
            record = read_if_present(info / "direct_url.json")
            if record and not read_if_present(info / "INSTALLER").startswith("conda"):
                origins[name] = record
        return cls(sites, scripts, project, users, entries=entries, all_origins=origins)

    @classmethod
    def in_venv(cls, venv: Path, project: Path | None = None) -> Self:
        return cls.read(sites_of(venv), venv / "bin", project)

    def infos(self) -> dict[str, Path]:
        """Each package's folder of metadata."""
        return {name: info for name, info in _infos(self.entries).items() if name not in self.hidden}

    def versions(self) -> dict[str, str]:
        return {name: info.stem.split("-")[1] for name, info in self.infos().items()}

    def origins(self) -> dict[str, str]:
        """For the packages that came from a path, a URL or git, the installer's record of that."""
        return {name: record for name, record in self.all_origins.items() if name not in self.hidden}

    def modules(self, name: str) -> set[str]:
        """The top-level modules of a package."""
        names = {entry.removesuffix(".py") for entry in top_entries(self.infos()[name])}
        return set(filter(str.isidentifier, names)) - {"__pycache__"}

    def with_dependencies(self, names: Collection[str]) -> set[str]:
        """These packages, and all that those of them which are here depend on."""
        infos, found = self.infos(), list(names)
        for name in found:  # grows
            if name in infos:
                always = [line for line in requires_dist(infos[name]) if "extra" not in line.partition(";")[2]]
                found += set(map(canonical_name, always)).difference(found)
        return set(found)

    def is_in_project(self, path: Path) -> bool:
        """Whether a path is in the repository, and not in an environment that lies there."""
        return bool(self.project and path.is_relative_to(self.project) and "site-packages" not in path.parts)

    def is_other_project(self, path: Path) -> bool:
        """Whether it is another project that the user installed as editable, and no folder above their own."""
        private = (Path.home(), self.project or Path.home())
        is_too_wide = any(folder.is_relative_to(path) for folder in private)
        return self.users and not self.is_in_project(path) and not is_too_wide


def sites_of(venv: Path) -> list[Path]:
    return list(venv.glob("lib/*/site-packages"))


def package_of(info: Path) -> str:
    return canonical_name(info.name.split("-")[0])


def top_entries(info: Path) -> set[str]:
    """The names in site-packages that belong to a package."""
    rows = csv.reader(read_if_present(info / "RECORD").splitlines())
    return {row[0].split("/")[0] for row in rows if row}


def requires_dist(info: Path) -> list[str]:
    headers = HeaderParser().parsestr(read_if_present(info / "METADATA"))
    return list(map(str, headers.get_all("Requires-Dist", [])))


def installed_from(info: Path) -> list[Path]:
    """The folder that a package was installed from, if any."""
    try:
        record = table_at(json.loads(read_if_present(info / "direct_url.json")))
    except ValueError:
        return []
    url = str(record.get("url"))
    if "dir_info" in record and url.startswith("file://"):
        return [Path(unquote(url.removeprefix("file://")))]
    return []


def read_if_present(path: Path) -> str:
    if not os.path.isfile(path):
        return ""
    return read_text(path)


def _infos(entries: Sequence[Path]) -> dict[str, Path]:
    """Of two for one package, the first counts."""
    infos = [entry for entry in entries if entry.suffix in (".dist-info", ".egg-info") and "-" in entry.stem]
    return {package_of(info): info for info in reversed(infos)}
