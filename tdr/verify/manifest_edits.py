"""Which edits to a manifest or a configuration file need no approval."""

import posixpath
from collections.abc import Iterator

from tdr.documents import Json
from tdr.encoding import decode
from tdr.languages.diff import FileDiff
from tdr.languages.manifests import is_lock_file, part_for
from tdr.languages.registry import languages
from tdr.languages.shared.tool_declarations import settings_in
from tdr.verify.policy import Policy


def says_the_same(file: FileDiff) -> bool:
    """Whether both versions hold the same data, in a format that is known."""
    if file.path.endswith((".yml", ".yaml")):
        events = _yaml_events(file.old)
        return bool(events) and events == _yaml_events(file.new)
    old = settings_in(file.path, file.old)
    return bool(old) and old == settings_in(file.path, file.new)


def altered_keys(file: FileDiff) -> list[str]:
    """As in `project.scripts`. None are known of a new file, or of one that is not TOML, JSON or INI."""
    if is_lock_file(file.path):
        return []
    old, new = settings_in(file.path, file.old), settings_in(file.path, file.new)
    if not old or not new:
        return []
    return list(_altered_keys(old, new))


def _altered_keys(old: Json, new: Json) -> Iterator[str]:
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            yield from (f"{key}.{inner}" for inner in _altered_keys(was, now))
        elif was != now:
            yield key


def _yaml_events(content: bytes | None) -> list[tuple[object, ...]]:
    """What its parser meets, before any reader gives that a meaning of its own. Nothing if it is broken."""
    import yaml  # slow to import, and seldom needed

    try:
        events = list(yaml.parse(content or b"", getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.YAMLError:
        return []
    fields = ("anchor", "tag", "implicit", "value")
    return [(type(event), *(getattr(event, name, None) for name in fields)) for event in events]


def only_describes(file: FileDiff) -> bool:
    """Whether a manifest differs only in what describes its own package: the version, the authors, links and such."""
    name = posixpath.basename(file.path)
    readers = [each.descriptions[name] for each in languages() if each.descriptions and name in each.descriptions]
    if not readers or not file.old or not file.new:
        return False
    try:
        return readers[0](decode(file.old)) == readers[0](decode(file.new))
    except (ValueError, RecursionError):
        return False


def declares_only_tools(file: FileDiff) -> bool:
    """Whether the edit adds test tools that TDR supplies, for development or to a lock file, and does nothing else."""
    if file.role != "manifest" or file.new is None:
        return False
    part = part_for(file.path)
    return part is not None and part.edits.declares_only_tools(file)


def may_be_installed(file: FileDiff) -> bool:
    """Whether the candidate's tests may run with its version of a manifest, though nobody has approved that."""
    return only_describes(file) or declares_only_tools(file)


def needs_no_approval(file: FileDiff, policy: Policy) -> bool:
    """Whether a manifest only declares test tools, or changes only as approved dependencies allow."""
    if declares_only_tools(file):
        return True
    if not policy.dependencies or file.new is None:
        return False
    if file.path.endswith((".toml", ".json", ".cfg")) and settings_in(file.path, file.new) is None:
        return False
    part = part_for(file.path)
    return part is None or part.edits.keeps_run_settings(file)
