"""`config/tdr.json`, or the `tdr.json` at the root of a repository."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from tdr.documents import Json, check_version, conform, read_json


@dataclass(frozen=True)
class Service:
    """A shell command that runs beside the tests, and one that exits 0 once it is ready."""

    command: str
    ready: str = ""
    seconds: float = 60


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Commands are shell text. `schemas/tdr.json` gives each key's meaning."""

    data: Json = field(default_factory=dict)  # the keys that were set, cleaned; `parse` gives the same again
    warnings: tuple[str, ...] = ()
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
    thresholds: Mapping[str, float] = field(default_factory=dict)
    smoke: str | None = None
    layers: Mapping[str, str] = field(default_factory=dict)
    waive: tuple[str, ...] = ()
    sandbox: str = "auto"
    command_seconds: float = 600
    memory_mb: int = 4096
    workers: int = 2
    heartbeat: str = "*/5 * * * *"
    hours: str | None = None
    timezone: str | None = None
    spec_approval: str = "advanced"
    task_usd: float = 5
    day_usd: float = 100
    notify: tuple[str, ...] = ()
    cluster: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, data: Json, source: str = "config/tdr.json") -> Self:
        clean, warnings = conform(data, "tdr", source)
        check_version(clean, 1, source)
        flat = clean | clean.get("limits", {}) | clean.get("budget", {})
        values = {key: flat[key] for key in cls.__dataclass_fields__.keys() - {"data", "warnings"} if key in flat}
        values |= {key: _shell(values[key]) for key in ("setup", "test", "smoke") if key in values}
        values["services"] = [_service(item) for item in _entries(flat.get("services", [])).values()]
        values["layers"] = {
            name: _shell(item["command"] if isinstance(item, dict) else item)
            for name, item in _entries(flat.get("layers", [])).items()
        }
        frozen: Json = {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}
        return cls(data=clean, warnings=tuple(warnings), **frozen)

    @classmethod
    def load(cls, path: Path) -> Self:
        """A missing file means the defaults."""
        try:
            return cls.parse(read_json(path), str(path))
        except FileNotFoundError:
            return cls()

    def over(self, other: "Settings") -> Self:
        """These settings, with `other`'s for the keys that they leave out."""
        return self.parse(other.data | self.data) if other.data else self


def _shell(command: str | list[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def _entries(value: Any) -> Json:
    """Commands by name, from a list of them, an object of them, or just one."""
    if isinstance(value, dict) and "command" not in value:
        return value
    items = value if isinstance(value, list) else [value]
    return {
        item.get("name", f"own-{n}") if isinstance(item, dict) else f"own-{n}": item for n, item in enumerate(items, 1)
    }


def _service(item: Any) -> Service:
    if not isinstance(item, dict):
        return Service(_shell(item))
    return Service(_shell(item["command"]), _shell(item.get("ready", "")), item.get("seconds", 60))
