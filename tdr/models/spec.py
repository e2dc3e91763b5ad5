"""One model, as `config/models.json` names it."""

import os
from dataclasses import dataclass, field
from typing import Literal

from tdr.documents import Json
from tdr.models import catalog, providers, variables
from tdr.models.access import KeyAccess, resolve_access
from tdr.models.catalog import Price

ROLES = ("reviewer", "executor", "auditor")


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """The fields are its keys. `at` is where in the file it stands, such as "roles.executor"."""

    at: str = ""
    model: str = ""
    api_base: str | None = None
    api_key_env: str | None = None
    style: Literal["tools", "files"] | None = None
    price: Price | None = None
    context_tokens: int | None = None
    max_tokens: int | None = None
    options: Json = field(default_factory=dict)
    llm: str | None = None
    program: str | None = None
    args: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    hosts: tuple[str, ...] = field(default=(), repr=False)  # stored eval fingerprints are hashes of the repr

    @property
    def name(self) -> str:
        return f"command/{os.path.basename(self.command[0])}" if self.command else self.model

    @property
    def is_agent(self) -> bool:
        return bool(self.command) or self.model.startswith("agent/")

    @property
    def is_local(self) -> bool:
        return self.model.startswith("local/")

    @property
    def route(self) -> str:
        """The name to give litellm. A server's own name for a model is asked for in the OpenAI format."""
        return f"openai/{self.model}" if self.api_base and not catalog.provider(self.model) else self.model

    @property
    def access(self) -> KeyAccess:
        """Where its calls go, and with which key. For a litellm name; an agent has `agents.credentials`.

        What `options` say of the provider and the address wins, as it does in litellm.
        """
        options = {name: value for name, value in self.options.items() if value and isinstance(value, str)}
        provider = options.get("custom_llm_provider") or catalog.provider(options.get("model", self.route))
        base = options.get("base_url") or options.get("api_base") or self.api_base
        base = base or options.get("aws_bedrock_runtime_endpoint")
        return resolve_access(providers.named(provider or "openai"), base, self.api_key_env)

    @property
    def key(self) -> str | None:
        """The key that may go to its address."""
        if self.is_agent or self.is_local:
            return variables.get(self.api_key_env or "") or None
        return self.access.key
