"""Choosing models when there is no `config/models.json`."""

import os
import shutil
from datetime import date

from tdr.documents import Json
from tdr.models import catalog, local
from tdr.models.config import ROLES

# By provider: the everyday model and the strongest. Of each, the first name that litellm knows and has not retired.
CHOICES = {
    "anthropic": ("claude-sonnet-5-5 claude-sonnet-5 claude-sonnet-4-6", "claude-opus-5-5 claude-opus-5"),
    "openai": ("gpt-6.2-sol gpt-6-sol gpt-5.4", "gpt-6.2-astra gpt-6-astra gpt-5.5"),
    "gemini": ("gemini-flash-latest", "gemini-pro-latest"),
    "deepseek": ("deepseek-v4-flash deepseek-chat", "deepseek-v4-pro"),
    "xai": ("grok-4.7 grok-4.6", "grok-4.7"),
    "mistral": ("mistral-large-latest", "mistral-large-latest"),
    "openrouter": ("openai/gpt-6.2-sol", "openai/gpt-6.2-astra"),
    "groq": ("openai/gpt-oss-120b", "openai/gpt-oss-120b"),
}
AGENTS = ("claude", "codex", "aider", "mini")


def detect() -> tuple[Json, str] | None:
    """A models.json and a sentence that says what was chosen and why; None with no key and no agent CLI."""
    keys = {provider: name for provider in CHOICES for name in catalog.KEYS[provider][::-1] if _is_set(name)}
    usual = {provider: name for provider in keys if (name := _current(provider, CHOICES[provider][0]))}
    if usual:
        strong = [_current(provider, CHOICES[provider][1]) or name for provider, name in usual.items()]
        (provider, first), *others = usual.items()
        data = {
            "roles": dict.fromkeys(ROLES, _chain(list(usual.values()))),
            "advanced": dict.fromkeys(("reviewer", "auditor"), _chain(strong)),
        }
        spare = f" The fallback is {', then '.join(name for _, name in others)}." if others else ""
        return data, f"Using {first}, and {strong[0]} for advanced reviews, because {keys[provider]} is set.{spare}"
    if agent := next(filter(shutil.which, AGENTS), None):
        return everywhere(f"agent/{agent}"), f"Using agent/{agent}, because no API key is set and {agent} is installed."
    return None


def everywhere(model: str = local.DEFAULT) -> Json:
    """A models.json with one model in every role."""
    return {"roles": dict.fromkeys(ROLES, model)}


def _is_set(variable: str) -> bool:
    return bool(os.environ.get(variable, "").strip())


def _current(provider: str, names: str) -> str | None:
    known = [name for short in names.split() if catalog.entry(name := f"{provider}/{short}")]
    return next((name for name in known if catalog.entry(name).get("deprecation_date", "9") > _today()), None)


def _today() -> str:
    return date.today().isoformat()


def _chain(names: list[str]) -> Json | str:
    return {"primary": names[0], "fallback": names[1:]} if names[1:] else names[0]
