"""`tdr trust`: what a tracked home and the repository's `tdr.json` would do, and the user's decision on it."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdr import repository_keys
from tdr.errors import InputError
from tdr.home import Home, repository_root
from tdr.landing import BRANCH
from tdr.queue import repository, trust
from tdr.queue.trust import standing, tracked
from tdr.queue.trust.standing import FileRole, TrustStatus
from tdr.queue.trust.tracked import TrackedFile
from tdr.repository_keys import SettingNeedingTrust
from tdr.service import trust_effects
from tdr.settings import Settings

_GROUPED = {  # the parts of a home whose files are shown as one item: its title, and what they do
    FileRole.STATE: ("state/", "count as your approvals, saved work and spend"),
    FileRole.OTHER: ("other files", "may be shown to models"),
}
_MOST_NAMES = 10  # of the files in such an item


@dataclass(frozen=True)
class TrustItem:
    name: str
    trusted: bool
    does: list[str]


@dataclass(frozen=True)
class TrustReview:
    """What was shown to a person. `allow` trusts exactly this, whatever has changed since."""

    home: Home
    found: TrustStatus
    needing_trust: dict[Path, list[SettingNeedingTrust]]  # by repository
    items: list[TrustItem]

    @property
    def trusted(self) -> bool:
        return all(item.trusted for item in self.items)


def review(home: Home, start: Path | None) -> TrustReview:
    """It runs and sends nothing. `start` is a folder whose repository counts too, as for `tdr verify`."""
    found = standing.read_status(home)
    items = list(_home_items(home, found))
    needing_trust = {}
    for checkout in _repositories(home, start):
        needing_trust[checkout] = _settings_needing_trust(checkout, repository.followed(home, _own_settings(home)))
        allowed = trust.allowed_repository_keys(checkout)
        for setting in needing_trust[checkout]:
            does = f"{setting.name}: {json.dumps(setting.value)} ({setting.effect})"
            items.append(TrustItem(str(checkout / "tdr.json"), setting.digest in allowed, [does]))
    return TrustReview(home, found, needing_trust, items)


def allow(seen: TrustReview) -> None:
    trust.allow(seen.home, seen.found)
    for checkout, settings in seen.needing_trust.items():
        if settings:
            trust.allow_repository_keys(checkout, (setting.digest for setting in settings))
    _wake_daemon(seen.home)


def revoke(home: Home, start: Path | None) -> None:
    trust.revoke(home, _repositories(home, start))
    _wake_daemon(home)


def _wake_daemon(home: Home) -> None:
    """A daemon watches the settings files, so touching them makes it look again."""
    for file in (home.settings_file, home.models_file):
        with suppress(OSError):
            os.utime(file, follow_symlinks=False)


def _home_items(home: Home, found: TrustStatus) -> Iterator[TrustItem]:
    waiting = set(found.waiting)
    groups: dict[FileRole, list[TrackedFile]] = {role: [] for role in _GROUPED}
    for file, role in sorted(found.roles.items(), key=lambda pair: (pair[1].value, pair[0].path)):
        is_git_config = role == FileRole.STATE and file.path.name == "config"
        if role in groups and not is_git_config:
            groups[role].append(file)
        elif role != FileRole.TASK or file in waiting:
            yield TrustItem(trust.name_of(file, home), file not in waiting, trust_effects.describe_effects(file, role))
    for role, files in groups.items():
        if files:
            title, effect = _GROUPED[role]
            names = ", ".join(trust.name_of(file, home) for file in files[:_MOST_NAMES])
            yield TrustItem(title, waiting.isdisjoint(files), [f"{len(files)} in all, which {effect}: {names}"])


def _own_settings(home: Home) -> Settings:
    with suppress(InputError):
        return Settings.load(home.settings_file, tolerant=True)
    return Settings()


def _repositories(home: Home, start: Path | None) -> list[Path]:
    folders = [repository_root(start)] if start else []
    with suppress(InputError, OSError):
        folders.append(repository.locate(home, _own_settings(home)))
    return list(dict.fromkeys(tracked.real(folder) for folder in folders if folder and folder.is_dir()))


def _settings_needing_trust(checkout: Path, base: str) -> list[SettingNeedingTrust]:
    """Those of `tdr.json` as it is checked out, and wherever a task may start. A broken file asks for nothing."""
    versions = []
    with suppress(InputError):
        versions.append(Settings.load(checkout / "tdr.json", tolerant=True))
    if tracked.checkout_of(checkout) == checkout:
        for revision in (base, "HEAD", f"refs/heads/{BRANCH}"):
            with suppress(InputError, ValueError):
                content = tracked.ask_git(checkout, "cat-file", "blob", "--end-of-options", f"{revision}:tdr.json")
                versions.append(Settings.from_bytes(os.fsencode(content), "tdr.json", tolerant=True))
    by_digest: dict[str, SettingNeedingTrust] = {}
    for version in versions:
        by_digest |= {setting.digest: setting for setting in repository_keys.needing_trust(version.data)}
    return list(by_digest.values())
