"""What the user's git configuration says about a file's bytes, and a git that obeys it but runs no filter."""

import asyncio
import os
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from tdr.concurrency import finish_in_thread
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace.git import Git
from tdr.workspace.objects import Files, contents, index_info, joined, split

# With these, git reads and writes the stored bytes, and no attribute can hide a diff or choose a merge driver.
AS_STORED = "* -text -filter -ident -working-tree-encoding !eol !diff !merge\n"
_KEYS = r"^(core\.(autocrlf|eol|attributesfile)|filter\..*\.(clean|smudge|process)|lfs\.storage)$"
_MAX_REMEMBERED = 32

# By attribute and by the content of all that sets it: each path's value so far, or None if nothing sets it.
_remembered: dict[object, dict[str, str] | None] = {}


@dataclass(frozen=True)
class GitSettings:
    autocrlf: str = "false"
    eol: str = "native"
    local_attributes: str = ""  # the text of .git/info/attributes
    global_attributes: str = ""
    filters: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by name: its clean, smudge and process
    lfs_storage: str = "lfs"

    @classmethod
    async def read(cls, checkout: Path) -> Self:
        git = Git(checkout)
        _, output = await git.raw("config", "-z", "--get-regexp", _KEYS, ok=(0, 1))
        values: dict[str, str] = {}
        filters: dict[str, dict[str, str]] = {}
        for row in split(os.fsdecode(output)):
            key, has_value, value = row.partition("\n")
            values[key] = value if has_value else "true"
            if key.startswith("filter."):
                name, _, direction = key.removeprefix("filter.").rpartition(".")
                filters.setdefault(name, {})[direction] = value
        local = checkout / ".git/info/attributes"
        if not (checkout / ".git").is_dir():
            local = await git.path("info/attributes")
        usual = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/attributes"
        users = values.get("core.attributesfile", usual)
        local_text, global_text = await asyncio.to_thread(_attribute_texts, checkout, local, users)
        return cls(
            autocrlf=values.get("core.autocrlf", "false"),
            eol=values.get("core.eol", "native"),
            local_attributes=local_text,
            global_attributes=global_text,
            filters=filters,
            lfs_storage=values.get("lfs.storage") or "lfs",
        )

    @property
    def line_endings(self) -> str:
        """A section of a git configuration file."""
        return f"[core]\nautocrlf = {self.autocrlf}\neol = {self.eol}\n"


def _attribute_texts(checkout: Path, local: Path, users: str) -> tuple[str, str]:
    return _text(local), _text(checkout / os.path.expanduser(users))


def _text(file: Path) -> str:
    """Every byte is kept, since git gets it back."""
    if os.path.isfile(file) and os.access(file, os.R_OK):
        return os.fsdecode(file.read_bytes())
    return ""


@dataclass(frozen=True)
class PlainGit:
    """Git on the files in `work` and the mirror's objects. Its index and settings are in `folder`, which is TDR's."""

    mirror: Git
    folder: Path
    work: Path

    async def prepare(self, settings: GitSettings, last_rule: str = "* -filter") -> None:
        """Comes before any command. The last rule overrides all other attributes."""
        await finish_in_thread(self._write_settings, settings, last_rule)

    def _write_settings(self, settings: GitSettings, last_rule: str) -> None:
        own = self.folder / "git"
        for needed in (own / "refs", own / "info", self.work):
            needed.mkdir(parents=True, exist_ok=True)
        (own / "HEAD").write_text("ref: refs/heads/main\n")
        shutil.copyfile(self.mirror.folder / "config", own / "config")  # it says what the file system can do
        with (own / "config").open("a") as config:
            config.write(settings.line_endings)
        (own / "info/attributes").write_bytes(os.fsencode(f"{settings.local_attributes}\n{last_rule}\n"))
        (own / "global-attributes").write_bytes(os.fsencode(settings.global_attributes))

    @property
    def variables(self) -> dict[str, str]:
        return {"GIT_WORK_TREE": str(self.work), "GIT_INDEX_FILE": str(self.folder / "index")}

    async def __call__(
        self, *args: str, stdin: bytes | None = None, env: Mapping[str, str] = {}, ok: tuple[int, ...] = (0,)
    ) -> str:
        own = self.folder / "git"
        places = {"GIT_DIR": str(own), "GIT_OBJECT_DIRECTORY": str(self.mirror.objects)}
        options = ("-c", f"core.attributesFile={own / 'global-attributes'}", "-c", "core.safecrlf=false")
        variables = self.variables | places | dict(env)
        _, output = await Git(self.work, own=True).raw(*options, *args, stdin=stdin, env=variables, ok=ok)
        return os.fsdecode(output).removesuffix("\n")


def is_attribute_file(path: str) -> bool:
    return path == ".gitattributes" or path.endswith("/.gitattributes")


async def values(mirror: Git, settings: GitSettings, name: str, files: Files, paths: Collection[str]) -> dict[str, str]:
    """The attribute's value for those paths that have one, by the settings and the `.gitattributes` among `files`."""
    sources = {path: entry for path, entry in files.items() if is_attribute_file(path) and entry.is_file}
    known = await _values_so_far(mirror, settings, name, sources)
    if known is None:
        return {}
    unknown = [path for path in paths if path not in known]
    if unknown:
        found = await _ask_git(mirror, settings, name, sources, unknown)
        known |= {path: found.get(path, "") for path in unknown}
    return {path: known[path] for path in paths if known[path]}


async def _values_so_far(mirror: Git, settings: GitSettings, name: str, sources: Files) -> dict[str, str] | None:
    """The entry of `_remembered`, which the caller adds to."""
    key = (name, settings.local_attributes, settings.global_attributes, *sources.items())
    if key not in _remembered:
        texts = [settings.local_attributes, settings.global_attributes]
        texts += map(os.fsdecode, (await contents(mirror, sources)).values())
        is_set = any(f"{name}=" in text for text in texts)
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        _remembered[key] = {} if is_set else None
    return _remembered[key]


async def _ask_git(mirror: Git, settings: GitSettings, name: str, sources: Files, paths: list[str]) -> dict[str, str]:
    async with async_scratch_folder() as folder:
        git = PlainGit(mirror, folder, folder / "empty")
        await git.prepare(settings, last_rule="")
        await git("update-index", "-z", "--index-info", stdin=index_info(sources))
        return _parse(await git("check-attr", "--cached", "-z", "--stdin", name, stdin=joined(paths)))


async def filters_in_checkout(checkout: Path, paths: Collection[str]) -> dict[str, str]:
    """The filters that the user's own `git add` would use there now."""
    if not paths:
        return {}
    return _parse(await Git(checkout)("check-attr", "-z", "--stdin", "filter", stdin=joined(paths)))


def _parse(output: str) -> dict[str, str]:
    words = split(output)
    pairs = zip(words[::3], words[2::3], strict=True)
    return {path: value for path, value in pairs if value not in ("unspecified", "unset", "set")}
