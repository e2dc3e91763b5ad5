"""The tool that installs a project's npm packages: npm, pnpm, Yarn or Bun, and which version of it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from tdr.languages.environments.tables import TextFiles, table_at, tables, yaml
from tdr.languages.environments.version_ranges import in_range, range_alternatives
from tdr.languages.javascript.package_json import LOCK_FILES
from tdr.languages.javascript.workspaces.members import PNPM_WORKSPACE

# Each shows whose project one with no lock file is. Another tool would not obey the registries that it names.
SETTINGS_FILES = {PNPM_WORKSPACE: "pnpm", ".yarnrc.yml": "yarn", ".yarnrc": "yarn", "bunfig.toml": "bun"}

_MODERN_YARN = "@yarnpkg/cli-dist"
_PACKAGE_MANAGER = re.compile(r"(npm|pnpm|yarn|bun)@[\^~]?(\d[\w.-]*)")
_ANY_RECENT_PNPM = "^9 || ^10"
_PNPM_FOR_LOCK = {"5.1": "7", "5.2": "7", "5.3": "7", "5.4": "7", "6.0": "8", "6.1": "8"}
_PNPM_FOR_OLD_NODE = "<7.33 || >=8 <8.4"  # these cannot download under Node 20
_YARN_FOR_LOCK = {"4": "2", "5": "3", "6": "3", "8": "4.12"}


@dataclass(frozen=True, kw_only=True)
class NodeCommands:
    locked: str  # installs exactly the lock file, and fails if that is out of date
    add: str
    check: str  # fails if the lock file is out of date
    relock: str
    no_scripts: str = "--ignore-scripts"
    rebuild: str = "npm rebuild"  # runs one installed package's scripts


_COMMANDS = {
    "npm": NodeCommands(
        locked="ci",
        add="install",
        check="ci --dry-run --ignore-scripts",
        relock="install --package-lock-only --ignore-scripts",
    ),
    "pnpm": NodeCommands(
        locked="install --frozen-lockfile",
        add="add --ignore-workspace-root-check",
        check="install --frozen-lockfile --lockfile-only --ignore-scripts",
        relock="install --no-frozen-lockfile --lockfile-only --ignore-scripts",
        rebuild="pnpm rebuild --recursive",
    ),
    "yarn": NodeCommands(
        locked="install --frozen-lockfile",
        add="add -W",
        check="install --frozen-lockfile --ignore-scripts",
        relock="install --ignore-scripts",
    ),
    _MODERN_YARN: NodeCommands(
        locked="install --immutable",
        add="add",
        check="install --immutable --mode=skip-build",
        relock="install --mode=update-lockfile",
        no_scripts="--mode=skip-build",
    ),
    "bun": NodeCommands(
        locked="install --frozen-lockfile",
        add="add",
        check="install --frozen-lockfile --dry-run",
        relock="install --lockfile-only",
    ),
}


@dataclass(frozen=True)
class NodeManager:
    name: str
    versions: str  # those that can do the job
    lock: str  # "" if the project has none
    options: tuple[str, ...] = ()  # for each of its commands
    in_repository: bool = False  # Yarn's `yarnPath` names the program itself

    @classmethod
    def of(cls, manifests: TextFiles) -> Self:
        """By what package.json asks for, or else by the lock file."""
        name, pinned = _asked_for(manifests)
        locks = [lock for lock in LOCK_FILES if lock in manifests.contents]
        own = [lock for lock in locks if LOCK_FILES[lock] == name]
        if locks and not own:
            name, pinned, own = LOCK_FILES[locks[0]], "", locks
        if not name:
            name = next((tool for path, tool in SETTINGS_FILES.items() if path in manifests.contents), "npm")
        lock = next(iter(own), "")
        versions = _versions(name, pinned, manifests, lock)
        return cls(name, versions, lock, in_repository=name == "yarn" and _has_yarn_path(manifests))

    @property
    def is_modern_yarn(self) -> bool:
        return self.name == "yarn" and (self.in_repository or not self.versions.lstrip("^~").startswith("1"))

    @property
    def requirement(self) -> str:
        """What to get from npm. Any Yarn hands over to the one in the repository."""
        if self.in_repository:
            return "yarn@1"
        package = _MODERN_YARN if self.is_modern_yarn else self.name
        return f"{package}@{self.versions}"

    @property
    def commands(self) -> NodeCommands:
        return _COMMANDS[_MODERN_YARN if self.is_modern_yarn else self.name]

    def alternatives(self, manifests: TextFiles) -> list[Self]:
        """What may have written a lock file that this one refuses. Each keeps to that file, and drops no package.

        An older tool is left out if it would pass over a setting, since it could then take a package's namesake.
        """
        if self.versions == _ANY_RECENT_PNPM and self.lock and _suits_pnpm_9(manifests):
            return [replace(self, versions="9")]
        if self.name != "npm":
            return []
        if not self.lock:
            return [replace(self, options=("--force",))]  # past a conflict between peers
        found = [replace(self, options=("--legacy-peer-deps",)), replace(self, versions="10")]
        suits_npm_6 = manifests.json("package.json").keys().isdisjoint(("workspaces", "overrides"))
        if suits_npm_6 and manifests.json(self.lock).get("lockfileVersion", 1) == 1:
            found.append(replace(self, versions="6"))
        return found


def _asked_for(manifests: TextFiles) -> tuple[str, str]:
    """A tool's name and versions; empty where package.json does not say."""
    package_json = manifests.json("package.json")
    named = _PACKAGE_MANAGER.match(str(package_json.get("packageManager")))
    if named:
        return named[1], named[2]
    for engine in dev_engines(manifests, "packageManager"):
        if engine.get("name") in LOCK_FILES.values():
            versions = engine.get("version", "")
            return engine["name"], versions if range_alternatives(versions) else ""
    return "", ""


def dev_engines(manifests: TextFiles, kind: str) -> list[dict[str, str]]:
    """`devEngines` has one entry of a kind, or a list of them."""
    listed = table_at(manifests.json("package.json"), "devEngines").get(kind)
    entries = tables(listed) or [table_at(listed)]
    return [{key: str(value) for key, value in entry.items()} for entry in entries]


def _versions(name: str, pinned: str, manifests: TextFiles, lock: str) -> str:
    head = manifests.text(lock)[:500]  # its format is in its first lines, which spares parsing a large file
    if name == "npm":
        return "*"  # the one that came with Node
    if name == "pnpm":
        return _versions_of_pnpm(pinned, head)
    if name == "yarn":
        return pinned or _versions_of_yarn(head, ".yarnrc.yml" in manifests.contents)
    return pinned or "*"


def _versions_of_pnpm(pinned: str, head: str) -> str:
    if pinned and not in_range(pinned, _PNPM_FOR_OLD_NODE):
        return pinned
    return _PNPM_FOR_LOCK.get(_number_after("lockfileVersion:", head), _ANY_RECENT_PNPM)


def _versions_of_yarn(head: str, has_modern_settings: bool) -> str:
    lock_format = _number_after("version:", head.partition("__metadata:")[2])
    if lock_format or (has_modern_settings and not head):
        return _YARN_FOR_LOCK.get(lock_format, "4")
    return "1"


def _suits_pnpm_9(manifests: TextFiles) -> bool:
    with suppress(ValueError):
        return table_at(yaml(manifests.text(PNPM_WORKSPACE))).keys() <= {"packages", "catalog", "catalogs"}
    return False


def _has_yarn_path(manifests: TextFiles) -> bool:
    with suppress(ValueError):
        return "yarnPath" in table_at(yaml(manifests.text(".yarnrc.yml")))
    return False


def _number_after(key: str, text: str) -> str:
    return text.partition(key)[2].partition("\n")[0].strip(" '\"\r")
