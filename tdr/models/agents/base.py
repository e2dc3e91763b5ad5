"""What an agent CLI's file is given and gives back."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tdr import hosts
from tdr.documents import Json
from tdr.encoding import decode, read_text
from tdr.models.classify import classify
from tdr.models.faults import Kind, ModelFailed
from tdr.models.spec import ModelSpec
from tdr.models.wire import Usage
from tdr.sandbox import Network, ProcessResult
from tdr.sandbox.process import OUTPUT_MIB

MAX_RECORD_MIB = 32  # of a file in which an agent records its run
_STATUS = {"RateLimit": 429, "Authentication": 401, "PermissionDenied": 403, "NotFound": 404, "BadRequest": 400}


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """All that one agent is lent. Paths are relative to its home folder."""

    variables: dict[str, str] = field(default_factory=dict, repr=False)
    files: dict[str, str] = field(default_factory=dict, repr=False)  # their texts
    file_variables: dict[str, str] = field(default_factory=dict)  # variables that name one of those files
    key_commands: dict[str, str] = field(default_factory=dict)  # files that hold what a command of the user's prints
    folder: str = ""  # its own
    login: Path | None = None  # the user's file of a subscription, which is lent in that folder and may be renewed
    hosts: tuple[str, ...] = ()
    paid: bool = False  # by the token, and so from the budget
    model: str | None = None  # as its own settings name it
    advice: str = ""  # for when it fails
    key_advice: str = ""  # for when its server refuses it
    notes: tuple[str, ...] = ()  # for `tdr doctor`

    def __or__(self, other: "Credentials") -> "Credentials":
        """Both together. Where only one can hold, the other's does."""
        joined: dict[str, Any] = {}
        for name, mine in vars(self).items():
            theirs = getattr(other, name)
            if isinstance(mine, dict):
                joined[name] = mine | theirs
            else:
                joined[name] = mine + theirs if isinstance(mine, tuple) else theirs or mine
        return Credentials(**joined)


@dataclass(frozen=True, kw_only=True)
class AgentRequest:
    spec: ModelSpec
    grant: Credentials
    network: Network
    prompt: str
    variables: dict[str, str]
    seconds: float
    readonly: bool
    allowance_usd: float = 0  # 0 for an agent whose cost is not budgeted
    charge: Callable[[Usage], float]  # what counts against that
    confined: bool  # False if the settings turn TDR's sandbox off
    last_try: bool
    alone: bool = False  # it takes a turn with its login


@dataclass(frozen=True)
class AgentReport:
    words: str = ""
    usage: Usage = field(default_factory=Usage)
    fault: ModelFailed | None = None
    spent_allowance: bool = False
    cut_short: bool = False  # by a limit, so `usage` may not be all
    refused: tuple[str, ...] = ()  # a sentence for each host that it could not reach
    login_news: dict[str, str] = field(default_factory=dict)  # as `login.Loan` has them
    overtaken: bool = False  # it failed with a login that someone else renewed meanwhile


@dataclass(frozen=True, kw_only=True)
class Agent:
    """The Path given to its functions is the run's own home folder. The prompt is on standard input."""

    grant: Callable[[ModelSpec], Credentials]
    start: Callable[[AgentRequest, Path], tuple[list[str], dict[str, str]]]  # its arguments, and further variables
    finish: Callable[[ProcessResult, Path], AgentReport]
    used: Callable[[Path], Usage] | None = None  # so far; TDR stops an agent that has this at its allowance
    keys: tuple[str, ...] = ()  # variables that it would use before its login
    install: str = ""
    litter: str = ""  # a glob for what it leaves at the tree's root


class Crash(ModelFailed):
    """An end that the agent's own records do not explain."""


def matching(pattern: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if value and re.fullmatch(pattern, name)}


def hosts_of(*urls: object) -> tuple[str, ...]:
    endpoints = [hosts.of_url(url) for url in urls if isinstance(url, str)]
    return tuple(str(endpoint) for endpoint in endpoints if endpoint)


def shared_paths(spec: ModelSpec) -> list[Path]:
    return sorted(Path(os.path.abspath(os.path.expanduser(path))) for path in spec.paths)


def users_folder(usual: str, variable: str) -> Path:
    """An agent's own folder: under the user's home, unless that variable moves it."""
    return Path(os.environ.get(variable) or Path.home() / usual)


def users_file(file: Path) -> str:
    """Empty if there is none."""
    try:
        return read_text(file.expanduser()) if file.expanduser().is_file() else ""
    except OSError as error:
        raise ModelFailed("unavailable", f"cannot read {file}: {error.strerror}") from None


def users_files(source: Path, folder: str, *names: str) -> dict[str, str]:
    """Those that are in the user's folder, by their place in the agent's."""
    return {os.path.join(folder, name): users_file(source / name) for name in names if (source / name).is_file()}


def section(data: object, *names: str) -> Json:
    """An object within a user's settings, which may have any shape."""
    for name in names:
        data = data.get(name) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def litellm_fault(error: str) -> ModelFailed:
    """An error as litellm prints it."""
    return classify(next((status for name, status in _STATUS.items() if f"{name}Error" in error), None), error)


def crash(result: ProcessResult) -> ModelFailed:
    """The agent's words are the reason, and are never searched."""
    if result.clipped and result.ok:
        return too_long()
    kind: Kind = "unavailable" if result.status in (126, 127) else "transient"
    return Crash(kind, f"it ended with status {result.status}: {result.output}\n{result.errors}")


def too_long() -> ModelFailed:
    return ModelFailed("unreadable", f"its reply is over the limit of {OUTPUT_MIB} MiB")


def agents_file(file: Path) -> str:
    """A file that the agent wrote. A link is not followed: it could lead out of the sandbox."""
    if file.resolve() != file or not file.is_file():
        return ""
    if file.stat().st_size > MAX_RECORD_MIB << 20:
        raise ModelFailed("rejected", f"its file {file.name} is over the limit of {MAX_RECORD_MIB} MiB")
    return read_text(file)


def last_lines(file: Path) -> list[str]:
    """The end of a file that the agent is writing, however long that is."""
    if file.resolve() != file or not file.is_file():
        return []
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - (1 << 20)))
        return decode(stream.read(1 << 20)).split("\n")


def json_objects(*texts: str) -> list[Json]:
    """The JSON objects among these texts. In them, null is absent."""
    found = []
    for text in texts:
        try:
            value = json.loads(text, object_hook=lambda item: {k: v for k, v in item.items() if v is not None})
        except (ValueError, RecursionError):
            continue
        found += [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
    return found
