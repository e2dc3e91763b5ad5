"""Which repository a home works on, and which of its branches is followed."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from tdr.documents import read_json, write_json
from tdr.errors import InputError, MachineFault, TdrError
from tdr.home import Home, repository_root
from tdr.queue import damage
from tdr.sandbox.kills import TRIES
from tdr.settings import Settings
from tdr.workspace.git import Git


def locate(home: Home, settings: Settings) -> Path:
    """The repository's folder. One that is empty, or not there yet, becomes a repository when a task first runs."""
    if settings.repo:
        folder = (home.root / os.path.expanduser(settings.repo)).resolve()
        folder = home.root.parent if home.hidden and folder == home.root else folder
        if not folder.is_dir():
            raise InputError(f'{home.settings_file}: "repo" is wrong: there is no folder {folder}. Give its path.')
    else:
        folder = home.root.parent if home.hidden else home.root / "workspace"
    if _is_repository(folder):
        return folder
    if (home.hidden or settings.repo) and (root := repository_root(folder)):
        return root
    if folder.exists() and set(os.listdir(folder)) - {".tdr", ".claude", ".agents", ".mcp.json", ".DS_Store"}:
        raise InputError(
            f"{folder} has files but is no git repository, and TDR works from commits. "
            'Make it one, then try again: git init && git add -A && git commit -m "Start"'
        )
    return folder


async def prepare(home: Home, settings: Settings) -> tuple[Path, str]:
    """The repository, made if need be, and the name of the base branch, which is saved on first use."""
    folder = locate(home, settings)
    git = Git(folder)
    if not _is_repository(folder):
        folder.mkdir(parents=True, exist_ok=True)
        status, _ = await git.raw("config", "init.defaultBranch", ok=(0, 1))
        await git.raw("init", "--quiet", *(["--initial-branch=main"] if status else []), ok=(0, 128))
    if settings.base:
        return folder, settings.base
    if not await git.resolve(note_base(home, folder)):  # it was renamed, or has no commit yet
        (home.state / "repository.json").unlink(missing_ok=True)
    return folder, note_base(home, folder)


def note_base(home: Home, checkout: Path) -> str:
    """The branch that was checked out when this was first asked."""
    file = home.state / "repository.json"
    if file.exists() and not _names_a_base(file):
        lost = 'TDR follows the branch that is checked out. For another, set "base" in config/tdr.json.'
        damage.keep(home, file, lost)
        file.unlink(missing_ok=True)
    if not file.exists() and _is_repository(checkout) and shutil.which("git"):
        write_json(file, {"version": 1, "base": _checked_out(checkout)})
    return str(read_json(file).get("base")) if file.exists() else "HEAD"


def followed(home: Home, settings: Settings) -> str:
    """The base, for those who only look."""
    with suppress(InputError, OSError):
        return settings.base or str(read_json(home.state / "repository.json").get("base", "HEAD"))
    return "HEAD"


async def offered(home: Home, settings: Settings) -> Settings:
    """The `tdr.json` of the base, for those who only look. Raises InputError if that file is broken."""
    try:
        git = Git(locate(home, settings))
        if not (git.folder / ".git").exists():
            return Settings()
        name, offline = f"{followed(home, settings)}:tdr.json", {"GIT_NO_LAZY_FETCH": "1"}
        status, content = await git.raw("cat-file", "blob", "--end-of-options", name, env=offline, ok=(0, 128))
    except TdrError:  # whatever needs the repository says why there is none
        return Settings()
    return Settings() if status else Settings.from_bytes(content, str(git.folder / "tdr.json"))


def _checked_out(checkout: Path) -> str:
    for _ in range(TRIES):
        git = subprocess.run(["git", "-C", checkout, "symbolic-ref", "--quiet", "HEAD"], capture_output=True)
        if git.returncode >= 0:
            return os.fsdecode(git.stdout).strip() or "HEAD"
    raise MachineFault(f"git was killed {TRIES} times in {checkout}. See that the machine has memory to spare.")


def _names_a_base(file: Path) -> bool:
    try:
        return isinstance(read_json(file).get("base"), str)
    except (InputError, FileNotFoundError):
        return False


def _is_repository(folder: Path) -> bool:
    return repository_root(folder) == folder or ((folder / "objects").is_dir() and (folder / "HEAD").is_file())
