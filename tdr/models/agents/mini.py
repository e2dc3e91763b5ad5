"""mini-swe-agent. It exits 0 at a limit, so the outcome is read from its trajectory."""

import io
import json
import re
from pathlib import Path

from dotenv import dotenv_values

from tdr.documents import Json
from tdr.models.agents import litellm_credentials
from tdr.models.agents.interface import Agent, AgentReport, AgentRequest, Credentials
from tdr.models.agents.records import agents_file, crash, litellm_fault
from tdr.models.agents.user_settings import exported_variables, users_file, users_folder
from tdr.models.faults import ModelFailed
from tdr.models.json_values import json_objects, section
from tdr.models.litellm_setup import QUIET
from tdr.models.reply import Usage
from tdr.models.spec import ModelSpec
from tdr.sandbox import ProcessResult

STEPS = 200
_ANSWER = "\n\nWhen you submit, print your final answer in the same command, after the line that marks the submission."


def credentials(spec: ModelSpec) -> Credentials:
    """Its `.env` may hold any provider's key, so it is lent as variables: its settings, and the key that is needed."""
    file = users_folder(".config/mini-swe-agent", "MSWEA_GLOBAL_CONFIG_DIR") / ".env"
    stored = {name: value for name, value in dotenv_values(stream=io.StringIO(users_file(file))).items() if value}
    own = {name: value for name, value in stored.items() if not litellm_credentials.is_providers(name)}
    own |= exported_variables("MSWEA_MODEL_NAME")
    model = litellm_credentials.model_in(spec.args) or own.get("MSWEA_MODEL_NAME", "")
    return Credentials(variables=own) | litellm_credentials.credentials(spec, [model], stored)


def start(request: AgentRequest, home: Path) -> tuple[list[str], dict[str, str]]:
    headers = {"X-TDR-Task": request.variables["TDR_TASK_ID"], "X-TDR-Step": request.variables["TDR_STEP"]}
    settings = {
        "run": {"task": request.prompt + _ANSWER},  # in a file, because an argument holds only 128 KiB
        "agent": {"step_limit": STEPS},
        "model": {"model_kwargs": {"extra_headers": {name: text for name, text in headers.items() if text.isascii()}}},
    }
    (home / "task.yaml").write_text(_yaml(settings))
    arguments = litellm_credentials.model_argument(request.spec)
    arguments += ["-y", "--exit-immediately", "--agent-class=default", "-l", f"{request.allowance_usd:g}"]
    arguments += ["-c", "mini.yaml", "-c", str(home / "task.yaml"), "-o", str(home / "trajectory.json")]
    own = {"CONFIGURED": "true", "COST_TRACKING": "ignore_errors", "MODEL_RETRY_STOP_AFTER_ATTEMPT": "2"}
    return arguments, QUIET | {f"MSWEA_{name}": value for name, value in own.items()}


def _yaml(settings: object) -> str:
    """JSON is YAML, but for characters past the first plane and those that YAML will not read bare."""
    text = json.dumps(settings, ensure_ascii=False)
    return re.sub("[^ -~]", lambda found: f"\\U{ord(found[0]):08x}", text)


def finish(result: ProcessResult, home: Path) -> AgentReport:
    found = json_objects(agents_file(home / "trajectory.json"))
    if not found:
        return AgentReport(fault=crash(result))
    info = found[0].get("info", {})
    messages = found[0].get("messages", [])
    stats = info.get("model_stats", {})
    status = info.get("exit_status")
    usage = _usage(messages, stats)
    if status == "Submitted":
        return AgentReport(info.get("submission", "").strip() or _last_words(messages), usage)
    if status in ("LimitsExceeded", "RepeatedFormatError"):
        spent = status == "LimitsExceeded" and stats.get("api_calls", 0) < STEPS
        return AgentReport("", usage, ModelFailed("rejected", f"it stopped with {status}"), spent)
    if not status:
        return AgentReport("", usage, crash(result))
    return AgentReport("", usage, litellm_fault(f"{status}: {messages[-1].get('content')}"))


def _usage(messages: list[Json], stats: Json) -> Usage:
    prompt_tokens = reply_tokens = 0
    for message in messages:
        used = section(message, "extra", "response", "usage")
        prompt_tokens += used.get("prompt_tokens", 0)
        reply_tokens += used.get("completion_tokens", 0)
    return Usage(prompt_tokens, reply_tokens, 0, stats.get("instance_cost") or None)


def _last_words(messages: list[Json]) -> str:
    for message in reversed(messages):
        if message.get("role") == "assistant" and message.get("content"):
            return str(message["content"])
    return ""


AGENT = Agent(credentials=credentials, start=start, finish=finish, install="uv tool install mini-swe-agent")
