"""An empty repository that makes `git clean` leave its folder alone, and the line that hides that folder from git."""

import os
import shutil
import tempfile
from pathlib import Path

from tdr.home import MARKER_NOTE, is_marker
from tdr.queue.trust.tracked import ask_git

# A line of an ignore file cannot hold a line break, so a wildcard stands for one.
_AS_PATTERN = str.maketrans({"\\": r"\\", "*": r"\*", "?": r"\?", "[": r"\[", " ": r"\ ", "\r": "?", "\n": "?"})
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
    names = ask_git(checkout, "--literal-pathspecs", "ls-files", "-z", "--", *places).split("\0")
    return {checkout / name for name in names if name}


def place(checkout: Path, folder: Path) -> bool:
    """Whether the folder now has one. It gets none unless git ignores it, since `git add -A` would then fail."""
    if folder == checkout:
        return False
    if (folder / ".git").exists() and _is_ignored(checkout, folder):
        return True
    exclude(checkout, folder)
    if not _is_ignored(checkout, folder):
        remove_marker(folder)  # a .gitignore takes it back in
        return False
    if not (folder / ".git").exists():
        with tempfile.TemporaryDirectory(dir=folder, prefix=".marker-") as scratch:
            for name, text in _FILES.items():
                file = Path(scratch, ".git", name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)
            Path(scratch, ".git").rename(folder / ".git")
    return True


def _is_ignored(checkout: Path, folder: Path) -> bool:
    return bool(ask_git(checkout, "check-ignore", "--", f"./{folder.relative_to(checkout)}", ok=(0, 1)))


def remove_marker(folder: Path) -> None:
    if is_marker(folder / ".git"):
        shutil.rmtree(folder / ".git")


def exclude(checkout: Path, path: Path) -> None:
    """Add the path to the repository's `info/exclude`, which is this clone's own and is never committed."""
    pattern = path.relative_to(checkout).as_posix().translate(_AS_PATTERN)
    line = os.fsencode(f"/{pattern}")
    file = checkout / ask_git(checkout, "rev-parse", "--git-path", "info/exclude").removesuffix("\n")
    before = file.read_bytes() if file.exists() else b""
    if line not in before.splitlines():
        file.parent.mkdir(exist_ok=True)
        with file.open("ab") as stream:
            stream.write(b"\n# TDR's own\n" + line + b"\n")
