"""Claude Code."""

import re
from pathlib import Path

from tdr.models.agents.base import Agent, Order, Report, crash, objects
from tdr.models.faults import classify
from tdr.models.wire import Usage
from tdr.workspace.sandbox import Result


def start(order: Order, home: Path) -> tuple[list[str], dict[str, str]]:
    spec = order.spec
    arguments = ["-p", "--output-format", "json", "--no-session-persistence", "--strict-mcp-config"]
    arguments += ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
    arguments += ["--max-budget-usd", f"{order.allowance_usd:g}"] if order.allowance_usd else []
    arguments += ["--model", spec.llm.removeprefix("anthropic/")] if spec.llm else []
    variables = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "2"}
    variables |= {"ANTHROPIC_BASE_URL": spec.api_base} if spec.api_base else {}
    return arguments, variables | ({"ANTHROPIC_API_KEY": spec.key} if spec.key else {})


def finish(result: Result, home: Path) -> Report:
    found = objects(result.output) or objects(*result.output.split("\n"))
    end = next((item for item in reversed(found) if "result" in item or item.get("type") == "result"), None)
    if end is None:
        return Report(fault=crash(result))
    used, words = end.get("usage") or {}, str(end.get("result") or end.get("errors") or "")
    cached = used.get("cache_read_input_tokens", 0)
    prompt = used.get("input_tokens", 0) + used.get("cache_creation_input_tokens", 0) + cached
    usage = Usage(prompt, int(used.get("output_tokens", 0)), cached, end.get("total_cost_usd"))
    if not end.get("is_error") and end.get("subtype", "success") == "success":
        return Report(words, usage)
    named = re.search(r"API Error\D{0,25}([45]\d\d)\b", words)
    status = end.get("api_error_status") or (int(named[1]) if named else 401 if "/login" in words else None)
    return Report(words, usage, classify(status, words or str(end.get("subtype"))), "budget" in end.get("subtype", ""))


AGENT = Agent(
    start=start,
    finish=finish,
    install="npm install -g @anthropic-ai/claude-code",
    own=r"ANTHROPIC_\w+|CLAUDE_CODE_OAUTH_TOKEN",
    paid_by="ANTHROPIC_(API_KEY|AUTH_TOKEN)",
    folder=(".claude", "CLAUDE_CONFIG_DIR"),
    settings=("settings.json", "CLAUDE.md"),
    login=".credentials.json",
)
