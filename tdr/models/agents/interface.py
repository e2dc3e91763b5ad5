"""What an agent CLI's file is given and gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tdr.models.faults import ModelFailed
from tdr.models.reply import Usage
from tdr.models.spec import ModelSpec
from tdr.sandbox import Network, ProcessResult, RefusedConnection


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
        """Both together. Of two values for a field that holds only one, the other's wins."""
        joined: dict[str, Any] = {}
        for name, mine in vars(self).items():
            theirs = getattr(other, name)
            if isinstance(mine, dict):
                joined[name] = mine | theirs
            elif isinstance(mine, tuple):
                joined[name] = mine + theirs
            else:
                joined[name] = theirs or mine
        return Credentials(**joined)


@dataclass(frozen=True, kw_only=True)
class AgentRequest:
    """What one run of an agent is given."""

    spec: ModelSpec
    credentials: Credentials
    network: Network
    prompt: str
    variables: dict[str, str]
    seconds: float
    readonly: bool
    allowance_usd: float = 0  # 0 for an agent whose cost is not budgeted
    charge: Callable[[Usage], float]  # what counts against that
    confined: bool  # False if the settings turn TDR's sandbox off
    last_try: bool
    alone: bool = False  # no other run may use its login meanwhile


@dataclass(frozen=True)
class AgentReport:
    """How one run of an agent ended."""

    words: str = ""  # its last message
    usage: Usage = field(default_factory=Usage)
    fault: ModelFailed | None = None
    spent_allowance: bool = False
    cut_short: bool = False  # by a limit, so `usage` may not be all
    refused: tuple[RefusedConnection, ...] = ()
    login_news: dict[str, str] = field(default_factory=dict)  # as `login.Loan` has them
    login_outdated: bool = False  # it failed with a login that someone else renewed meanwhile


@dataclass(frozen=True, kw_only=True)
class Agent:
    """The Path given to its functions is the run's own home folder. The prompt is on standard input."""

    credentials: Callable[[ModelSpec], Credentials]
    start: Callable[[AgentRequest, Path], tuple[list[str], dict[str, str]]]  # its arguments, and further variables
    finish: Callable[[ProcessResult, Path], AgentReport]
    used: Callable[[Path], Usage] | None = None  # so far; TDR stops an agent that has this at its allowance
    keys: tuple[str, ...] = ()  # variables that it would use before its login
    install: str = ""
    leftovers: str = ""  # a glob for what it leaves at the tree's root
