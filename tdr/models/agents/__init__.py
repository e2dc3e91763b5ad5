"""Coding agents' own programs in any role. To add one, write its file and add its name to `_NAMES`."""

from dataclasses import replace
from importlib import import_module

from tdr import hosts
from tdr.models import providers
from tdr.models.agents import command, home
from tdr.models.agents.interface import Agent, Credentials
from tdr.models.agents.user_settings import hosts_of
from tdr.models.spec import ModelSpec
from tdr.sandbox import Network, Sandbox
from tdr.text import one_line

# Modules of this package, each with an `AGENT`. With no API key, TDR chooses the first that is installed.
_NAMES = (
    "claude",
    "codex",
    "aider",
    "mini",
)
AGENTS: dict[str, Agent] = {f"agent/{name}": import_module(f"{__name__}.{name}").AGENT for name in _NAMES}


def agent_for(spec: ModelSpec) -> Agent:
    return command.AGENT if spec.command else AGENTS[spec.model]


def why_agent_unusable(spec: ModelSpec) -> str | None:
    if not spec.command and spec.model not in AGENTS:
        return f'is "{one_line(spec.model)}". Choose one of {", ".join(AGENTS)}, or give a "command".'
    if home.program(spec):
        return None
    if spec.command:
        return f'runs "{one_line(spec.command[0])}", which was not found. Install it, or give its whole path.'
    return f'({spec.model}) is not on PATH. Give its path as "program", or install it: {agent_for(spec).install}'


def credentials(spec: ModelSpec) -> Credentials:
    """What this agent is lent, as the user's variables and its own settings stand."""
    found = agent_for(spec).credentials(spec)
    usable = [
        entry for entry in found.hosts if not hosts.describe_bad_entry(entry) and "*" not in entry
    ]  # some come from variables
    allowed = dict.fromkeys((*usable, *hosts_of(spec.api_base), *spec.hosts))
    return replace(found, hosts=tuple(allowed), paid=found.paid or _is_given_a_key(spec))


def _is_given_a_key(spec: ModelSpec) -> bool:
    """A command's `env` is not read so: what it does with a key is its own affair."""
    keys = {"CODEX_API_KEY", *(name for provider in providers.every() for name in provider.keys)}
    if spec.api_key_env:
        return True
    return not spec.command and not keys.isdisjoint(spec.env)


def network(spec: ModelSpec, lent: Credentials) -> Network:
    return Network(lent.hosts, setting=f'"hosts" of "{spec.at}" in config/models.json')


def why_sandbox_too_weak(spec: ModelSpec, sandbox: Sandbox) -> str | None:
    """Why the agent may not run here until the user agrees. To turn the sandbox off is to agree."""
    if sandbox.confines_network or not sandbox.confines_files or Network(spec.hosts).is_shared:
        return None
    return (
        f"({spec.name}) would reach this machine's whole network, since the sandbox here cannot confine it. "
        'Install bubblewrap, or agree by giving that model "hosts": ["*"].'
    )
