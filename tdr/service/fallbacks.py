"""A migration of `config/models.json`, in which the released TDR wrote a fallback for every key that was exported.

Nobody chose to send code to those providers, so they are removed. The file does not say who wrote a fallback: the only
record is the models named in the stored `models_chosen` event.
"""

import copy
from typing import Any

from tdr import events
from tdr.documents import Json, has_comments
from tdr.home import Home
from tdr.models.choices import CHOICES


def without_unchosen(home: Home, data: Json) -> tuple[Json, list[str]]:
    """The file's content less those fallbacks, and their names.

    After a `fallbacks_removed` event nothing is removed, so a user who lists the same ones again keeps them.
    """
    kept = copy.deepcopy(data)
    places = _roles_with_fallbacks(kept)
    if not places or has_comments(home.models_file):
        return data, []
    detected = _providers_detected(home)
    dropped = []
    for section, role in places:
        entry = section[role]
        if _providers_in(entry) == detected:
            section[role] = entry["primary"]
            dropped += entry["fallback"]
    return kept, list(dict.fromkeys(dropped))


def _roles_with_fallbacks(data: Json) -> list[tuple[Json, str]]:
    places = []
    for section in (data.get("roles"), data.get("advanced")):
        if isinstance(section, dict):
            places += [(section, role) for role, entry in section.items() if _providers_in(entry)]
    return places


def _providers_in(entry: Any) -> list[str]:
    """The provider of each model, if the role has the form in which detection wrote fallbacks. Else none.

    Detection wrote one model for each provider, so a role that lists one twice never matches what was detected.
    """
    if not isinstance(entry, dict) or entry.keys() != {"primary", "fallback"}:
        return []
    if not isinstance(entry["fallback"], list) or not entry["fallback"]:
        return []
    names = [entry["primary"], *entry["fallback"]]
    if not all(map(_is_detectable, names)):
        return []
    return list(map(_provider_of, names))


def _providers_detected(home: Home) -> list[str]:
    """The providers whose models the last detection named."""
    words: list[str] = []
    for record, _ in events.read(home.events):
        if record["event"] == "fallbacks_removed":
            return []
        if record["event"] == "models_chosen":
            words = [word.rstrip(".,") for word in str(record.get("reason")).split()]
    return list(dict.fromkeys(_provider_of(word) for word in words if _is_detectable(word)))


def _is_detectable(name: object) -> bool:
    if not isinstance(name, str):
        return False
    provider, _, model = name.partition("/")
    return model in " ".join(CHOICES.get(provider, ())).split()


def _provider_of(name: str) -> str:
    return name.partition("/")[0]
