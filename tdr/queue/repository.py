"""Which repository a home works on, and which of its branches is followed."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from tdr.concurrency import finish_in_thread
from tdr.errors import InputError, MachineFault, TdrError
from tdr.home import Home, repository_root
from tdr.queue import blocking_git, damage, saved
from tdr.sandbox.kills import TRIES
from tdr.settings import Settings

_NOT_THE_USERS_FILES = {".tdr", ".claude", ".agents", ".mcp.json", ".DS_Store"}


class _Followed(msgspec.Struct, kw_only=True):
    version: int = 1
    base: str


def locate(home: Home, settings: Settings) -> Path:
    """The repository's folder. One that is empty, or not there yet, becomes a repository when a task first runs."""
    folder = _named_folder(home, settings)
    if _is_repository(folder):
        return folder
    around = repository_root(folder)
    if around and (home.hidden or settings.repo):
        return around
    if folder.exists() and set(os.listdir(folder)) - _NOT_THE_USERS_FILES:
        raise InputError(
            f"{folder} has files but is no git repository, and TDR works from commits. "
            'Make it one, then try again: git init && git add -A && git commit -m "Start"'
        )
    return folder


def _named_folder(home: Home, settings: Settings) -> Path:
    if not settings.repo:
        return home.root.parent if home.hidden else home.root / "workspace"
    folder = (home.root / os.path.expanduser(settings.repo)).resolve()
    if home.hidden and folder == home.root:
        return home.root.parent
    if not folder.is_dir():
        raise InputError(f'{home.settings_file}: "repo" is wrong: there is no folder {folder}. Give its path.')
    return folder


async def ensure_repository(home: Home, settings: Settings) -> tuple[Path, str]:
    """The repository, made if need be, and the name of the base branch, which is saved on first use."""
    from tdr.workspace.git import Git  # here and below: an idle tick only locates the repository

    folder = locate(home, settings)
    git = Git(folder)
    if not _is_repository(folder):
        folder.mkdir(parents=True, exist_ok=True)
        no_default, _ = await git.raw("config", "init.defaultBranch", ok=(0, 1))
        naming = ["--initial-branch=main"] if no_default else []
        await git.raw("init", "--quiet", *naming, ok=(0, 128))
    if settings.base:
        return folder, settings.base
    base = await finish_in_thread(note_base, home, folder)
    if not await git.resolve(base):  # it was renamed, or has no commit yet
        _base_file(home).unlink(missing_ok=True)
        base = await finish_in_thread(note_base, home, folder)
    return folder, base


def note_base(home: Home, checkout: Path) -> str:
    """The branch that was checked out when this was first asked."""
    file = _base_file(home)
    try:
        return saved.load(file, _Followed).base
    except FileNotFoundError:
        pass
    except saved.Damaged:
        lost = 'TDR follows the branch that is checked out. For another, set "base" in config/tdr.json.'
        damage.keep(home, file, lost)
        file.unlink(missing_ok=True)
    if not (_is_repository(checkout) and shutil.which("git")):
        return "HEAD"
    base = _checked_out(checkout)
    saved.write(file, _Followed(base=base))
    return base


def followed(home: Home, settings: Settings) -> str:
    """The base, for those who only look."""
    with suppress(InputError, OSError):
        return settings.base or saved.load(_base_file(home), _Followed).base
    return "HEAD"


async def settings_of_base(home: Home, settings: Settings) -> Settings:
    """The `tdr.json` of the base, for those who only look. Raises InputError if that file is broken."""
    from tdr.workspace.git import Git

    try:
        git = Git(locate(home, settings))
        if not (git.folder / ".git").exists():
            return Settings()
        name = f"{followed(home, settings)}:tdr.json"
        offline = {"GIT_NO_LAZY_FETCH": "1"}
        status, content = await git.raw("cat-file", "blob", "--end-of-options", name, env=offline, ok=(0, 128))
    except TdrError:  # whatever needs the repository says why there is none
        return Settings()
    return Settings() if status else Settings.from_bytes(content, str(git.folder / "tdr.json"))


def _base_file(home: Home) -> Path:
    return home.state / "repository.json"


def _checked_out(checkout: Path) -> str:
    ended = blocking_git.run_git(checkout, "symbolic-ref", "--quiet", "HEAD")
    if ended.returncode < 0:
        raise MachineFault(f"git was killed {TRIES} times in {checkout}. See that the machine has memory to spare.")
    return os.fsdecode(ended.stdout).strip() or "HEAD"


def _is_repository(folder: Path) -> bool:
    return repository_root(folder) == folder or ((folder / "objects").is_dir() and (folder / "HEAD").is_file())
