"""Reading and writing a home's `config/models.json`."""

from tdr.documents import Json, JsonDialect, read_json, write_json
from tdr.errors import InputError
from tdr.models.config import Models
from tdr.service import fallbacks
from tdr.service.keys import load_home_keys
from tdr.service.open_home import OpenHome, refuse_to_lose_comments


class NoModels(InputError):
    """No model is set, and none was found."""


def read_models(opened: OpenHome) -> Models:
    """The models as the file has them, which may be none. The home's keys are loaded too."""
    file = opened.home.models_file
    data = read_json(file, syntax=JsonDialect.COMMENTS) if file.exists() else {}
    load_home_keys(opened)
    data, dropped = fallbacks.without_unchosen(opened.home, data)
    if dropped:
        why = (
            f"Removed {', '.join(dropped)}: TDR had made them fallbacks only because their keys were set. "
            'The code goes to another provider only if you list it as a "fallback".'
        )
        save_models(opened, data, why)
        opened.store.emit("fallbacks_removed", models=dropped)
    return Models.parse(data, str(file))


def is_unset(models: Models) -> bool:
    """Whether the file names no model. One with warnings may mean to, and is not overwritten."""
    return not models.warnings and not any(models.chains.values())


def detect_models(opened: OpenHome, unset: Models) -> Models:
    """Choose from the keys and agents at hand, and save the choice."""
    from tdr.models.detect import detect  # slow to import, and needed once for a home

    file = opened.home.models_file
    found = detect()
    if not found:
        raise NoModels(
            "No model is set up. Export a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or install an agent CLI, or "
            f'write {file}: {{"roles": {{"reviewer": MODEL, "executor": MODEL, "auditor": MODEL}}}}'
        )
    chosen, why = found
    data = unset.data | chosen
    save_models(opened, data, why)
    return Models.parse(data, str(file))


def save_models(opened: OpenHome, data: Json, why: str) -> None:
    file = opened.home.models_file
    opened.home.create()
    refuse_to_lose_comments(file, data)
    write_json(file, data)
    opened.store.emit("models_chosen", reason=f"{why} To change that, edit {file}.")
