"""The one decision on what a repository may make TDR do.

`tracked` finds what git put into a home, `history` tells the user's own commits from pulled ones, `record` holds what
the user has allowed, and `standing` puts the three together.
"""

import hashlib
import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tdr.documents import JsonDialect, read_json
from tdr.errors import InputError, MachineFault, SettingsNotUsable, TdrError
from tdr.home import Home, cache_dir
from tdr.queue import repository
from tdr.queue.trust import standing, tracked
from tdr.queue.trust.record import TrustRecord
from tdr.queue.trust.standing import FileRole, TrustStatus
from tdr.queue.trust.tracked import TrackedFile, TrustUnchecked, real
from tdr.settings import Settings
from tdr.text import one_line

_NAMED = 3  # files in a message
_REPOSITORY_SETTINGS = "tdr.json"


class Untrusted(SettingsNotUsable):
    """The home has files from git that the user has not allowed."""


def require_trusted(home: Home) -> None:
    """Call it after reading a file and before acting on it, so that no pull can come in between."""
    found = standing.read_status(home)
    if not found.waiting:
        return
    names = [one_line(name_of(file, home)) for file in found.waiting]
    listed = ", ".join(names[:_NAMED])
    if len(names) > _NAMED:
        listed += f" and {len(names) - _NAMED} more"
    was_trusted = found.record and found.record.shared
    cause = f"git has changed {listed} since you trusted it" if was_trusted else f"git tracks {listed}"
    command = trust_command(home)
    raise Untrusted(
        f"The home {home.root} is not trusted: {cause}. A home can run commands and send your keys anywhere, so TDR "
        f"does nothing with it. See what it would do: {command} --show. Then allow it: {command}"
    )


def require_own_state(home: Home) -> None:
    """For a running task: it keeps the settings that it began with, but reads `state/` all along."""
    if tracked.files([home.state]) and standing.read_status(home).waits(FileRole.STATE, FileRole.LINK):
        raise MachineFault(
            f"Git has written to {home.state} while a task was running, so the task has stopped. "
            f"See what came: {trust_command(home)} --show. Then allow it: {trust_command(home)}"
        )


def trust_command(home: Home) -> str:
    with suppress(InputError, OSError):
        if Home.find().root == home.root:
            return "tdr trust"
    return f"TDR_HOME={shlex.quote(str(home.root))} tdr trust"


def name_of(file: TrackedFile, home: Home) -> str:
    root = real(home.root)
    return str(file.path.relative_to(root)) if root in file.path.parents else str(file.path)


def settings(home: Home, *, tolerant: bool = False) -> Settings:
    """The home's settings, if it is trusted."""
    try:
        data = read_json(home.settings_file, syntax=JsonDialect.COMMENTS)
    except FileNotFoundError:
        data = {}
    finally:
        require_trusted(home)
    given = Settings.parse(data, str(home.settings_file), tolerant=tolerant) if data else Settings()
    return with_allowed_repository_keys(home, given)


def with_allowed_repository_keys(home: Home, given: Settings) -> Settings:
    """The settings, with what the user has allowed the repository's `tdr.json`."""
    try:
        return given.trusting(allowed_repository_keys(repository.locate(home, given)))
    except (InputError, OSError):  # whatever needs the repository says why there is none
        return given


def for_reading(home: Home) -> Home:
    """The home without what is unsafe even to look at: git obeys a mirror's `config`, and a link leads anywhere."""
    try:
        found = standing.read_status(home)
        has_link, has_state = found.waits(FileRole.LINK), found.waits(FileRole.STATE)
    except TrustUnchecked:
        has_link = has_state = True
    if not (has_link or has_state):
        return home
    home_id = hashlib.sha256(os.fsencode(home.root)).hexdigest()[:16]
    empty = cache_dir() / "untrusted" / home_id
    return replace(home, other_state=empty / "state", other_logs=empty / "logs" if has_link else None)


def allows_settings(home: Home, checkout: Path, version: str) -> bool:
    """Whether this version of the home's `config/tdr.json`, which need not be checked out, is trusted."""
    file = TrackedFile(checkout, home.settings_file, frozenset([version]))
    record = TrustRecord.load("home", home.root)
    if record is None:
        return standing.has_only_defaults(file, FileRole.SETTINGS)
    return version in record.of(file.path) or any(standing.own_edits([file], record))


def remember(home: Home) -> None:
    """Note that a home in use is the user's own, and its files as they stand, since git forgets who made them."""
    with suppress(TdrError, OSError):  # at worst, the user is asked
        found = standing.read_status(home)
        if not found.waiting and (found.cleared or found.record is None):
            _record(home, found, found.cleared).save()


def allow(home: Home, found: TrustStatus) -> None:
    """Allow just the versions that were `found`, and so shown."""
    if found.roles:
        replace(_record(home, found, found.roles), shared=True).save()


def _record(home: Home, found: TrustStatus, files: Iterable[TrackedFile]) -> TrustRecord:
    record = found.record or TrustRecord.new("home", home.root)
    for file in files:
        record.add(file.path, file.versions)
    return record


def allowed_repository_keys(checkout: Path) -> set[str]:
    """The digests of what the repository's `tdr.json` is allowed beyond test and verifier keys."""
    record = TrustRecord.load("repository", checkout)
    return record.of(_REPOSITORY_SETTINGS) if record else set()


def allow_repository_keys(checkout: Path, digests: Iterable[str]) -> None:
    record = TrustRecord.load("repository", checkout) or TrustRecord.new("repository", checkout)
    record.add(_REPOSITORY_SETTINGS, frozenset(digests))
    record.save()


def revoke(home: Home, checkouts: Iterable[Path]) -> None:
    TrustRecord.new("home", home.root).delete()
    for checkout in checkouts:
        TrustRecord.new("repository", checkout).delete()
