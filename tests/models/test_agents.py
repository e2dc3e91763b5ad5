"""Programs that stand in for agents, in the real sandbox."""

import asyncio
import json
import time
import tomllib
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from tdr.errors import OverBudget
from tdr.languages.environments.environment import Environment
from tdr.models.agents import codex
from tdr.models.faults import AllLimited, NoModelLeft
from tdr.models.spec import ModelSpec
from tdr.sandbox import ProcessResult, Sandbox
from tests.support.agents import Work, save, scratch_home, shell, stand_in


@pytest.fixture
def work(tmp_path, ledger, monkeypatch):
    scratch_home(tmp_path, monkeypatch)
    return Work(tmp_path, ledger)


def test_a_command_gets_the_prompt_and_only_its_own_variables_and_folders(work, ledger, tmp_path, monkeypatch):
    (own := tmp_path / "home/.mine").mkdir(parents=True)
    (tmp_path / "home/other").write_text("private")
    monkeypatch.setenv("MINE", "given")
    monkeypatch.setenv("OPENAI_API_KEY", "withheld")
    script = f"wc -c >size; echo $TDR_TASK_ID $TDR_STEP $MINE $OPENAI_API_KEY; cat {own}/../other; echo >~/.mine/kept"
    words, files = work(shell(script, env=["MINE"], paths=["~/.mine"]), "x" * 200_000)
    assert (words, files["size"].strip()) == ("task-001 code given", "200000") and (own / "kept").exists()
    assert (ledger.calls[0].cost_usd, ledger.calls[0].budgeted, ledger.reserved) == (None, False, [0])


def test_what_an_agent_is_lent_reaches_it_and_is_hidden_in_its_words(work, tmp_path, monkeypatch):
    for name, value in {"LLM_KEY": "a", "MY_TOKEN": "b", "PASS": "p4ss-0123456789-word", "MODE": "completed"}.items():
        monkeypatch.setenv(name, value)
    agent = shell("echo $LLM_KEY $MY_TOKEN $PASS $MODE", api_key_env="LLM_KEY", env=["MY_TOKEN", "PASS", "MODE"])
    assert work(agent)[0] == "a b [redacted] completed"
    (folder := tmp_path / "home/.codex").mkdir(parents=True)
    (folder / "auth.json").write_text('{"tokens": {"access_token": "header0.claims0.signature0"}}')
    with pytest.raises(NoModelLeft, match=r'"access_token": "\[redacted\]"'):
        work(stand_in("codex", script="cat ~/.codex/auth.json; exit 127"))


@pytest.mark.parametrize("cost", [None, "free", -1, float("nan")])
def test_a_figure_that_is_null_or_no_cost_is_unknown(work, ledger, cost):
    usage = {"input_tokens": 10, "cache_read_input_tokens": None}
    assert work(stand_in("claude", {"result": "Done", "usage": usage, "total_cost_usd": cost}))[0] == "Done"
    assert (ledger.calls[0].input_tokens, ledger.calls[0].cost_usd) == (10, None)


@pytest.mark.parametrize("cost", ["free", -1])
def test_no_agent_can_put_such_a_figure_into_the_budget(work, ledger, cost):
    info = {"exit_status": "Submitted", "submission": "Done", "model_stats": {"instance_cost": cost}}
    assert work(stand_in("mini", script=f"echo '{json.dumps({'info': info})}' > ~/trajectory.json"))[0] == "Done"
    assert ledger.settled == [None]


def test_records_of_another_shape_are_the_agents_fault(work):
    with pytest.raises(NoModelLeft, match="busy"):
        work(stand_in("codex", {"type": "turn.failed", "error": "busy"}))


def test_a_reader_cannot_change_the_tree(work):
    assert work(shell("echo new > notes.txt; echo read"), readonly=True) == ("read", {"notes.txt": "old\n"})


def test_a_printed_429_is_a_plain_failure_but_status_75_is_a_limit(work, ledger):
    with pytest.raises(NoModelLeft, match="status 1: FAILED 429 rate limit"):
        work(shell("echo FAILED 429 rate limit; exit 1"))
    assert len(ledger.calls) == 3
    assert work(shell("echo new > notes.txt; echo 429; exit 1")) == ("429", {"notes.txt": "new\n"})
    with pytest.raises(AllLimited) as raised:
        work(shell("echo try again in 2 hours; exit 75"))
    assert raised.value.until == pytest.approx(time.time() + 7200, abs=60)


def test_a_huge_reply_is_refused_but_a_noisy_agents_work_is_kept(work):
    noise = "yes | head -c 5000000"
    with pytest.raises(NoModelLeft, match="over the limit of 4 MiB"):
        work(shell(noise), readonly=True)
    assert work(shell(f"{noise}; echo new > notes.txt"))[1] == {"notes.txt": "new\n"}


def test_an_agent_that_hangs_is_ended(work):
    with pytest.raises(NoModelLeft, match=r"timed out after 0\.2 s"):
        work(shell("sleep 60"), seconds=0.2)


@pytest.fixture
def hung(monkeypatch):
    """Each run that ends by itself is reported as ended at its timeout, so that no test races the clock."""
    run = Environment.run

    async def timed_out(*arguments, **keys):
        return replace(await run(*arguments, **keys), status=137, ended="timeout")

    monkeypatch.setattr(Environment, "run", timed_out)


def test_what_an_agent_left_before_it_hung_is_judged_without_a_second_run(work, ledger, hung):
    words, files = work(stand_in("claude", script="echo new > notes.txt"))
    assert files == {"notes.txt": "new\n"} and "timeout" in words
    assert work(stand_in("claude", {"result": "PASS", "total_cost_usd": 1}), readonly=True)[0] == "PASS"
    assert work(shell("echo PASS"), readonly=True)[0] == "PASS"
    assert [call.cost_usd for call in ledger.calls] == [None, 1, None]
    with pytest.raises(AllLimited):
        work(stand_in("claude", {"is_error": True, "result": "You've hit your limit"}, script="echo half > notes.txt"))


def test_claude_is_budgeted_on_a_key_and_only_shown_on_a_subscription(work, ledger, monkeypatch):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}
    result = {"type": "result", "result": "Fixed the 429 rate limit", "total_cost_usd": 0.4, "usage": usage}
    claude, ledger.budget = stand_in("claude", result, script='echo "$@" > arguments'), 1.5
    words, files = work(claude)
    assert words == result["result"] and "budget" not in files["arguments"]
    monkeypatch.setenv("ANTHROPIC_API_KEY", "some-key")
    assert "--max-budget-usd 1\n" in work(claude)[1]["arguments"]
    assert [(c.cost_usd, c.budgeted, c.input_tokens) for c in ledger.calls] == [(0.4, False, 100), (0.4, True, 100)]
    assert ledger.settled == [0, 0.4]


@pytest.mark.parametrize(
    ("name", "record", "error"),
    [
        ("claude", {"subtype": "success", "is_error": True, "result": "API Error: 429 slow down"}, AllLimited),
        ("claude", {"is_error": True, "result": "You've hit your session limit"}, AllLimited),
        ("claude", {"is_error": True, "result": "Not logged in. Please run /login"}, NoModelLeft),
        ("claude", {"type": "result", "subtype": "error_max_budget_usd"}, OverBudget),
        ("codex", {"type": "turn.failed", "error": {"message": "You've hit your usage limit."}}, AllLimited),
        ("codex", {"type": "turn.failed", "error": {"message": "unexpected status 401 Unauthorized"}}, NoModelLeft),
    ],
)
def test_an_error_in_structured_output_counts_although_the_status_is_0(work, ledger, name, record, error):
    with pytest.raises(error):
        work(stand_in(name, record))
    assert len(ledger.calls) == 1


def test_codex_gives_its_last_message_and_a_renewed_login_but_no_settings(work, ledger, tmp_path):
    (folder := tmp_path / "home/.codex").mkdir(parents=True)
    (folder / "auth.json").write_text('{"token": 1}')
    (folder / "config.toml").write_text("")
    agent = stand_in(
        "codex",
        {"type": "error", "message": "Reconnecting"},
        {"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": "status 429"}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Done"}},
        {"type": "turn.completed", "usage": {"input_tokens": 1000, "output_tokens": 100}},
        script="sed -i s/1/2/ ~/.codex/auth.json; echo hook > ~/.codex/config.toml",
    )
    assert work(agent | {"price": {"input": 1, "output": 10}})[0] == "Done" and ledger.calls[0].cost_usd == 0.002
    assert [(folder / name).read_text() for name in ("auth.json", "config.toml")] == ['{"token": 2}', ""]


@pytest.mark.parametrize(
    "message",
    [
        "Quota exceeded. Check your plan and billing details.",
        "Your workspace is out of credits. Add credits to continue.",
        "You hit your spend cap set in your workspace. Increase your spend cap to continue.",
        "You\u2019ve hit your usage limit. Try again later.",
    ],
)
def test_each_of_codexs_words_for_a_spent_quota_is_a_long_pause(tmp_path, message):
    fault = codex.finish(
        ProcessResult(1, json.dumps({"type": "turn.failed", "error": {"message": message}})), tmp_path
    ).fault
    assert fault.kind == "limited" and fault.until > time.time() + 600


def test_codexs_time_of_reset_is_read(tmp_path):
    day = datetime.now().replace(hour=15, minute=5, second=0, microsecond=0) + timedelta(days=3)
    message = f"You've hit your usage limit. Upgrade to Pro, or try again at {day:%b} {day.day}th, {day.year} 3:05 PM."
    fault = codex.finish(ProcessResult(1, json.dumps({"type": "error", "message": message})), tmp_path).fault
    assert fault.until == day.timestamp()


def test_a_paid_agent_with_no_budget_flag_is_stopped_at_its_allowance(work, ledger, monkeypatch):
    monkeypatch.setenv("CODEX_API_KEY", "some-key")
    total = {"payload": {"info": {"total_token_usage": {"input_tokens": 2_000_000}}}}
    script = f"cd ~/.codex; mkdir -p sessions/y/m/d; echo '{json.dumps(total)}' > sessions/y/m/d/s.jsonl; sleep 600"
    ledger.budget = 1.5
    with pytest.raises(OverBudget):
        work(stand_in("codex", script=script) | {"price": {"input": 1, "output": 1}})
    assert ledger.settled == [2]


def test_a_paid_command_is_told_its_allowance_and_says_what_it_used(work, ledger, monkeypatch):
    monkeypatch.setenv("LLM_KEY", "some-key")
    script = """echo '{"cost_usd": 0.25}' > $TDR_USAGE_FILE; echo $TDR_BUDGET_USD"""
    assert work(shell(script, api_key_env="LLM_KEY"))[0] == "16" and ledger.settled == [0.25]


def test_sharing_an_agents_folder_gives_it_the_scripts_there_and_still_a_copy_of_the_login(work):
    save(".claude/hooks/ok.sh", "echo hooked")
    login = save(".claude/.credentials.json", {"claudeAiOauth": {}, "mcpOAuth": {"a": 1}})
    agent = stand_in("claude", {"result": "Done"}, script="sh ~/.claude/hooks/ok.sh > notes.txt")
    assert work(agent | {"paths": ["~/.claude", str(login)]})[1] == {"notes.txt": "hooked\n"}
    assert "mcpOAuth" in login.read_text()


def test_a_secret_in_an_agents_settings_is_hidden_but_not_the_name_of_a_variable(work):
    save(".codex/config.toml", '[a]\nenv_key = "GATEWAY_API_KEY"\nexperimental_bearer_token = "made-up-0123456789"')
    with pytest.raises(NoModelLeft, match=r'"GATEWAY_API_KEY"\s+experimental_bearer_token = "\[redacted\]"'):
        work(stand_in("codex", script="cat ~/.codex/config.toml; exit 127"))


@pytest.mark.parametrize(
    "config",
    [
        '[model_providers.own]\nname = "Own"\nexperimental_bearer_token = "made-up-0123456789"',
        "[model_providers]\nown = { name = 'Own', experimental_bearer_token = 'made-up-0123456789' }",
    ],
)
def test_the_token_of_a_provider_that_is_not_called_is_not_lent(work, config):
    save(".codex/config.toml", config)
    lent = codex.credentials(ModelSpec(model="agent/codex", api_base="http://127.0.0.1:9/v1"))
    providers = tomllib.loads(lent.files[".codex/config.toml"])["model_providers"]
    assert providers == {"own": {"name": "Own", "experimental_bearer_token": ""}}


def test_a_key_for_the_projects_tests_does_not_displace_the_agents_login(work):
    work.settings = {"env": {"ANTHROPIC_API_KEY": "for-the-tests-0123", "DB_PASSWORD": "hunter2-0123456789"}}
    agent = stand_in("claude", {"result": "Done"}, script='echo "[$ANTHROPIC_API_KEY] $DB_PASSWORD" > notes.txt')
    assert work(agent)[1]["notes.txt"].startswith("[] withheld-by-tdr")


def test_claudes_key_helper_runs_outside_and_its_key_is_budgeted(work, ledger):
    save("vault", "key-from-the-vault-0123")
    save(".claude/settings.json", {"apiKeyHelper": "cat ~/vault"})
    script = "sed 's/.*: \"//; s/\"}//; s/\\\\//g' ~/.claude/settings.json | sh | cut -c1-8 > notes.txt"
    assert work(stand_in("claude", {"result": "Done"}, script=script))[1] == {"notes.txt": "key-from\n"}
    assert ledger.calls[0].budgeted
    save(".claude/settings.json", {"apiKeyHelper": "echo the vault is locked >&2; exit 1"})
    with pytest.raises(NoModelLeft, match=r"status 1\): the vault is locked"):
        work(stand_in("claude"))


def test_an_agent_reaches_its_api_base_and_a_refused_host_is_named_with_the_cure(work, server):
    if not asyncio.run(Sandbox.open()).confines_network:
        pytest.skip("the sandbox cannot confine the network here")
    server.script("*", "hello")
    body = json.dumps({"model": "x", "messages": [{"role": "user", "content": "hi"}]}).encode()
    ask = f"from urllib.request import urlopen; print(urlopen('{server.url}/v1/chat/completions', {body}).status)"
    agent = {"command": ["python", "-c", ask]}
    assert work(agent | {"api_base": f"{server.url}/v1"})[0] == "200"
    with pytest.raises(NoModelLeft, match=r'add "127\.0\.0\.1:\d+" to "hosts" of "roles\.executor"'):
        work(agent)
    assert len(server.requests) == 1
