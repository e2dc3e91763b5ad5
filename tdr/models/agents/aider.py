"""aider. It exits 0 when its model call failed, so the answer is read from its log of the conversation."""

import re
import shutil
from pathlib import Path

from tdr.models import catalog
from tdr.models.agents.base import Agent, Order, Report, crash, left, litellm_access, litellm_fault, objects
from tdr.models.wire import QUIET, Usage
from tdr.workspace.sandbox import Result

_OFF = """auto-commits dirty-commits gitignore analytics check-update show-release-notes show-model-warnings
    detect-urls suggest-shell-commands auto-lint pretty stream fancy-input"""
_FILES = ("message-file", "analytics-log", "llm-history-file", "chat-history-file", "input-history-file")


def start(order: Order, home: Path) -> tuple[list[str], dict[str, str]]:
    (home / "message-file").write_text(f"Task:\n{order.prompt}", "utf-8", "replace")  # a first "/" would be a command
    (prices := home / ".aider/caches/model_prices_and_context_window.json").parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(catalog.file(prices.stem), prices)  # or it downloads them on every run
    arguments, variables = litellm_access(order.spec)
    arguments += ["--yes-always", *(f"--no-{name}" for name in _OFF.split())]
    arguments += [f"--{name}={home / name}" for name in _FILES] + ["--chat-mode=ask"] * order.readonly
    return arguments, variables | QUIET | {"BROWSER": "true", "COLUMNS": "2000"}


def finish(result: Result, home: Path) -> Report:
    events = objects(*left(home / "analytics-log").split("\n"))
    sent = [event["properties"] for event in events if event.get("event") == "message_send"]
    prompt, reply, cost = (sum(one[key] for one in sent) for key in ("prompt_tokens", "completion_tokens", "cost"))
    usage = Usage(prompt, reply, 0, cost or None)
    last = re.split(r"(?m)^LLM RESPONSE .*", left(home / "llm-history-file"))[1:][-1:]
    if words := "\n".join(re.findall(r"(?m)^ASSISTANT ?(.*)", "".join(last))).strip():
        return Report(words, usage)
    errors = re.findall(r"(?m)^litellm\.\w+.*", result.output)
    return Report("", usage, litellm_fault(errors[-1]) if errors else crash(result))


AGENT = Agent(
    start=start,
    finish=finish,
    install="uv tool install aider-chat",
    own=r"AIDER_\w+",
    litellm=True,
    settings=(".aider.conf.yml", ".aider.model.settings.yml", ".aider.model.metadata.json"),
    litter=".aider*",
)
