"""Reading a manifest of any language. One whose language has no `Dependencies` part is read by its look."""

import posixpath

from tdr.languages.environments.lock_files import Pin
from tdr.languages.parts.dependencies import Dependencies
from tdr.languages.registry import languages
from tdr.languages.shared.manifest_tables import Dependency, hosts_in_lock_file, read_any_manifest

_USUAL_LOCK_SUFFIXES = (".lock", ".sum")


def part_for(path: str) -> Dependencies | None:
    """The part that reads this manifest."""
    for language in languages():
        if language.dependencies and language.dependencies.manifests.reads(path):
            return language.dependencies
    return None


def is_lock_file(path: str) -> bool:
    part = part_for(path)
    if part is None:
        return path.endswith(_USUAL_LOCK_SUFFIXES)
    return part.manifests.is_lock_file(path)


def dependencies_in(path: str, text: str) -> set[Dependency]:
    """What it asks to have installed, and from where; of a lock file, only the hosts. Raises ValueError."""
    if is_lock_file(path):
        return hosts_in_lock_file(text)
    part = part_for(path)
    if part is None:
        return read_any_manifest(path, text)
    return part.manifests.dependencies(path, text)


def included_names(path: str, text: str) -> set[str]:
    """The base names of the files from which it takes further dependencies."""
    part = part_for(path)
    if part is None or is_lock_file(path):
        return set()
    return part.manifests.included_names(path, text)


def pins_in(path: str, text: str) -> frozenset[Pin]:
    """Raises ValueError if the lock file is broken, or of a kind that is not known."""
    part = part_for(path)
    if part is None:
        raise ValueError(f"TDR cannot read a {posixpath.basename(path)}")
    return part.manifests.pins(path, text)
