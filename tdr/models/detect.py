"""Choosing models when there is no `config/models.json`."""

import shutil
from datetime import date

from tdr import hosts
from tdr.documents import Json
from tdr.models import catalog, local, providers, variables
from tdr.models.agents import AGENTS
from tdr.models.choices import CHOICES
from tdr.models.spec import ROLES, ModelSpec

__all__ = ["CHOICES", "detect", "everywhere"]


def detect() -> tuple[Json, str] | None:
    """A models.json and a sentence that says what was chosen and why; None with no key and no agent CLI.

    One provider is chosen. A key that is exported for another is no leave to send the code there.
    """
    keys = {name: variable for name in CHOICES if (variable := _key_variable(name))}
    for provider, variable in keys.items():
        if usual := _current(provider, CHOICES[provider][0]):
            strong = _current(provider, CHOICES[provider][1]) or usual
            data = {"roles": dict.fromkeys(ROLES, usual), "advanced": dict.fromkeys(("reviewer", "auditor"), strong)}
            why = f"Using {usual}, and {strong} for advanced reviews, because {variable} is set."
            return data, why + _about_address(usual) + _about_others(len(keys) - 1)
    for agent in AGENTS:
        program = agent.removeprefix("agent/")
        if shutil.which(program):
            return everywhere(agent), f"Using {agent}, because no API key is set and {program} is installed."
    return None


def everywhere(model: str = local.DEFAULT) -> Json:
    """A models.json with one model in every role."""
    return {"roles": dict.fromkeys(ROLES, model)}


def _key_variable(provider: str) -> str | None:
    return next(filter(variables.get, providers.named(provider).keys), None)


def _about_address(model: str) -> str:
    base = ModelSpec(model=model).access.base
    return f" The calls go to {hosts.of_url(base)}, as the environment says." if base else ""


def _about_others(count: int) -> str:
    return ' No other provider gets the code unless you list it as a "fallback".' if count else ""


def _current(provider: str, names: str) -> str | None:
    known = [name for short in names.split() if catalog.entry(name := f"{provider}/{short}")]
    return next((name for name in known if catalog.entry(name).get("deprecation_date", "9") > _today()), None)


def _today() -> str:
    return date.today().isoformat()
