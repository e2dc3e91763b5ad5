"""What a tree needs that git does not hold: generated files, the files named in `carry`, and `node_modules`."""

import os
import posixpath
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tdr.errors import InputError
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.store import Layer
from tdr.languages.python.environment.links import link_node
from tdr.languages.python.environment.manifests import Manifests
from tdr.languages.python.environment.python import NATIVE
from tdr.workspace.git import Git
from tdr.workspace.tree import Tree

_VERSION_FILE = re.compile(r"""\b(?:write[-_]to|version[-_]?file(?:_source)?)["']?\s*[=:]\s*["']?([\w./-]+\.py)""")
_NOT_CARRIED = (".git", ".tdr", ".venv", "venv", "node_modules", "__pycache__", ".tox", ".nox")


def version_files(manifests: Manifests) -> list[str]:
    """The files that the manifests say the build writes."""
    return _VERSION_FILE.findall(manifests.build_settings)


async def from_checkout(installer: Installer) -> tuple[dict[str, Path], dict[str, Path]]:
    """The checkout's ignored files that a build made, and its untracked files that `carry` names."""
    checkout, settings, files = installer.checkout, installer.settings, installer.files
    if checkout is None or not (checkout / ".git").exists():
        return {}, {}

    async def untracked(*options: str) -> list[str]:
        listing = await Git(checkout)("ls-files", "-zoi", *options)
        return [path for path in listing.split("\0")[:-1] if path not in files and (checkout / path).is_file()]

    generated, carried = [], []
    if any(path.endswith(".py") for path in files):
        kinds = r"_version\.py|__version__\.py|.*\.mo" + (r"|.*\.so" if any(map(NATIVE.fullmatch, files)) else "")
        named = version_files(installer.manifests)
        ignored = await untracked("--exclude-standard", "--directory")
        generated = [path for path in ignored if path in named or re.fullmatch(kinds, posixpath.basename(path))]
    if settings.carry:
        patterns = [os.path.relpath(p, checkout) if p.startswith(f"{checkout}/") else p for p in settings.carry]
        carried = await untracked(*(f"--exclude={pattern.removeprefix('./')}" for pattern in patterns))
        keys = (checkout / os.path.expanduser(settings.env_file or "")).resolve()
        carried = [path for path in carried if (checkout / path).resolve() != keys]
    barred = {name for name in _NOT_CARRIED if name == ".tdr" or not any(name in glob for glob in settings.carry)}
    first, second = (
        {p: checkout / p for p in paths if barred.isdisjoint(p.split("/"))} for paths in (generated, carried)
    )
    return first, second


def from_layer(layer: Layer) -> tuple[dict[str, Path], list[tuple[str, Path]]]:
    """The files and the `node_modules` folders that an install left in its tree."""
    root, files, modules = layer.folder / "files", dict[str, Path](), []
    for parent, folders, names in () if root.is_symlink() else os.walk(root):
        at = Path(parent).relative_to(root)
        links = [name for name in folders if Path(parent, name).is_symlink()]
        modules += [(str(at), Path(parent, name)) for name in folders if name == "node_modules" and name not in links]
        folders[:] = [name for name in folders if name not in _NOT_CARRIED and not name.endswith(".egg-info")]
        files |= {str(at / name): Path(parent, name) for name in names + links}
    return files, modules


def add(tree: Tree, files: Mapping[str, Path], modules: Sequence[tuple[str, Path]], checkout: Path | None) -> None:
    """Never over the commit's own files, nor through its links."""
    for path, source in files.items():
        with suppress(InputError, FileExistsError, NotADirectoryError, FileNotFoundError):
            if not os.path.lexists(tree.path / path):
                target = tree.locate(path)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)
                tree.ignored.append(path)
    for folder, source in modules:
        with suppress(InputError, FileNotFoundError, NotADirectoryError):
            link_node(source, tree.locate(folder) / "node_modules", checkout, tree.path)
