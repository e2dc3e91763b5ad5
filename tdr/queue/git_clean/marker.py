"""An empty repository that makes `git clean` spare its folder, and the line that hides that folder from git."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from tdr.home import MARKER_NOTE, is_marker
from tdr.queue.trust.tracked import POINTERS

_FILES = {
    "HEAD": "ref: refs/heads/none\n",
    # Being bare, it is nobody's working tree: git that is run in the folder refuses to add, clean or name a root.
    "config": "[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
    "objects/.keep": "",
    "refs/.keep": "",
    MARKER_NOTE: "TDR made this empty repository so that git clean spares the folder around it.\n",
}


def tracked(checkout: Path, folder: Path) -> set[Path]:
    """The files that git tracks in a home's own folders, and in a `.tdr` anywhere."""
    places = [folder] if folder.name == ".tdr" else [folder / name for name in ("tasks", "config", "logs", "state")]
    names = _git(checkout, "--literal-pathspecs", "ls-files", "-z", "--", *places).split("\0")
    return {checkout / name for name in names if name}


def place(checkout: Path, folder: Path) -> bool:
    """Whether the folder now has one. It gets none unless git ignores it, since `git add -A` would then fail."""
    if folder == checkout:
        return False
    exclude(checkout, folder)
    try:
        _git(checkout, "check-ignore", "--quiet", "--", f"./{folder.relative_to(checkout)}")
    except subprocess.CalledProcessError as error:
        if error.returncode != 1:
            raise
        remove(folder)  # a .gitignore takes it back in
        return False
    if not (folder / ".git").exists():
        with tempfile.TemporaryDirectory(dir=folder, prefix=".marker-") as scratch:
            for name, text in _FILES.items():
                file = Path(scratch, ".git", name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)
            Path(scratch, ".git").rename(folder / ".git")
    return True


def remove(folder: Path) -> None:
    if is_marker(folder / ".git"):
        shutil.rmtree(folder / ".git")


def exclude(checkout: Path, path: Path) -> None:
    """Add the path to the repository's `info/exclude`, which is this clone's own and is never committed."""
    literal = re.sub(r"([\\*?\[ ])", r"\\\1", path.relative_to(checkout).as_posix())
    line = os.fsencode("/" + re.sub("[\r\n]", "?", literal))
    file = checkout / _git(checkout, "rev-parse", "--git-path", "info/exclude").removesuffix("\n")
    before = file.read_bytes() if file.exists() else b""
    if line not in before.splitlines():
        file.parent.mkdir(exist_ok=True)
        with file.open("ab") as stream:
            stream.write(b"\n# TDR's own\n" + line + b"\n")


def _git(checkout: Path, *arguments: str | Path) -> str:
    env = {name: value for name, value in os.environ.items() if name not in POINTERS}
    argv = ["git", "-C", checkout, "-c", "core.fsmonitor=false", *arguments]
    return os.fsdecode(subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout)
