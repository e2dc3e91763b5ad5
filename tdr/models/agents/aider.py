"""aider. It exits 0 when its model call failed, so the answer is read from its log of the conversation."""

import re
import shutil
from pathlib import Path

import yaml

from tdr.documents import Json
from tdr.encoding import encode
from tdr.models import catalog
from tdr.models.agents import litellm_credentials
from tdr.models.agents.interface import Agent, AgentReport, AgentRequest, Credentials
from tdr.models.agents.records import agents_file, crash, litellm_fault
from tdr.models.agents.user_settings import users_file, users_files, variables_matching
from tdr.models.faults import ModelFailed
from tdr.models.json_values import json_objects, section
from tdr.models.litellm_setup import QUIET
from tdr.models.reply import Usage
from tdr.models.spec import ModelSpec
from tdr.sandbox import ProcessResult

_OFF = """auto-commits dirty-commits gitignore analytics check-update show-release-notes show-model-warnings
    detect-urls suggest-shell-commands auto-lint pretty stream fancy-input"""
_FILES = ("message-file", "analytics-log", "llm-history-file", "chat-history-file", "input-history-file")
_CONFIG = ".aider.conf.yml"
_ACCESS = ("openai-api-key", "anthropic-api-key", "openai-api-base", "api-key", "set-env")


def credentials(spec: ModelSpec) -> Credentials:
    """Its settings may hold any provider's key. Those are taken out, and the one needed is lent as a variable."""
    exported = variables_matching(r"AIDER_\w+")
    in_file = _config()
    options = in_file | {_option(name): value for name, value in exported.items()}
    main = litellm_credentials.model_in(spec.args) or options.get("model")
    helpers = [str(options[name]) for name in ("weak-model", "editor-model") if options.get(name)]
    stored = _variables_in(options)
    files = users_files(Path.home(), "", ".aider.model.settings.yml", ".aider.model.metadata.json")
    files[_CONFIG] = yaml.safe_dump({name: value for name, value in in_file.items() if name not in _ACCESS})
    own = {name: value for name, value in exported.items() if _option(name) not in _ACCESS}
    own |= {name: value for name, value in stored.items() if not litellm_credentials.is_providers(name)}
    return Credentials(variables=own, files=files) | litellm_credentials.credentials(
        spec, [str(main or ""), *helpers], stored
    )


def _config() -> Json:
    file = Path.home() / _CONFIG
    try:
        return section(yaml.safe_load(users_file(file)))
    except yaml.YAMLError:
        raise ModelFailed("unavailable", f"{file} is not YAML. Mend it.") from None


def _option(variable: str) -> str:
    return variable.removeprefix("AIDER_").lower().replace("_", "-")


def _variables_in(options: Json) -> dict[str, str]:
    """The variables that aider would set from these options."""
    found = dict(_assignments(options.get("set-env")))
    for provider, key in _assignments(options.get("api-key")):
        found[f"{provider.strip().upper()}_API_KEY"] = key
    for name in ("openai-api-key", "anthropic-api-key", "openai-api-base"):
        if options.get(name):
            found[name.upper().replace("-", "_")] = str(options[name])
    return found


def _assignments(option: object) -> list[tuple[str, str]]:
    """From an option that holds one "name=value", or a list of them."""
    items = option if isinstance(option, list) else [option]
    pairs = []
    for item in items:
        name, equals, value = str(item).partition("=")
        if equals:
            pairs.append((name, value))
    return pairs


def start(request: AgentRequest, home: Path) -> tuple[list[str], dict[str, str]]:
    (home / "message-file").write_bytes(encode(f"Task:\n{request.prompt}"))  # a first "/" would be a command
    prices = home / ".aider/caches/model_prices_and_context_window.json"
    prices.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(catalog.file(prices.stem), prices)  # or it downloads them on every run
    arguments = litellm_credentials.model_argument(request.spec)
    arguments += ["--yes-always", *(f"--no-{name}" for name in _OFF.split())]
    arguments += [f"--{name}={home / name}" for name in _FILES]
    if request.readonly:
        arguments.append("--chat-mode=ask")
    return arguments, QUIET | {"BROWSER": "true", "COLUMNS": "2000"}


def used(home: Path) -> Usage:
    events = json_objects(*agents_file(home / "analytics-log").split("\n"))
    sent = [event["properties"] for event in events if event.get("event") == "message_send"]
    return Usage(
        input_tokens=sum(message["prompt_tokens"] for message in sent),
        output_tokens=sum(message["completion_tokens"] for message in sent),
        cost_usd=sum(message["cost"] for message in sent) or None,
    )


def finish(result: ProcessResult, home: Path) -> AgentReport:
    usage = used(home)
    words = _last_reply(agents_file(home / "llm-history-file"))
    if words:
        return AgentReport(words, usage)
    errors = re.findall(r"(?m)^litellm\.\w+.*", result.output)
    if errors:
        return AgentReport("", usage, litellm_fault(errors[-1]))
    return AgentReport("", usage, crash(result))


def _last_reply(history: str) -> str:
    """Its log heads each reply with "LLM RESPONSE", and starts each of the reply's lines with "ASSISTANT"."""
    _, heading, reply = f"\n{history}".rpartition("\nLLM RESPONSE ")
    if not heading:
        return ""
    lines = [line for line in reply.split("\n")[1:] if line.startswith("ASSISTANT")]
    return "\n".join(line.removeprefix("ASSISTANT").removeprefix(" ") for line in lines).strip()


AGENT = Agent(
    credentials=credentials,
    start=start,
    finish=finish,
    used=used,
    install="uv tool install aider-chat",
    leftovers=".aider*",
)
