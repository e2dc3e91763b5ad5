"""Choosing models when there is no `config/models.json`."""

import shutil
from datetime import date

from tdr import hosts
from tdr.documents import Json
from tdr.models import catalog, local, providers
from tdr.models.agents import AGENTS
from tdr.models.choices import CHOICES
from tdr.models.spec import ROLES, ModelSpec


def detect() -> tuple[Json, str] | None:
    """A models.json and a sentence that says what was chosen and why; None with no key and no agent CLI.

    One provider is chosen. A key that is exported for another is no permission to send the code there.
    """
    with_key = [name for name in CHOICES if providers.named(name).variable_with_key()]
    for provider in with_key:
        everyday_names, strongest_names = CHOICES[provider]
        usual = _current(provider, everyday_names)
        if not usual:
            continue
        strong = _current(provider, strongest_names) or usual
        data = everywhere(usual) | {"advanced": {"reviewer": strong, "auditor": strong}}
        return data, _explanation(provider, usual, strong, has_other_keys=len(with_key) > 1)
    for agent in AGENTS:
        program = agent.removeprefix("agent/")
        if shutil.which(program):
            return everywhere(agent), f"Using {agent}, because no API key is set and {program} is installed."
    return None


def everywhere(model: str = local.DEFAULT) -> Json:
    """A models.json with one model in every role."""
    return {"roles": dict.fromkeys(ROLES, model)}


def _explanation(provider: str, usual: str, strong: str, has_other_keys: bool) -> str:
    variable = providers.named(provider).variable_with_key()
    sentences = [f"Using {usual}, and {strong} for advanced reviews, because {variable} is set."]
    base = ModelSpec(model=usual).access.base
    if base:
        sentences.append(f"The calls go to {hosts.of_url(base)}, as the environment says.")
    if has_other_keys:
        sentences.append('No other provider gets the code unless you list it as a "fallback".')
    return " ".join(sentences)


def _current(provider: str, names: str) -> str | None:
    """The first of these models that litellm knows and has not retired."""
    for short_name in names.split():
        name = f"{provider}/{short_name}"
        facts = catalog.entry(name)
        if facts and facts.get("deprecation_date", date.max.isoformat()) > _today():
            return name
    return None


def _today() -> str:
    return date.today().isoformat()
