"""What each agent is lent, and the hosts that it may reach. Nothing is run."""

import json

import pytest

from tdr.errors import EnvironmentFault
from tdr.models import agents
from tdr.models.config import Models
from tdr.sandbox import Sandbox
from tdr.sandbox.backends.registry import Landlock, LandlockInNamespaces, Unconfined
from tests.support.agents import save, scratch_home

ELSEWHERE = "https://gateway.example:8443/v1"


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    scratch_home(tmp_path, monkeypatch)


@pytest.fixture
def export(monkeypatch):
    return lambda **values: [monkeypatch.setenv(name, value) for name, value in values.items()]


def grant(name, **keys):
    model = {"command": ["sh"]} if name == "command" else {"model": f"agent/{name}"}
    return agents.credentials(Models.parse({"roles": {"executor": model | keys}}).chain("executor")[0])


def lent(found):
    return json.dumps([found.variables, found.files, found.key_commands]) + (
        found.login.read_text() if found.login else ""
    )


@pytest.mark.parametrize("name", ["claude", "codex", "aider", "mini", "command"])
@pytest.mark.parametrize("keys", [{}, {"llm": "openai/x"}, {"llm": "anthropic/x"}, {"api_key_env": "GATE"}])
def test_an_agent_with_an_api_base_is_lent_no_login_and_no_key_but_the_named_one(export, name, keys):
    exported = "OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS CLAUDE_CODE_OAUTH_TOKEN"
    export(**dict.fromkeys([*exported.split(), "CODEX_API_KEY", "AIDER_OPENAI_API_KEY"], "marker"), GATE="named")
    save(".claude/.credentials.json", {"claudeAiOauth": {"accessToken": "marker"}})
    save(".claude.json", {"primaryApiKey": "marker"})
    routing = {"ANTHROPIC_AUTH_TOKEN": "marker", "ANTHROPIC_BASE_URL": "https://marker.example"}
    save(".claude/settings.json", {"apiKeyHelper": "echo marker", "env": routing})
    save(".codex/auth.json", {"tokens": {"access_token": "marker"}})
    save(".aider.conf.yml", "openai-api-key: marker\napi-key: [anthropic=marker]\nset-env: [XAI_API_KEY=marker]")
    save(".config/mini-swe-agent/.env", "OPENAI_API_KEY=marker\nANTHROPIC_API_KEY=marker")
    found = grant(name, api_base=ELSEWHERE, **keys)
    assert "marker" not in lent(found)
    assert ("named" in lent(found)) == ("api_key_env" in keys)
    assert found.hosts == ("gateway.example:8443",)
    assert ("api_key_env" in found.key_advice) == (name != "command" and "api_key_env" not in keys)


@pytest.mark.parametrize("name", ["aider", "mini"])
def test_an_agent_of_many_providers_gets_the_key_and_the_host_of_one(export, name):
    export(ANTHROPIC_API_KEY="a", OPENAI_API_KEY="o", GROQ_API_KEY="g")
    first, told = grant(name), grant(name, args=["--model", "groq/x"])
    assert (first.variables, first.hosts) == ({"ANTHROPIC_API_KEY": "a"}, ("api.anthropic.com:443",))
    assert (told.variables, told.hosts) == ({"GROQ_API_KEY": "g"}, ("api.groq.com:443",))
    save(".aider.conf.yml", "model: deepseek/x\napi-key: [deepseek=d, xai=marker]")
    save(".config/mini-swe-agent/.env", "MSWEA_MODEL_NAME=deepseek/x\nDEEPSEEK_API_KEY=d\nXAI_API_KEY=marker")
    own = grant(name)
    assert (own.variables["DEEPSEEK_API_KEY"], own.hosts) == ("d", ("api.deepseek.com:443",))
    assert "marker" not in lent(own) and "ANTHROPIC" not in lent(own)


@pytest.mark.parametrize(
    ("name", "file", "content", "paid", "host"),
    [
        ("claude", ".claude/.credentials.json", {"claudeAiOauth": {}}, False, "platform.claude.com:443"),
        ("claude", ".claude.json", {"primaryApiKey": "k"}, True, "api.anthropic.com:443"),
        ("claude", ".claude/settings.json", {"apiKeyHelper": "vault read"}, True, "api.anthropic.com:443"),
        (
            "claude",
            ".claude/settings.json",
            {"env": {"ANTHROPIC_AUTH_TOKEN": "k", "ANTHROPIC_BASE_URL": ELSEWHERE}},
            True,
            "gateway.example:8443",
        ),
        (
            "claude",
            ".claude/settings.json",
            {"env": {"CLAUDE_CODE_USE_VERTEX": 1, "CLOUD_ML_REGION": "europe-west1"}},
            True,
            "europe-west1-aiplatform.googleapis.com:443",
        ),
        ("codex", ".codex/auth.json", {"OPENAI_API_KEY": "k"}, True, "api.openai.com:443"),
        ("codex", ".codex/auth.json", {"OPENAI_API_KEY": None, "tokens": {"id_token": "t"}}, False, "chatgpt.com:443"),
        ("codex", ".codex/auth.json", {"auth_mode": "chatgpt", "OPENAI_API_KEY": "k"}, False, "auth.openai.com:443"),
        (
            "codex",
            ".codex/config.toml",
            f'model_provider = "own"\n[model_providers.own]\nbase_url = "{ELSEWHERE}"\nenv_key = "GATE"',
            True,
            "gateway.example:8443",
        ),
    ],
)
def test_an_agents_own_settings_say_who_is_paid_and_reached(export, name, file, content, paid, host):
    export(GATE="k")
    save(file, content)
    found = grant(name, hosts=["more.example"])
    assert found.paid == paid and {host, "more.example"} <= set(found.hosts)


def test_a_command_reaches_only_what_it_lists_and_is_paid_with_a_named_key():
    assert (grant("command").hosts, grant("command").paid, grant("command", api_key_env="K").paid) == ((), False, True)


def test_a_key_that_env_lends_is_paid_for(export):
    export(ANTHROPIC_API_KEY="k")
    assert not grant("claude", api_base=ELSEWHERE).paid
    assert grant("claude", api_base=ELSEWHERE, env=["ANTHROPIC_API_KEY"]).paid


def test_claude_on_bedrock_gets_one_profile_and_no_other_login(export):
    export(CLAUDE_CODE_USE_BEDROCK="1", AWS_PROFILE="work", ANTHROPIC_API_KEY="marker")
    save(".aws/config", "[profile work]\nregion = eu-west-1\nsso_session = mine")
    assert "export-credentials" in grant("claude").advice
    save(".aws/credentials", "[default]\naws_access_key_id = marker\n[work]\naws_access_key_id = mine")
    found = grant("claude")
    assert found.variables == {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_ACCESS_KEY_ID": "mine", "AWS_REGION": "eu-west-1"}
    assert found.paid and found.hosts[0] == "bedrock-runtime.eu-west-1.amazonaws.com:443"


def test_claude_gets_its_account_without_the_history_and_only_hooks_that_can_run():
    save(".claude.json", {"oauthAccount": {"a": 1}, "projects": {"/marker": {}}, "mcpServers": {"marker": {}}})
    commands = ["echo done >/dev/null", "sh ~/shared/ok.sh", 'python3 "$HOME"/.claude/marker.py', "marker --now"]
    commands += ['sh "$CLAUDE_PROJECT_DIR"/.claude/marker.sh']
    hooks = {"PreToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": c} for c in commands]}]}
    save(".claude/settings.json", {"model": "opus", "hooks": hooks, "statusLine": {"command": "marker"}})
    found = grant("claude", paths=["~/shared"])
    settings = json.loads(found.files[".claude/settings.json"])
    assert "marker" not in lent(found) and "oauthAccount" in lent(found) and settings["model"] == "opus"
    assert [hook["command"] for hook in settings["hooks"]["PreToolUse"][0]["hooks"]] == commands[:2]
    assert "statusLine, a PreToolUse hook" in found.notes[0]


def test_a_key_helper_that_the_agent_could_rewrite_is_not_run_outside_the_sandbox():
    save(".claude/settings.json", {"apiKeyHelper": "~/bin/key"})
    assert grant("claude").key_commands
    assert not grant("claude", paths=["~/bin"]).key_commands and not grant("claude", paths=["~/.claude"]).key_commands


def test_where_the_network_cannot_be_confined_an_agent_needs_the_users_word():
    def check(sandbox, **keys):
        Models.parse({"roles": {"executor": {"command": ["sh"], **keys}}}).check_sandbox("simplified", sandbox)

    with pytest.raises(EnvironmentFault, match=r'"hosts": \["\*"\]'):
        check(Sandbox(Landlock()), hosts=["example.com"])
    check(Sandbox(Landlock()), hosts=["*"])
    check(Sandbox(LandlockInNamespaces()))
    check(Sandbox(Unconfined()))
