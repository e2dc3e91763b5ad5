"""aider. It exits 0 when its model call failed, so the answer is read from its log of the conversation."""

import re
import shutil
from pathlib import Path

import yaml

from tdr.documents import Json
from tdr.encoding import encode
from tdr.models import catalog
from tdr.models.agents import litellm_grant
from tdr.models.agents.base import (
    Agent,
    AgentReport,
    AgentRequest,
    Credentials,
    agents_file,
    crash,
    json_objects,
    litellm_fault,
    matching,
    section,
    users_file,
    users_files,
)
from tdr.models.faults import ModelFailed
from tdr.models.spec import ModelSpec
from tdr.models.wire import QUIET, Usage
from tdr.sandbox import ProcessResult

_OFF = """auto-commits dirty-commits gitignore analytics check-update show-release-notes show-model-warnings
    detect-urls suggest-shell-commands auto-lint pretty stream fancy-input"""
_FILES = ("message-file", "analytics-log", "llm-history-file", "chat-history-file", "input-history-file")
_CONFIG = ".aider.conf.yml"
_ACCESS = ("openai-api-key", "anthropic-api-key", "openai-api-base", "api-key", "set-env")


def grant(spec: ModelSpec) -> Credentials:
    """Its settings may hold any provider's key. Those are taken out, and the one needed is lent as a variable."""
    exported = matching(r"AIDER_\w+")
    in_file = _config()
    options = in_file | {_option(name): value for name, value in exported.items()}
    main = litellm_grant.model_in(spec.args) or options.get("model")
    helpers = [str(options[name]) for name in ("weak-model", "editor-model") if options.get(name)]
    stored = _variables_in(options)
    files = users_files(Path.home(), "", ".aider.model.settings.yml", ".aider.model.metadata.json")
    files[_CONFIG] = yaml.safe_dump({name: value for name, value in in_file.items() if name not in _ACCESS})
    own = {name: value for name, value in exported.items() if _option(name) not in _ACCESS}
    own |= {name: value for name, value in stored.items() if not litellm_grant.is_providers(name)}
    return Credentials(variables=own, files=files) | litellm_grant.grant(spec, [str(main or ""), *helpers], stored)


def _config() -> Json:
    file = Path.home() / _CONFIG
    try:
        return section(yaml.safe_load(users_file(file)))
    except yaml.YAMLError:
        raise ModelFailed("unavailable", f"{file} is not YAML. Mend it.") from None


def _option(variable: str) -> str:
    return variable.removeprefix("AIDER_").lower().replace("_", "-")


def _variables_in(options: Json) -> dict[str, str]:
    def pairs(name: str) -> list[tuple[str, str]]:
        items = options.get(name) or []
        listed = items if isinstance(items, list) else [items]
        return [str(item).partition("=")[::2] for item in listed if "=" in str(item)]

    found = dict(pairs("set-env")) | {f"{provider.strip().upper()}_API_KEY": key for provider, key in pairs("api-key")}
    named = [name for name in _ACCESS if "-api-" in name and options.get(name)]
    return found | {name.upper().replace("-", "_"): str(options[name]) for name in named}


def start(request: AgentRequest, home: Path) -> tuple[list[str], dict[str, str]]:
    (home / "message-file").write_bytes(encode(f"Task:\n{request.prompt}"))  # a first "/" would be a command
    (prices := home / ".aider/caches/model_prices_and_context_window.json").parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(catalog.file(prices.stem), prices)  # or it downloads them on every run
    arguments = litellm_grant.model_argument(request.spec)
    arguments += ["--yes-always", *(f"--no-{name}" for name in _OFF.split())]
    arguments += [f"--{name}={home / name}" for name in _FILES] + ["--chat-mode=ask"] * request.readonly
    return arguments, QUIET | {"BROWSER": "true", "COLUMNS": "2000"}


def used(home: Path) -> Usage:
    events = json_objects(*agents_file(home / "analytics-log").split("\n"))
    sent = [event["properties"] for event in events if event.get("event") == "message_send"]
    prompt, reply, cost = (sum(one[key] for one in sent) for key in ("prompt_tokens", "completion_tokens", "cost"))
    return Usage(prompt, reply, 0, cost or None)


def finish(result: ProcessResult, home: Path) -> AgentReport:
    usage = used(home)
    last = re.split(r"(?m)^LLM RESPONSE .*", agents_file(home / "llm-history-file"))[1:][-1:]
    if words := "\n".join(re.findall(r"(?m)^ASSISTANT ?(.*)", "".join(last))).strip():
        return AgentReport(words, usage)
    errors = re.findall(r"(?m)^litellm\.\w+.*", result.output)
    return AgentReport("", usage, litellm_fault(errors[-1]) if errors else crash(result))


AGENT = Agent(
    grant=grant, start=start, finish=finish, used=used, install="uv tool install aider-chat", litter=".aider*"
)
