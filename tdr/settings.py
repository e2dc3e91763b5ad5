"""`config/tdr.json`, or the `tdr.json` at the root of a repository."""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from tdr import hosts, redaction, repository_keys
from tdr.documents import Json, JsonDialect, check_version, parse_json, read_json
from tdr.errors import InputError
from tdr.validation import conform, schema

Number = int | float  # kept as it was written, so that 60 is not shown as 60.0

_GROUPS = ("budget", "limits")  # a key of these may also stand at the top of the file
_TRUSTED = "x-tdr-trusted"  # a key, so that it travels with a job to a worker

SETTINGS_FILES = ".tdr/config/tdr.json, or in a tdr.json that the base commit has"  # for advice


@dataclass(frozen=True)
class Service:
    """A shell command that runs beside the tests, and one that exits 0 once it is ready."""

    command: str
    ready: str = ""
    seconds: Number = 60


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The bars of the verifier's layers. A percentage that is not set depends on the tier."""

    coverage: Number | None = None
    mutation: Number | None = None
    mutants: int = 100
    complexity: int | None = None

    def least_coverage(self, tier: int) -> Number:
        usual = 95 if tier >= 3 else 80
        return usual if self.coverage is None else self.coverage

    def least_killed(self, tier: int) -> Number:
        usual = 80 if tier >= 3 else 60
        return usual if self.mutation is None else self.mutation


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Commands are shell text. `schemas/tdr.json` gives each key's meaning."""

    data: Json = field(default_factory=dict)  # the keys that were set, cleaned; `parse` gives the same again
    source: str = field(default="config/tdr.json", compare=False)
    warnings: tuple[str, ...] = ()  # about keys that have no effect
    repo: str | None = None
    base: str | None = None
    python: str | None = None
    setup: str | None = None
    carry: tuple[str, ...] = ()
    test: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    services: tuple[Service, ...] = ()
    env_file: str | None = None
    protect: tuple[str, ...] = ()
    thresholds: Thresholds = field(default_factory=Thresholds)
    smoke: str | None = None
    layers: Mapping[str, str] = field(default_factory=dict)
    waive: tuple[str, ...] = ()
    sandbox: str = "auto"
    hosts: tuple[str, ...] = ()
    command_seconds: Number = 600
    memory_mb: int = 4096
    disk_mb: int = 10240
    workers: int = 2
    heartbeat: str = "*/5 * * * *"
    hours: str | None = None
    timezone: str | None = None
    spec_approval: str = "advanced"
    task_usd: Number = 5
    day_usd: Number = 100
    notify: tuple[str, ...] = ()
    cluster: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, data: Json, source: str = "config/tdr.json", *, tolerant: bool = False) -> Self:
        """A stray key raises SettingsNotUsable, or with `tolerant` is a warning."""
        clean, warnings = conform(_grouped(data, source), "tdr", source, tolerant=tolerant)
        check_version(clean, 1, source)
        redaction.learn_settings(clean)
        hosts.require_valid(clean.get("hosts", ()), f'{source}: "hosts" is wrong:')
        settings = msgspec.convert(_as_fields(clean), cls)
        return replace(settings, data=clean, source=source, warnings=tuple(warnings))

    @classmethod
    def load(cls, path: Path, *, tolerant: bool = False) -> Self:
        """A missing file means the defaults."""
        try:
            return cls.parse(read_json(path, syntax=JsonDialect.COMMENTS), str(path), tolerant=tolerant)
        except FileNotFoundError:
            return cls()

    @classmethod
    def from_bytes(cls, content: bytes, source: str, *, tolerant: bool = False) -> Self:
        """From a file's content in a commit."""
        data = parse_json(content, source, JsonDialect.COMMENTS)
        if not isinstance(data, dict):
            raise InputError(f"{source}: expected one JSON object, in {{...}}.")
        return cls.parse(data, source, tolerant=tolerant)

    def with_keys(self, keys: Json) -> Self:
        """These settings with some keys replaced."""
        return self.parse(self.data | keys, self.source) if keys else self

    def trusting(self, digests: Collection[str]) -> Self:
        """With the digests of those settings of the repository's `tdr.json` that the user has allowed."""
        data = _untrusting(self.data)
        return replace(self, data=data | {_TRUSTED: sorted(digests)} if digests else data)

    def with_repository(self, repository: "Settings") -> Self:
        """These settings, with what the repository's may add. The warnings say what of that is left out."""
        own, offered = _untrusting(self.data), _untrusting(repository.data)
        if not offered:
            return replace(self, data=own)
        limits = {name: getattr(self, name) for group in _GROUPS for name in _keys_of(group)}
        data, left_out = repository_keys.combine(own, limits, offered, self.data.get(_TRUSTED, ()))
        warnings = (*self.warnings, *(f"{repository.source}: {note}" for note in left_out))
        return replace(self.parse(data, self.source), warnings=warnings)


def _as_fields(clean: Json) -> Json:
    """The file's keys in the one form that `Settings` has for each."""
    fields = {key: value for key, value in clean.items() if key in schema("tdr")["properties"]}
    for group in _GROUPS:
        fields |= {key: value for key, value in fields.pop(group, {}).items() if key in _keys_of(group)}
    for key in fields.keys() & {"setup", "test", "smoke"}:
        fields[key] = _shell(fields[key])
    fields["services"] = [_command(item) for item in _entries(fields.get("services", [])).values()]
    fields["layers"] = {name: _command(item)["command"] for name, item in _entries(fields.get("layers", [])).items()}
    if "sandbox" in fields:
        fields["sandbox"] = fields["sandbox"].strip().lower()
    return fields


def _untrusting(data: Json) -> Json:
    return {key: value for key, value in data.items() if key != _TRUSTED}


def _keys_of(group: str) -> list[str]:
    return list(schema("tdr")["properties"][group]["properties"])


def _grouped(data: Json, source: str) -> Json:
    """Move a key such as `day_usd` from the top of the file into its group, where the schema checks it."""
    data = dict(data)
    for group in _GROUPS:
        for key in _keys_of(group):
            value, members = data.pop(key, None), data.get(group) or {}
            if value is None or not isinstance(members, dict):
                continue
            if members.get(key) not in (None, value):
                raise InputError(f'{source}: "{key}" is given twice, at the top and in "{group}". Remove one.')
            data[group] = members | {key: value}
    return data


def _shell(command: str | list[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def _entries(value: Any) -> Json:
    """Commands by name, from a list of them, an object of them, or just one."""
    if isinstance(value, dict) and "command" not in value:
        return value
    entries = {}
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        unnamed = f"own-{number}"
        entries[item.get("name", unnamed) if isinstance(item, dict) else unnamed] = item
    return entries


def _command(entry: Any) -> Json:
    """An entry of `services` or `layers` as an object whose commands are shell text."""
    if not isinstance(entry, dict):
        return {"command": _shell(entry)}
    return entry | {"command": _shell(entry["command"]), "ready": _shell(entry.get("ready", ""))}
