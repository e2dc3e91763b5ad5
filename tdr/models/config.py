"""`config/models.json`: which models play which role, in which flow."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from tdr import hosts, redaction
from tdr.documents import Json, check_version
from tdr.errors import EnvironmentFault, InputError
from tdr.models import catalog, local
from tdr.models.catalog import Price
from tdr.models.spec import ROLES, ModelSpec
from tdr.text import one_line
from tdr.validation import conform

if TYPE_CHECKING:
    from tdr.sandbox import Sandbox

TIMEOUTS = {"planner": 120, "reviewer": 300, "executor": 300, "auditor": 180, "agent": 1800}
LOCAL_TIMEOUT = 900


def why_not_callable(spec: ModelSpec) -> str | None:
    """Why this model cannot be called, with the cure, as far as that shows without calling it."""
    variable = spec.api_key_env
    if variable and not (variable.isascii() and variable.isidentifier()):
        return 'has an "api_key_env" that is not the name of a variable. Give the name there, not the key.'
    if spec.api_base and not (spec.api_base.startswith(("http://", "https://")) and hosts.of_url(spec.api_base)):
        return 'has an "api_base" that is not a URL. Start it with http:// or https://.'
    if spec.is_agent:
        from tdr.models import agents  # slow to import, and most homes use none

        return agents.why_agent_unusable(spec) or _key_fault(spec)
    if spec.is_local:
        return local.why_model_unusable(spec.model)
    if not (spec.api_base or catalog.provider(spec.model)):
        return (
            f'is "{one_line(spec.name)}", which is not a model. Fill in a name with its provider, such as '
            '"anthropic/claude-sonnet-5-5", "ollama/qwen3" or "agent/claude".'
        )
    return _key_fault(spec)


def _key_fault(spec: ModelSpec) -> str | None:
    name = one_line(spec.name)
    variable = spec.api_key_env
    needs_key = bool(variable)
    if not spec.is_agent:
        access = spec.access
        if access.provider.server == "" and not access.base:
            return f'({name}) needs the address of its server. Give it as "api_base".'
        variable = access.variable or access.provider.usual_variable
        needs_key = needs_key or (access.provider.needs_key and not access.base)
    if needs_key and not spec.key:
        return f'({name}) needs a key. Set {variable}, or name an "env_file" in config/tdr.json.'
    if spec.key and not (spec.key.isascii() and spec.key.isprintable()):
        return f"({name}) cannot use the key in {variable}: it holds a stray character. Paste it again."
    return None


@dataclass(frozen=True)
class Models:
    """The settings of `config/models.json`."""

    data: Json  # the user's file, to pass to another process or to lay an eval's settings over. Read the fields below
    source: str  # the file's name in messages
    warnings: list[str]
    chains: dict[str, tuple[ModelSpec, ...]]  # by place in the file, such as "roles.executor"
    timeouts: dict[str, float]  # seconds, by role, as far as the file sets them
    enforce_audit: bool

    @classmethod
    def parse(cls, data: Json, source: str = "config/models.json") -> Self:
        clean, warnings = conform(data, "models", source)
        check_version(clean, 1, source)
        redaction.learn_models(clean)
        places = {"executorDefault": clean.get("executorDefault", [])}
        for role in ("planner", "coordinator", *ROLES):
            for section in ("roles", "simplified", "full", "advanced"):
                places[f"{section}.{role}"] = clean.get(section, {}).get(role, [])
        chains = {at: tuple(_specs(value, at, source)) for at, value in places.items()}
        return cls(clean, source, warnings, chains, clean.get("timeouts", {}), bool(clean.get("enforceAudit", True)))

    def chain(self, role: str, flow: str | None = None) -> tuple[ModelSpec, ...]:
        """The role's primary model and then its fallbacks; empty if the role is not set."""
        places = [f"{section}.{name}" for section in (flow, "roles") for name in _names(role)]
        if role == "executor":
            places.append("executorDefault")
        for place in places:
            if self.chains.get(place):
                return self.chains[place]
        return ()

    def in_flow(self, flow: str) -> list[ModelSpec]:
        """Every model that may work in this flow."""
        roles = ("executor",) if flow == "simplified" else ROLES
        return [spec for role in roles for spec in self.chain(role, flow)]

    def timeout(self, role: str, spec: ModelSpec | None = None) -> float:
        """Seconds for one call by a role, or by an "agent"."""
        if spec and spec.is_agent:
            role = "agent"
        for name in _names(role):
            if self.timeouts.get(name):
                return float(self.timeouts[name])
        if spec and spec.is_local:
            return float(LOCAL_TIMEOUT)
        return float(TIMEOUTS[role])

    def check_flow(self, flow: str) -> None:
        """`check` for each role that this flow cannot do without."""
        roles = ["executor"]
        if flow != "simplified":
            roles.append("reviewer")
            if self.enforce_audit:
                roles.append("auditor")
        self.check(roles, flow)

    def check_sandbox(self, flow: str, sandbox: "Sandbox") -> None:
        """Raise EnvironmentFault if an agent of this flow would have more network here than the user agreed to."""
        for spec in self.in_flow(flow):
            if not spec.is_agent:
                continue
            from tdr.models import agents  # slow to import, and most homes use none

            problem = agents.why_sandbox_too_weak(spec, sandbox)
            if problem:
                raise EnvironmentFault(f'{self.source}: "{spec.at}" {problem}')

    def check(self, roles: Iterable[str], flow: str | None = None) -> None:
        """Raise one InputError if any of these roles could not be played, before anything is paid."""
        for role in roles:
            chain = self.chain(role, flow)
            if not chain:
                raise InputError(f'{self.source}: there is no model for the {role}. Fill in "roles.{role}".')
            for spec in chain:
                problem = why_not_callable(spec)
                if problem:
                    raise InputError(f'{self.source}: "{spec.at}" {problem}')


def _names(role: str) -> tuple[str, ...]:
    """The keys under which the file may set a role."""
    if role == "planner":
        return "planner", "coordinator"
    return (role,)


def _specs(value: Any, at: str, source: str) -> Iterator[ModelSpec]:
    if isinstance(value, str):
        yield ModelSpec(at=at, model=value.strip())
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _specs(item, f"{at}.{index}", source)
    else:
        if "api_key" in value or "api_key" in value.get("options", {}):
            raise InputError(f'{source}: "{at}" holds a key. Put it in a variable, and name that in "api_key_env".')
        if value.get("model") or value.get("command"):
            yield _spec(value, at, source)
        elif not value.keys() & {"primary", "fallback"} and value.keys() - {"description"}:
            raise InputError(f'{source}: "{at}" names no model. Give it "model", "command" or "primary".')
        for key in ("primary", "fallback"):
            yield from _specs(value.get(key, []), f"{at}.{key}", source)


def _spec(value: Json, at: str, source: str) -> ModelSpec:
    keys = {key: item for key, item in value.items() if key in ModelSpec.__dataclass_fields__}
    keys["at"] = at
    if isinstance(keys.get("command"), str):
        try:
            keys["command"] = shlex.split(keys["command"])
        except ValueError:
            raise InputError(f'{source}: "{at}.command" has an open quote. Close it, or give a list.') from None
    rates = keys.get("price")
    if rates:
        keys["price"] = Price(rates["input"], rates["output"], rates.get("cached"))
    for key, item in keys.items():
        if isinstance(item, list):
            keys[key] = tuple(item)
        elif isinstance(item, str):
            keys[key] = item.strip()
    hosts.require_valid(keys.get("hosts", ()), f'{source}: in "{at}",')
    return ModelSpec(**keys)
