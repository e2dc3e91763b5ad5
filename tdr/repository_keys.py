"""What a repository's own `tdr.json` may set. Anyone may have written it, so it is not obeyed whole."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from tdr.documents import Json
from tdr.installer_variables import is_for_own_installers
from tdr.stray_keys import is_note_key
from tdr.text import one_line

TEST_KEYS = ("python", "setup", "test", "env", "services", "protect", "thresholds", "smoke", "layers", "waive")
LIMITS = ("budget", "limits")

_ELSE = "If you want it, set it in your home's config/tdr.json."
_OUTSIDE = re.compile(r"""(^|[\s,="'])(/|~|file:)|(^|[\s,=/"'])\.\.(/|$)""", re.IGNORECASE)


@dataclass(frozen=True)
class SettingNeedingTrust:
    """A value that reaches beyond the repository's commits, and so counts only after `tdr trust`."""

    key: str
    value: object
    effect: str
    variable: str = ""  # of `env`

    @property
    def name(self) -> str:
        return f"{self.key}.{one_line(self.variable)}" if self.variable else self.key

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.key, self.variable, self.value]).encode()).hexdigest()


def needing_trust(data: Json) -> Iterator[SettingNeedingTrust]:
    if data.get("carry"):
        yield SettingNeedingTrust("carry", data["carry"], "copies your untracked files to where models can read them")
    if data.get("hosts"):
        yield SettingNeedingTrust("hosts", data["hosts"], "opens the network to those hosts")
    if _OUTSIDE.search(data.get("python", "")) and not _is_usual_python(data["python"]):
        yield SettingNeedingTrust("python", data["python"], "shows the sandbox an installation outside the repository")
    for name, value in data.get("env", {}).items():
        if _steers_installs(name) and _OUTSIDE.search(value):
            yield SettingNeedingTrust("env", value, "shows installs a place outside the repository", name)


def _steers_installs(variable: str) -> bool:
    """Installers also find their settings through the home folder."""
    return is_for_own_installers(variable) or variable.upper() == "HOME" or variable.upper().startswith("XDG_")


def _is_usual_python(path: str) -> bool:
    """One on PATH, or TDR's own."""
    path = os.path.normpath(path)
    usual = [os.path.dirname(sys.executable), *filter(os.path.isabs, os.get_exec_path())]
    if path == sys.prefix:
        return True
    return os.path.dirname(path) in usual and bool(re.fullmatch(r"(python|pypy)[\d.]*t?", os.path.basename(path)))


def combine(own: Json, limits: Mapping[str, float], offered: Json, trusted: Collection[str]) -> tuple[Json, list[str]]:
    """The home's `own` keys over those that the repository may give, and why each of its others is left out.

    `limits` has each limit's value by the home's settings, defaults included. `trusted` holds the digests of the
    settings that the user has allowed.
    """
    given, left_out = _permitted(own, limits, offered)
    for setting in needing_trust(given.copy()):
        if setting.digest not in trusted and setting.key not in own:
            _withhold(setting, given)
            left_out.append(
                f'"{setting.name}" is left out: it {setting.effect}. To see it and allow it, run: tdr trust'
            )
    combined = given | own
    for group in LIMITS:
        if group in given:
            combined[group] = own.get(group, {}) | given[group]
    return combined, left_out


def _permitted(own: Json, limits: Mapping[str, float], offered: Json) -> tuple[Json, list[str]]:
    given, left_out = {}, []
    for key, value in offered.items():
        if key in (*TEST_KEYS, "carry", "hosts", "version") or is_note_key(key):
            given[key] = value
        elif key in LIMITS:
            given[key], raised = _lowered(value, limits)
            left_out += [f'"{key}.{name}" is left out: a repository can only lower a limit. {_ELSE}' for name in raised]
        elif key not in own:
            left_out.append(f'"{key}" is left out: a repository gives only test and verifier keys. {_ELSE}')
    return given, left_out


def _lowered(group: Json, limits: Mapping[str, float]) -> tuple[Json, list[str]]:
    """Those of a group's limits that are no higher than the home's, and the names of the others."""
    bars = {name: bar for name, bar in group.items() if name in limits}
    raised = [name for name, bar in bars.items() if bar > limits[name]]
    return {name: bar for name, bar in bars.items() if name not in raised}, raised


def _withhold(setting: SettingNeedingTrust, given: Json) -> None:
    if setting.variable:
        given["env"] = {name: value for name, value in given["env"].items() if name != setting.variable}
    else:
        del given[setting.key]
