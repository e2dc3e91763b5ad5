"""The Codex CLI."""

import json
import re
from pathlib import Path

from tdr.models.agents.base import Agent, Order, Report, crash, objects
from tdr.models.faults import classify
from tdr.models.wire import Usage
from tdr.workspace.sandbox import Result


def start(order: Order, home: Path) -> tuple[list[str], dict[str, str]]:
    spec = order.spec
    arguments = ["exec", "--json", "--ephemeral", "--skip-git-repo-check"]
    own = "read-only" if order.readonly else "workspace-write"
    arguments += ["--sandbox", "danger-full-access" if order.confined else own]  # its own cannot start inside TDR's
    arguments += ["--model", spec.llm.removeprefix("openai/")] if spec.llm else []
    if spec.api_base:
        provider = f'{{name="tdr", base_url={json.dumps(spec.api_base)}, env_key="CODEX_API_KEY"}}'
        arguments += ["-c", "model_provider=tdr", "-c", f"model_providers.tdr={provider}"]
    return [*arguments, "-"], {"CODEX_API_KEY": spec.key or "none"} if spec.key or spec.api_base else {}


def finish(result: Result, home: Path) -> Report:
    events = objects(*result.output.split("\n"))
    said = [item.get("text", "") for event in events if (item := event.get("item", {})).get("type") == "agent_message"]
    turns = [event.get("usage", {}) for event in events if event.get("type") == "turn.completed"]
    used = [sum(turn.get(f"{kind}_tokens", 0) for turn in turns) for kind in ("input", "output", "cached_input")]
    usage = Usage(*used)
    ends = [event for event in events if event.get("type") in ("turn.completed", "turn.failed", "error")]
    if not ends:
        return Report(fault=crash(result))
    if ends[-1]["type"] == "turn.completed":
        return Report(said[-1] if said else "", usage)
    message = str(ends[-1].get("error", ends[-1]).get("message"))
    status = re.search(r"status\W{1,3}([45]\d\d)\b", message)
    return Report("", usage, classify(int(status[1]) if status else None, message))


AGENT = Agent(
    start=start,
    finish=finish,
    install="npm install -g @openai/codex",
    own="CODEX_API_KEY|OPENAI_(API_KEY|BASE_URL)",
    paid_by="CODEX_API_KEY",
    folder=(".codex", "CODEX_HOME"),
    settings=("config.toml", "AGENTS.md"),
    login="auth.json",
)
