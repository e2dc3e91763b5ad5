"""Taking out of `config/models.json` the fallbacks that an earlier TDR wrote there for every exported key."""

import copy
from typing import TYPE_CHECKING, Any

from tdr import events
from tdr.documents import Json, has_comments
from tdr.models.detect import CHOICES

if TYPE_CHECKING:
    from tdr.service.project import OpenHome

_DETECTED = {f"{provider}/{name}" for provider, pair in CHOICES.items() for name in " ".join(pair).split()}


def drop_unchosen(project: "OpenHome", data: Json) -> Json:
    """The models without them. It is done once, so a user who lists the same ones again keeps them."""
    places = [
        (section, role)
        for section in ("roles", "advanced")
        if isinstance(data.get(section), dict)
        for role, entry in data[section].items()
        if _providers_in(entry)
    ]
    if not places or has_comments(project.home.models_file):
        return data
    detected = _providers_detected(project)
    kept, dropped = copy.deepcopy(data), []
    for section, role in places:
        entry = data[section][role]
        if _providers_in(entry) == detected:
            kept[section][role] = entry["primary"]
            dropped += entry["fallback"]
    if dropped:
        names = list(dict.fromkeys(dropped))
        why = f"Removed {', '.join(names)}: TDR had made them fallbacks only because their keys were set."
        project.choose_models(kept, f'{why} The code goes to another provider only if you list it as a "fallback".')
        project.store.emit("fallbacks_removed", models=names)
    return kept


def _providers_in(entry: Any) -> list[str]:
    """Those of a role that has the form in which detection wrote fallbacks; else none."""
    if (
        not isinstance(entry, dict)
        or entry.keys() != {"primary", "fallback"}
        or not isinstance(entry["fallback"], list)
    ):
        return []
    names = [entry["primary"], *entry["fallback"]]
    if len(names) < 2 or not all(isinstance(name, str) and name in _DETECTED for name in names):
        return []
    return _providers(names)


def _providers_detected(project: "OpenHome") -> list[str]:
    """Those whose models the last detection named."""
    words: list[str] = []
    for record, _ in events.read(project.home.events):
        if record.get("event") == "fallbacks_removed":
            return []
        if record.get("event") == "models_chosen":
            words = [word.rstrip(".,") for word in str(record.get("reason")).split()]
    return _providers([word for word in words if word in _DETECTED])


def _providers(names: list[str]) -> list[str]:
    return list(dict.fromkeys(name.partition("/")[0] for name in names))
