"""Claude Code."""

import json
import re
from dataclasses import replace
from pathlib import Path

from tdr.documents import Json
from tdr.models import access, providers, variables
from tdr.models.access import NO_KEY
from tdr.models.agents import claude_settings, clouds
from tdr.models.agents.interface import Agent, AgentReport, AgentRequest, Credentials
from tdr.models.agents.records import crash
from tdr.models.agents.user_settings import (
    hosts_of,
    shared_paths,
    users_file,
    users_files,
    users_folder,
    variables_matching,
)
from tdr.models.classify import classify_error
from tdr.models.json_values import json_object, json_objects, section
from tdr.models.reply import Usage
from tdr.models.spec import ModelSpec
from tdr.sandbox import ProcessResult

API_HOSTS = ("api.anthropic.com:443",)
LOGIN_HOSTS = ("platform.claude.com:443", "console.anthropic.com:443")  # where its versions renew a login

_FOLDER = ".claude"
_BASE = "ANTHROPIC_BASE_URL"
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_CLOUD = r"CLAUDE_CODE_(USE_(BEDROCK|VERTEX|FOUNDRY)|SKIP_\w+_AUTH)"
_OWN = rf"ANTHROPIC_\w+|CLAUDE_CODE_OAUTH_TOKEN|{_CLOUD}"
_OF_A_CLOUD = f"{clouds.AWS_VARIABLES}|{clouds.GOOGLE_VARIABLES}"
_CREDENTIAL_ENDINGS = ("KEY", "TOKEN", "SECRET", "HEADERS")
_PROXIES = {"http_proxy", "https_proxy", "all_proxy", "no_proxy"}  # in its settings, they would replace the sandbox's
_ACCOUNT = ("oauthAccount", "primaryApiKey", "customApiKeyResponses", "hasCompletedOnboarding")  # of ~/.claude.json
_HELPERS_KEY = f"{_FOLDER}/key-from-helper"


def credentials(spec: ModelSpec) -> Credentials:
    folder = users_folder(_FOLDER, "CLAUDE_CONFIG_DIR")
    users_settings = json_object(users_file(folder / "settings.json"))
    settings, left_out = claude_settings.for_the_sandbox(users_settings, shared_paths(spec))
    its_env = {name: str(value) for name, value in section(settings, "env").items()}
    helper = str(settings.pop("apiKeyHelper", None) or "")
    lent = _for_its_server(spec, _routing(its_env), helper, folder)
    if "env" in settings:
        settings["env"] = _env_for_the_sandbox(its_env, lent)
    if lent.key_commands and _may_be_rewritten(helper, folder, shared_paths(spec)):
        settings["apiKeyHelper"] = helper  # so it runs in the sandbox
        lent = replace(lent, key_commands={})
    elif lent.key_commands:
        settings["apiKeyHelper"] = f'cat "$HOME/{_HELPERS_KEY}"'
    if left_out:
        note = f"Left out of its settings, as the sandbox lacks what they need: {', '.join(left_out)}."
        lent |= Credentials(notes=(note,))
    files = users_files(folder, _FOLDER, "CLAUDE.md")
    files[f"{_FOLDER}/settings.json"] = json.dumps(settings)
    return lent | Credentials(files=files, folder=_FOLDER)


def _routing(env: dict[str, str]) -> dict[str, str]:
    """Those variables that choose a server or a credential."""
    return {name: value for name, value in env.items() if re.fullmatch(f"{_OWN}|{_OF_A_CLOUD}", name)}


def _env_for_the_sandbox(its_env: dict[str, str], lent: Credentials) -> dict[str, str]:
    routing = _routing(its_env)
    kept = {name: value for name, value in its_env.items() if name not in routing and name.lower() not in _PROXIES}
    return kept | {name: lent.variables[name] for name in routing if name in lent.variables}


def _for_its_server(spec: ModelSpec, in_its_settings: dict[str, str], helper: str, folder: Path) -> Credentials:
    given = {name: value for name, value in (_exported() | in_its_settings).items() if value}
    if spec.api_key_env or not _is_usual_server(spec, given):
        return _for_another_server(spec, given)
    if spec.api_base:
        return _for_anthropic(given | {_BASE: spec.api_base}, helper, folder)
    return _for_a_cloud(given) or _for_anthropic(given, helper, folder)


def _exported() -> dict[str, str]:
    found = variables_matching(f"{_OWN}|{_OF_A_CLOUD}")
    return found | {name: variables.beside(name, _BASE) for name in found if name.endswith(_CREDENTIAL_ENDINGS)}


def _is_usual_server(spec: ModelSpec, given: dict[str, str]) -> bool:
    """Whether Claude Code would send the user's credentials there without TDR."""
    if not spec.api_base:
        return True
    return providers.named("anthropic").owns(spec.api_base) or access.same_origin(spec.api_base, given.get(_BASE, ""))


def _for_another_server(spec: ModelSpec, given: dict[str, str]) -> Credentials:
    """For a server that is not Claude Code's usual one, or a key that `api_key_env` names. No login is lent."""
    base = spec.api_base or given.get(_BASE)
    allowed = access.resolve_access(providers.named("anthropic"), base, spec.api_key_env)
    lent = {name: value for name, value in given.items() if name.startswith("ANTHROPIC_") and "MODEL" in name}
    lent["ANTHROPIC_API_KEY"] = allowed.key or NO_KEY
    if base:
        lent[_BASE] = base
    paid = bool(allowed.key or spec.price)
    return Credentials(variables=lent, hosts=hosts_of(base) or API_HOSTS, paid=paid, key_advice=allowed.advice(spec.at))


def _for_a_cloud(given: dict[str, str]) -> Credentials | None:
    def is_on(name: str) -> bool:
        return given.get(f"CLAUDE_CODE_{name}", "").lower() in ("1", "true", "yes", "on")

    def own(pattern: str) -> Credentials:
        names = [name for name in given if re.fullmatch(pattern, name) and name not in _KEYS]
        return Credentials(variables={name: given[name] for name in names}, paid=True)

    common = rf"ANTHROPIC_\w+|{_CLOUD}"
    if is_on("USE_BEDROCK"):
        base = given.get("ANTHROPIC_BEDROCK_BASE_URL")
        if is_on("SKIP_BEDROCK_AUTH"):
            return own(common) | Credentials(hosts=hosts_of(base))
        return own(common) | clouds.bedrock(given, base)
    if is_on("USE_VERTEX"):
        base = given.get("ANTHROPIC_VERTEX_BASE_URL")
        lent = own(f"{common}|{clouds.GOOGLE_VARIABLES}")
        if is_on("SKIP_VERTEX_AUTH"):
            return lent | Credentials(hosts=hosts_of(base))
        return lent | clouds.vertex(given, base)
    if is_on("USE_FOUNDRY"):
        usual = f"https://{given.get('ANTHROPIC_FOUNDRY_RESOURCE')}.services.ai.azure.com"
        advice = "" if "ANTHROPIC_FOUNDRY_API_KEY" in given else "On Foundry, set ANTHROPIC_FOUNDRY_API_KEY."
        return own(common) | Credentials(hosts=hosts_of(given.get("ANTHROPIC_FOUNDRY_BASE_URL", usual)), advice=advice)
    return None


def _for_anthropic(given: dict[str, str], helper: str, folder: Path) -> Credentials:
    """The first that Claude Code would use of a key, a helper's key, a token and a login, and not the others."""
    lent = {name: value for name, value in given.items() if name.startswith("ANTHROPIC_")}
    common = Credentials(variables=lent, hosts=hosts_of(given.get(_BASE)) or API_HOSTS)
    if lent.keys() & set(_KEYS):
        return common | Credentials(paid=True)
    if variables.is_from_file(_BASE) and "CLAUDE_CODE_OAUTH_TOKEN" not in given:
        advice = f'{_BASE} is in the "env_file" and no key is there, so none was sent. Put the key beside it.'
        return common | Credentials(variables={"ANTHROPIC_API_KEY": NO_KEY}, key_advice=advice)
    if helper:
        return common | Credentials(key_commands={_HELPERS_KEY: helper}, paid=True)
    token = given.get("CLAUDE_CODE_OAUTH_TOKEN")
    if token:
        return common | Credentials(variables={"CLAUDE_CODE_OAUTH_TOKEN": token})
    return common | _with_login(folder)


def _may_be_rewritten(helper: str, folder: Path, shared: list[Path]) -> bool:
    """Whether the agent's `paths` let it choose what that command does."""
    sources = [path.resolve() for path in (folder / "settings.json", *claude_settings.paths_in_command(helper))]
    return any(source.is_relative_to(path.resolve()) for source in sources for path in shared)


def _with_login(folder: Path) -> Credentials:
    state = json_object(users_file(users_folder("", "CLAUDE_CONFIG_DIR") / ".claude.json"))
    account = {name: state[name] for name in _ACCOUNT if state.get(name)}
    lent = Credentials(paid="primaryApiKey" in account)
    if account:
        lent |= Credentials(files={".claude.json": json.dumps(account)})
    login = folder / ".credentials.json"
    if login.is_file():
        return lent | Credentials(login=login, hosts=LOGIN_HOSTS)
    if lent.paid:
        return lent
    advice = "No login was found. For one in a keychain, run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN."
    return lent | Credentials(key_advice=advice)


def start(request: AgentRequest, home: Path) -> tuple[list[str], dict[str, str]]:
    spec = request.spec
    arguments = ["-p", "--output-format", "json", "--no-session-persistence", "--strict-mcp-config"]
    arguments += ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
    if request.allowance_usd:
        arguments += ["--max-budget-usd", f"{request.allowance_usd:g}"]
    if spec.llm:
        arguments += ["--model", spec.llm.removeprefix("anthropic/")]
    return arguments, {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "2"}


def finish(result: ProcessResult, home: Path) -> AgentReport:
    found = json_objects(result.output) or json_objects(*result.output.split("\n"))
    ends = [item for item in found if "result" in item or item.get("type") == "result"]
    if not ends:
        return AgentReport(fault=crash(result))
    end = ends[-1]
    words = str(end.get("result") or end.get("errors") or "")
    subtype = end.get("subtype", "success")
    if not end.get("is_error") and subtype == "success":
        return AgentReport(words, _usage(end))
    status = end.get("api_error_status") or _status_in(words)
    return AgentReport(
        words, _usage(end), classify_error(status, words or subtype), spent_allowance="budget" in subtype
    )


def _usage(end: Json) -> Usage:
    used = end.get("usage") or {}
    cached = used.get("cache_read_input_tokens", 0)
    prompt = used.get("input_tokens", 0) + used.get("cache_creation_input_tokens", 0) + cached
    return Usage(prompt, int(used.get("output_tokens", 0)), cached, end.get("total_cost_usd"))


def _status_in(words: str) -> int | None:
    named = re.search(r"API Error\D{0,25}([45]\d\d)\b", words)
    if named:
        return int(named[1])
    return 401 if "/login" in words else None


AGENT = Agent(
    credentials=credentials, start=start, finish=finish, keys=_KEYS, install="npm install -g @anthropic-ai/claude-code"
)
