"""Environments made of links to others. That is how the project's own code is left out, and nothing is installed."""

import csv
import os
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.documents import Json
from tdr.languages.python.environment.versions import canonical

# Runs as any of the environment's interpreters starts, also under -I and with no variables.
_HOOK = """import os, sys
sys.dont_write_bytecode = True
for name in (os.environ.get("TDR_IMPORTS", ""), "/.tdr-imports", "../.tdr-imports"):
    if os.path.isfile(name):
        with open(name, "rb") as file:
            metadata, *roots = os.fsdecode(file.read()).split("\\0")
        if metadata not in sys.path:  # the roots go last, so that no file in the tree stands in for pytest
            sys.path.insert(sys.path.index(os.path.dirname(__file__)), metadata)
            sys.path += roots
        break
"""
_RUNNER = ("_pytest", "pytest", "pluggy", "iniconfig", "packaging", "pygments", "coverage")
_VENV_OWN = re.compile(r"(python|pypy)[\d.]*t?|(de)?activate.*|Activate.*|_virtualenv.*|_tdr.*|__pycache__")
_LAUNCH = re.compile(rb"#!\S*python[\d.]*t?\n|#!/bin/sh\n'''exec'.*\n' '''\n")


@dataclass(frozen=True)
class Packages:
    """One environment's installed packages. `project` is where the repository lay when they were installed."""

    sites: Sequence[Path]
    scripts: Path | None = None
    project: Path | None = None
    users: bool = False  # what an install wrote is not trusted to name further folders to read
    hidden: Sequence[str] = ()  # packages to leave out

    @classmethod
    def of(cls, venv: Path, project: Path | None = None) -> "Packages":
        return cls(list(venv.glob("lib/*/site-packages")), venv / "bin", project)

    def entries(self) -> list[Path]:
        return [site / name for site in self.sites if site.is_dir() for name in sorted(os.listdir(site))]

    def versions(self) -> dict[str, str]:
        return {name: info.stem.split("-")[1] for name, info in self.infos().items()}

    def infos(self) -> dict[str, Path]:
        """Each package's folder of metadata."""
        infos = [entry for entry in self.entries() if entry.suffix in (".dist-info", ".egg-info") and "-" in entry.stem]
        found = {canonical(info.name.split("-")[0]): info for info in reversed(infos)}
        return {name: info for name, info in found.items() if name not in self.hidden}

    def origins(self) -> dict[str, str]:
        """For the packages that came from a path, a URL or git, the installer's record of that."""
        found = {name: _text(info / "direct_url.json") for name, info in self.infos().items()}
        by_conda = {name for name, info in self.infos().items() if _text(info / "INSTALLER").startswith("conda")}
        return {name: record for name, record in found.items() if record and name not in by_conda}

    def modules(self, name: str) -> set[str]:
        """The top-level modules of a package."""
        tops = {row.split(",")[0].split("/")[0] for row in _text(self.infos()[name] / "RECORD").splitlines()}
        return {top.removesuffix(".py") for top in tops if top.removesuffix(".py").isidentifier()} - {"__pycache__"}

    def closure(self, names: Collection[str]) -> set[str]:
        """These packages, and all that those of them which are here depend on."""
        infos, found = self.infos(), list(names)
        for name in found:  # grows
            lines = re.findall(r"(?m)^Requires-Dist: (.*)", _text(infos[name] / "METADATA")) if name in infos else []
            found += {canonical(line) for line in lines if "extra" not in line.partition(";")[2]}.difference(found)
        return set(found)

    def holds(self, path: Path) -> bool:
        """Whether a path is in the repository, and not in an environment that lies there."""
        return bool(self.project and path.is_relative_to(self.project) and "site-packages" not in path.parts)

    def neighbour(self, path: Path) -> bool:
        """Whether it is another project that the user installed as editable."""
        private = (Path.home(), self.project or Path.home())
        return self.users and not self.holds(path) and not any(folder.is_relative_to(path) for folder in private)


def link_python(venv: Path, sources: Sequence[Packages], name: str, modules: Collection[str]) -> Json:
    """Fill an empty venv; the first source that has a package wins. Of the project, only metadata and scripts stay.

    Returns `roots`, the repository's folders that editable installs point at, and `read`, such folders elsewhere.
    """
    site, seen = Packages.of(venv).sites[0], set[str]()
    facts: Json = {"roots": [], "read": []}
    (site / "_tdr_tree.py").write_text(_HOOK)
    (site / "_tdr_tree.pth").write_text("import _tdr_tree\n")
    for source in sources:
        seen |= set(Packages([site]).versions())
        unwanted = _unwanted(source, name, seen | set(source.hidden))
        for folder in filter(source.holds, (path for info in source.infos().values() for path in _origin(info))):
            facts["roots"] += [
                os.path.relpath(root, source.project) for root in (folder / "src", folder) if folder != source.project
            ]
        for entry in source.entries():
            targets = _editable_targets(entry)
            inside = [path for path in targets if source.holds(path)]
            folders = (path.parent if entry.suffix == ".py" else path for path in inside)
            facts["roots"] += [os.path.relpath(folder, source.project) for folder in folders]
            shadows = entry.name.removesuffix(".py") in modules
            if not (entry.name in unwanted or shadows or _VENV_OWN.fullmatch(entry.name)):
                facts["read"] += [str(path) for path in targets if source.neighbour(path)]
                if not inside:
                    _link_package(entry, site / entry.name)
                elif entry.suffix == ".pth":
                    (site / entry.name).write_text("".join(f"{path}\n" for path in targets if path not in inside))
        for script in source.scripts.glob("*") if source.scripts else ():
            _link_script(script, venv / "bin" / script.name)
    return facts


def write_metadata(project: Json, site: Path, scripts: Path, python: Path) -> None:
    """What installing a `[project]` table would give, less the code: its version, entry points and scripts."""
    if not re.fullmatch(r"[\w.-]+ [\w.!+]+", f"{project.get('name')} {project.get('version', '')}"):
        return
    folder = site / f"{canonical(str(project['name'])).replace('-', '_')}-{project['version']}.dist-info"
    folder.mkdir(parents=True, exist_ok=True)
    fields = {"Metadata-Version": "2.1", "Name": project["name"], "Version": project["version"]}
    fields["Summary"] = " ".join(str(project.get("description", "")).split())
    (folder / "METADATA").write_text("".join(f"{key}: {value}\n" for key, value in fields.items()), "utf-8")
    points = project.get("entry-points")
    groups = (points if isinstance(points, dict) else {}) | {"console_scripts": project.get("scripts")}
    tables = {group: table for group, table in groups.items() if isinstance(table, dict)}
    rows = (f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in table.items()) for group, table in tables.items())
    (folder / "entry_points.txt").write_text("".join(rows), "utf-8")
    for name, target in tables.get("console_scripts", {}).items():
        if call := re.fullmatch(r"\w[\w.-]* ([\w.]+) *: *((\w+)[\w.]*).*", f"{name} {target}"):
            code = f"import sys\nfrom {call[1]} import {call[3]}\nsys.exit({call[2]}())\n"
            _write_script(scripts / name, python, code.encode())


def link_node(source: Path, target: Path, checkout: Path | None, tree: Path) -> None:
    """Links to each package of a `node_modules`. Workspace packages lead to the tree, and caches are the tree's."""
    if target.is_symlink() or target.is_file():  # the commit's own
        return
    target.mkdir(exist_ok=True)
    for entry in source.iterdir():
        link = target / entry.name
        if entry.is_dir() and not entry.is_symlink() and (entry.name == ".bin" or entry.name.startswith("@")):
            link_node(entry, link, checkout, tree)
        elif not os.path.lexists(link) and not entry.name.startswith((".cache", ".vite", ".tmp", ".astro")):
            to = entry.readlink() if entry.is_symlink() else entry
            ours = checkout and to.is_relative_to(checkout) and "node_modules" not in to.parts
            link.symlink_to(tree / os.path.relpath(to, checkout) if ours else to)


def _unwanted(source: Packages, name: str, seen: set[str]) -> set[str]:
    """The top-level entries of the project's own code, and of packages that an earlier source gave."""
    unwanted, wanted = set[str](), set[str]()
    for info in (entry for entry in source.entries() if entry.suffix == ".dist-info"):
        package, tops = canonical(info.name.split("-")[0]), {info.name}
        with suppress(OSError):
            rows = csv.reader((info / "RECORD").read_text(errors="replace").splitlines())
            tops |= {row[0].split("/")[0] for row in rows if row}
        if package in seen:
            unwanted |= tops
        elif package == name or any(map(source.holds, _origin(info))):
            unwanted |= tops - {info.name}
        else:
            wanted |= tops
    return unwanted - wanted


def _origin(info: Path) -> Iterable[Path]:
    """The folder that a package was installed from."""
    from urllib.parse import unquote

    with suppress(OSError):
        text = (info / "direct_url.json").read_text(errors="replace")
        return [Path(unquote(url)) for url in re.findall(r'"file://(.*?)"', text) if "dir_info" in text]
    return []


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def _editable_targets(entry: Path) -> list[Path]:
    if entry.suffix == ".pth":
        pattern = r"^(/.*?)\s*$"
    elif re.fullmatch(r"_+editable_.*\.py", entry.name):
        pattern = r"""^(?:MAPPING\b|F\.map_module).*"""
    else:
        return []
    found = re.findall(pattern, entry.read_text(errors="replace"), re.MULTILINE) if entry.is_file() else []
    paths = found if entry.suffix == ".pth" else re.findall(r"""["'](/[^"']+)["']""", "\n".join(found))
    return [Path(os.path.realpath(path.removesuffix("/__init__.py"))) for path in paths]


def _link_package(entry: Path, link: Path) -> None:
    if not os.path.lexists(link):
        if entry.name in _RUNNER and not entry.is_symlink() and not (entry / "__pycache__").exists():
            shutil.copytree(entry, link, symlinks=True)  # to be compiled: the original may not be written to
        else:
            link.symlink_to(entry)
    elif all(path.is_dir() and not (path / "__init__.py").exists() for path in (entry, link)):
        parts = [*(link.readlink().iterdir() if link.is_symlink() else ()), *entry.iterdir()]
        if link.is_symlink():  # a namespace package that two sources share
            link.unlink()
            link.mkdir()
        for part in parts:
            _link_package(part, link / part.name)


def _link_script(script: Path, link: Path) -> None:
    if _VENV_OWN.fullmatch(script.name) or os.path.lexists(link) or not script.is_file():
        return
    with script.open("rb") as file:
        launch = None if script.is_symlink() else _LAUNCH.match(file.read(4096))
    if launch:
        _write_script(link, link.with_name("python"), script.read_bytes()[launch.end() :])
    else:
        link.symlink_to(script)


def _write_script(path: Path, python: Path, code: bytes) -> None:
    """By way of the shell, since a `#!` line cannot hold a space."""
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (os.fsencode(python), code))
    path.chmod(0o755)
