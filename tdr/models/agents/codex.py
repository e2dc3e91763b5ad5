"""The Codex CLI."""

import json
import re
import tomllib
from pathlib import Path

from tdr.documents import Json
from tdr.models import access, providers, variables
from tdr.models.access import NO_KEY
from tdr.models.agents.interface import Agent, AgentReport, AgentRequest, Credentials
from tdr.models.agents.records import crash, last_lines
from tdr.models.agents.user_settings import (
    exported_variables,
    hosts_of,
    option_values,
    users_file,
    users_files,
    users_folder,
)
from tdr.models.classify import classify_error
from tdr.models.faults import ModelFailed
from tdr.models.json_values import json_object, json_objects, section, text_at
from tdr.models.reply import Usage
from tdr.models.spec import ModelSpec
from tdr.sandbox import ProcessResult

API_HOSTS = ("api.openai.com:443",)
LOGIN_HOSTS = ("chatgpt.com:443", "auth.openai.com:443")  # a subscription's models, and where its login is renewed

_FOLDER = ".codex"
_BASE = "OPENAI_BASE_URL"
_OFF = ("analytics.enabled", "features.plugins", "features.apps")  # they call hosts that the work does not need
_LOCAL_SERVERS = {"ollama": "http://localhost:11434", "lmstudio": "http://localhost:1234"}
# Its messages carry no status. These are from codex-rs/protocol/src/error.rs.
_SPENT = re.compile(r"(?i)usage limit|quota exceeded|out of credits|spend (cap|limit)")
_STATUSES = {
    r"at capacity|capacity is unavailable|experiencing high demand": 503,
    r"access token could not be refreshed|sign in again|upgrade to Plus|Missing environment variable": 401,
    r"ran out of room in the model's context window": 413,
}


def credentials(spec: ModelSpec) -> Credentials:
    folder = users_folder(_FOLDER, "CODEX_HOME")
    files = users_files(folder, _FOLDER, "config.toml", "AGENTS.md")
    config = _config(files.get(f"{_FOLDER}/config.toml", ""), spec)
    name = str(config.get("model_provider", "openai"))
    if spec.api_base:
        lent = _for_api_base(spec)
        files = {path: _without_tokens(text, config) for path, text in files.items()}
    elif name == "openai":
        lent = _for_openai(spec, config, folder)
    else:
        lent = _for_its_own_provider(spec, name, config, folder)
    return lent | Credentials(files=files, folder=_FOLDER, model=str(config.get("model", "")) or None)


def _config(text: str, spec: ModelSpec) -> Json:
    """With the profile and the `-c` options in `args` applied."""
    try:
        config = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        config = {}  # Codex says what is wrong with it
    profiles = [str(config.get("profile")), *option_values(spec.args, "-p", "--profile")]
    config |= section(config, "profiles", profiles[-1])
    for setting in option_values(spec.args, "-c", "--config"):
        name, _, written = setting.partition("=")
        name = name.rstrip()
        value = written.lstrip().removeprefix('"').partition('"')[0]
        if name in ("model", "model_provider") and value:
            config[name] = value
    return config


def _without_tokens(text: str, config: Json) -> str:
    """With `api_base`, no provider of the user's is called, so their tokens are not lent."""
    for name in section(config, "model_providers"):
        token = text_at(config, "model_providers", name, "experimental_bearer_token")
        if token:
            text = text.replace(f'"{token}"', '""').replace(f"'{token}'", "''")
    return text


def _for_api_base(spec: ModelSpec) -> Credentials:
    openai = providers.named("openai")
    allowed = access.resolve_access(openai, spec.api_base, spec.api_key_env)
    key = allowed.key
    if not allowed.named and openai.owns(spec.api_base or ""):
        key = variables.get("CODEX_API_KEY") or key
    lent = {"CODEX_API_KEY": key or NO_KEY}
    return Credentials(variables=lent, paid=bool(key or spec.price), key_advice=allowed.advice(spec.at))


def _for_openai(spec: ModelSpec, config: Json, folder: Path) -> Credentials:
    """The first that Codex would use of a key and its login, and not the others."""
    base = exported_variables(_BASE)
    common = Credentials(variables=base, hosts=hosts_of(config.get("openai_base_url"), base.get(_BASE)) or API_HOSTS)
    key = spec.key or variables.beside("CODEX_API_KEY", _BASE)
    exported = variables.beside("OPENAI_API_KEY", _BASE)
    login = json_object(users_file(folder / "auth.json"))
    if key:
        return common | Credentials(variables={"CODEX_API_KEY": key}, paid=True)
    if login and not variables.is_from_file(_BASE):
        return common | _with_login(login, config, folder)
    if exported:
        return common | Credentials(variables={"OPENAI_API_KEY": exported, "CODEX_API_KEY": exported}, paid=True)
    advice = 'No login was found. For one in a keychain, set cli_auth_credentials_store = "file" and log in again.'
    return common | Credentials(key_advice=advice)


def _with_login(login: Json, config: Json, folder: Path) -> Credentials:
    """A subscription's file may hold a key as well. Its `auth_mode` then says which is used, and with none, the key."""
    mode = str(login.get("auth_mode", "")).lower()
    if "key" in mode or (login.get("OPENAI_API_KEY") and not mode):
        return Credentials(files=users_files(folder, _FOLDER, "auth.json"), paid=True)
    return Credentials(login=folder / "auth.json", hosts=(*LOGIN_HOSTS, *hosts_of(config.get("chatgpt_base_url"))))


def _for_its_own_provider(spec: ModelSpec, name: str, config: Json, folder: Path) -> Credentials:
    """One in `config.toml`, where the user has put its address and the names of its variables together."""
    provider = section(config, "model_providers", name)
    hosts = hosts_of(provider.get("base_url") or _LOCAL_SERVERS.get(name))
    if provider.get("requires_openai_auth"):
        return _for_openai(spec, config | {"openai_base_url": provider.get("base_url")}, folder)
    names = [provider.get("env_key"), *section(provider, "env_http_headers").values()]
    lent = exported_variables(*(str(name) for name in names if name))
    if spec.key:
        lent[str(provider.get("env_key") or "CODEX_API_KEY")] = spec.key
    has_key = bool(lent or provider.keys() & {"experimental_bearer_token", "http_headers", "auth"})
    return Credentials(variables=lent, hosts=hosts, paid=has_key or not hosts or bool(spec.price))


def start(request: AgentRequest, home: Path) -> tuple[list[str], dict[str, str]]:
    """Not with `--ephemeral`: the record of its session is where `used` reads the tokens."""
    spec = request.spec
    arguments = ["exec", "--json", "--skip-git-repo-check"]
    if request.confined:  # its own sandbox cannot start inside TDR's
        arguments += ["--sandbox", "danger-full-access"]
    elif request.readonly:
        arguments += ["--sandbox", "read-only"]
    else:
        arguments += ["--sandbox", "workspace-write"]
    if spec.llm:
        arguments += ["--model", spec.llm.removeprefix("openai/")]
    for setting in _OFF:
        arguments += ["-c", f"{setting}=false"]
    if spec.api_base:
        provider = f'{{name="tdr", base_url={json.dumps(spec.api_base)}, env_key="CODEX_API_KEY"}}'
        arguments += ["-c", "model_provider=tdr", "-c", f"model_providers.tdr={provider}"]
    return [*arguments, "-"], {}


def used(home: Path) -> Usage:
    """Its output gives tokens only at the end of a turn that succeeds. Each session's file has a running total."""
    totals = []
    for file in home.glob(f"{_FOLDER}/sessions/*/*/*/*.jsonl"):
        counts = json_objects(*(line for line in last_lines(file) if '"total_token_usage"' in line))
        if counts:
            totals.append(section(counts[-1], "payload", "info", "total_token_usage"))
    return _total(totals)


def _total(usages: list[Json]) -> Usage:
    return Usage(
        input_tokens=sum(usage.get("input_tokens", 0) for usage in usages),
        output_tokens=sum(usage.get("output_tokens", 0) for usage in usages),
        cached_tokens=sum(usage.get("cached_input_tokens", 0) for usage in usages),
    )


def finish(result: ProcessResult, home: Path) -> AgentReport:
    events = json_objects(*result.output.split("\n"))
    items = [event.get("item", {}) for event in events]
    said = [item.get("text", "") for item in items if item.get("type") == "agent_message"]
    usage = _total([event.get("usage", {}) for event in events if event.get("type") == "turn.completed"])
    ends = [event for event in events if event.get("type") in ("turn.completed", "turn.failed", "error")]
    words = said[-1] if said else ""
    if not ends:
        return AgentReport(words, fault=crash(result))
    if ends[-1]["type"] == "turn.completed":
        return AgentReport(words, usage)
    error = ends[-1].get("error", ends[-1])
    return AgentReport("", usage, _fault(str(error.get("message"))))


def _fault(message: str) -> ModelFailed:
    status = re.search(r"status\W{1,3}([45]\d\d)\b", message)
    if status:
        return classify_error(int(status[1]), message)
    if _SPENT.search(message):
        return classify_error(None, f"usage limit: {message}")
    for pattern, meant in _STATUSES.items():
        if re.search(pattern, message):
            return classify_error(meant, message)
    return classify_error(None, message)


AGENT = Agent(
    credentials=credentials,
    start=start,
    finish=finish,
    used=used,
    keys=("CODEX_API_KEY",),
    install="npm install -g @openai/codex",
)
