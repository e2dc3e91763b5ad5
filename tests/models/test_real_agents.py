"""The agents' own programs, in a private network whose list holds only the test's model server.

aider and mini-swe-agent are installed once. Claude Code and Codex are tried if TDR_TEST_AGENTS names their folder.
"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tdr.errors import OverBudget
from tdr.home import cache_dir
from tdr.models.agents import claude, codex
from tdr.models.faults import AllLimited, NoModelLeft
from tdr.sandbox import Sandbox
from tests.support.agents import Work, save, scratch_home
from tests.support.model_server import Say, tool

pytestmark = pytest.mark.slow

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


@pytest.fixture
def work(tmp_path, ledger, monkeypatch):
    if not asyncio.run(Sandbox.open()).confines_network:
        pytest.skip("the sandbox cannot confine the network here")
    for module in (claude, codex):
        monkeypatch.setattr(module, "API_HOSTS", ())
        monkeypatch.setattr(module, "LOGIN_HOSTS", ())
    return Work(tmp_path, ledger)


@pytest.fixture
def real(server, tmp_path, monkeypatch):
    def install(name):
        folder, uv = cache_dir() / "test-agents" / name, [sys.executable, "-m", "uv", "--quiet"]
        if not (folder / "bin" / name).exists():
            package = {"mini": "mini-swe-agent", "aider": "aider-chat"}[name]
            subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
            subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, package], check=True)
        scratch_home(tmp_path, monkeypatch)
        keys = {"llm": "openai/scripted", "api_base": f"{server.url}/v1", "price": {"input": 1, "output": 10}}
        return {"model": f"agent/{name}", "program": str(folder / "bin" / name), **keys}

    return install


@pytest.fixture
def installed(tmp_path, monkeypatch):
    def find(name):
        program = Path(os.environ.get("TDR_TEST_AGENTS", tmp_path), name)
        if not program.exists():
            pytest.skip(f"TDR_TEST_AGENTS names no folder with {name}")
        scratch_home(tmp_path, monkeypatch)
        return {"model": f"agent/{name}", "program": str(program)}

    return find


def test_mini_edits_the_tree(work, real, server, ledger):
    edit = tool("bash", command="echo new > notes.txt; echo 429 rate limit")
    server.script("code", edit, tool("bash", command=f"{SUBMIT}; echo Rewritten"))
    prompt = "改 😀 {{ x }} \x7f " + "long " * 40_000
    assert work(real("mini"), prompt) == ("Rewritten", {"notes.txt": "new\n"})
    assert prompt in server.requests[0].text and ledger.settled == [0.0006]


def test_aider_edits_the_tree_and_leaves_nothing_else(work, real, server, ledger):
    server.script("*", "Rewritten\n\nnotes.txt\n```\nnew\n```\n")
    words, files = work(real("aider"))
    assert words.startswith("Rewritten") and files == {"notes.txt": "new\n"} and ledger.settled[0] > 0


@pytest.mark.parametrize("name", ["mini", "aider"])
def test_a_real_agent_reports_its_models_error(work, real, server, ledger, name):
    server.script("*", Say("the key is revoked", status=401))
    with pytest.raises(NoModelLeft, match="the key is revoked"):
        work(real(name), readonly=True)
    assert len(ledger.calls) == 1


@pytest.mark.parametrize("login", ["key", "helper", "subscription"])
def test_claude_edits_with_each_login_and_a_hook_that_the_sandbox_lacks(work, installed, server, ledger, login):
    agent = installed("claude")
    hook = {"type": "command", "command": f"python3 {save('.claude/hooks/guard.py', '')}"}
    settings = {"env": {"ANTHROPIC_BASE_URL": server.url}, "hooks": {"PreToolUse": [{"hooks": [hook]}]}}
    save(".claude/settings.json", settings | ({"apiKeyHelper": "cat ~/vault"} if login == "helper" else {}))
    save("vault", "made-up-helper")
    save(".claude.json", {"primaryApiKey": "made-up-key"} if login == "key" else {})
    tokens = {"accessToken": "made-up-subscription", "refreshToken": "made-up", "expiresAt": 4 * 10**12}
    if login == "subscription":
        save(".claude/.credentials.json", {"claudeAiOauth": tokens | {"scopes": ["user:inference"]}})
    server.script("*", tool("Bash", command="echo new > notes.txt"), "Rewritten")
    assert work(agent) == ("Rewritten", {"notes.txt": "new\n"})
    assert f"made-up-{login}" in str(server.requests[-1].headers)
    assert ledger.calls[0].budgeted == (login != "subscription")


@pytest.mark.parametrize(("name", "path"), [("claude", ""), ("codex", "/v1")])
def test_another_server_gets_no_login_and_its_401_gives_the_cure(work, installed, server, monkeypatch, name, path):
    agent = installed(name) | {"api_base": server.url + path}
    for variable in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY"):
        monkeypatch.setenv(variable, "made-up-marker")
    server.script("*", Say("no such key", status=401))
    with pytest.raises(NoModelLeft, match=r'add "api_key_env"'):
        work(agent)
    assert server.requests and not any("marker" in str(request.headers) for request in server.requests)


@pytest.fixture
def paid_codex(installed, server):
    agent = installed("codex")
    save(".codex/auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": "made-up-key"})
    provider = f'name = "own"\nbase_url = "{server.url}/v1"\nrequires_openai_auth = true'
    save(".codex/config.toml", f'model = "scripted"\nmodel_provider = "own"\n[model_providers.own]\n{provider}')
    return agent


def test_codex_edits_with_a_key_for_its_login_and_is_stopped_at_its_allowance(work, paid_codex, server, ledger):
    edit = tool("exec_command", cmd="echo new > notes.txt; sleep 0.2")
    server.script("*", edit, "Rewritten", edit)
    assert work(paid_codex) == ("Rewritten", {"notes.txt": "new\n"})
    assert "made-up-key" in str(server.requests[-1].headers) and ledger.calls[0].budgeted
    with pytest.raises(OverBudget):
        work(paid_codex | {"price": {"input": 0, "output": 200_000}})


def test_codex_pauses_at_a_spent_quota(work, paid_codex, server):
    error = {"type": "insufficient_quota", "code": "insufficient_quota"}
    server.script("*", Say("No money is left.", status=429, error=error))
    with pytest.raises(AllLimited):
        work(paid_codex)
