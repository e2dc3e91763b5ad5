"""Prices, and how a budget becomes a limit on a reply."""

import pytest

from tdr.errors import OverBudget
from tdr.models import catalog, prices, reply_length
from tdr.models.config import Models
from tdr.models.meter import Allowance, Budgets, Call, CostRange
from tdr.models.reply import Usage
from tests.support.model_server import REAL_NAMES, Say

HERE = "http://127.0.0.1:8000/v1"
DEAR = {"input": 10, "output": 1000}


def spec(model):
    return Models.parse({"roles": {"executor": model}}).chain("executor")[0]


@pytest.mark.parametrize(
    ("model", "free"),
    [
        ("ollama/my-coder", True),
        ({"model": "ollama_chat/my-coder", "api_base": "http://192.168.1.9:11434"}, True),
        ({"model": "my-coder", "api_base": HERE}, True),
        ({"model": "my-coder", "api_base": "http://[::1]:8000", "api_key_env": "VLLM_KEY"}, True),
        ({"model": "hosted_vllm/my-coder", "api_base": "http://localhost:8000"}, True),
        ("openai/a-new-model", False),
        ("ollama/my-coder:480b-cloud", False),
        ("ollama_chat/my-coder:cloud", False),
        ({"model": "ollama/my-coder", "api_base": "https://ollama.com"}, False),
        ({"model": "my-coder", "api_base": "https://localhost.example.com/v1"}, False),
        ({"model": "team/claude-next", "api_base": HERE}, False),
        ({"model": "openrouter/new/model", "api_base": HERE}, False),
        ({"model": "litellm_proxy/fast", "api_base": HERE}, False),
        ({"model": "openai/fast", "api_base": HERE, "api_key_env": "OPENAI_API_KEY"}, False),
        ("agent/codex", False),
    ],
)
def test_an_unpriced_model_is_budgeted_at_the_ceiling_unless_it_is_the_users_own(model, free, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-provider-key")
    assert prices.known(spec(model)) is None
    assert prices.for_budgets(spec(model)) == (prices.FREE if free else prices.CEILING)


def test_cache_writes_and_long_prompts_have_their_listed_prices(monkeypatch):
    facts = {"input_cost_per_token": 3e-6, "output_cost_per_token": 15e-6, "cache_read_input_token_cost": 0.3e-6}
    facts["cache_creation_input_token_cost"] = 3.75e-6
    facts |= {f"{name}_above_200k_tokens": 2 * rate for name, rate in facts.items()}
    monkeypatch.setattr(catalog, "entry", lambda name: facts)
    schedule = prices.known(spec("anthropic/x"))
    assert schedule.cost(Usage(200_000, 1000, 100_000, None, 60_000)) == pytest.approx(0.12 + 0.03 + 0.225 + 0.015)
    assert schedule.cost(Usage(300_000, 1000)) == pytest.approx(1.8 + 0.03)
    assert schedule.most(300_000, 1000) == pytest.approx(2.25 + 0.03)
    agents_run = prices.known(spec({"model": "agent/codex", "llm": "anthropic/x"}))
    assert agents_run.cost(Usage(300_000, 1000)) == pytest.approx(0.9 + 0.015)


@pytest.mark.parametrize(
    ("task_spent", "day_spent", "held", "allowance"),
    [
        (0, 0, 0, Allowance(3)),
        (4, 0, 0, Allowance(1, "task")),
        (0, 92, 0, Allowance(2, "share")),
        (0, 92, 7, Allowance(1, "share")),
        (0, 92, 7.9, None),
        (0, 99.75, 0, Allowance(0.25, "day", 1234)),
        (0, 99.75, 0.25, None),
    ],
)
def test_a_hold_is_what_is_left_but_leaves_room_for_other_workers(task_spent, day_spent, held, allowance):
    assert Budgets(5, task_spent, 100, day_spent, 1234, held, 4).allow(CostRange(0.1, 0.5, 3, Call())) == allowance


def test_every_name_for_the_length_of_a_reply_is_lowered():
    options = {
        "max_completion_tokens": 90_000,
        "num_predict": -1,
        "thinking": {"type": "enabled", "budget_tokens": 60_000},
        "extra_body": {"max_tokens": 80_000, "reasoning": {"max_tokens": 1500}},
    }
    assert (reply_length.asked(options), reply_length.thinking(options)) == (90_000, 60_000)
    assert reply_length.limited(options, 4000) == {
        "max_completion_tokens": 4000,
        "num_predict": 4000,
        "thinking": {"type": "enabled", "budget_tokens": 2000},
        "extra_body": {"max_tokens": 4000, "reasoning": {"max_tokens": 1500}},
    }
    assert options["extra_body"]["max_tokens"] == 80_000


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini", "ollama_chat", "openrouter", "deepseek"])
@pytest.mark.parametrize("own", [{}, {"max_tokens": 8000}, {"options": {"max_completion_tokens": 8000}}])
def test_a_reply_that_the_budget_cuts_off_stops_the_work_inside_the_budget(server, ledger, wire, own):
    ledger.budget = 5
    server.script("code", Say("on and on", output_tokens=15_000))
    with pytest.raises(OverBudget, match="budget_usd"):
        ledger.ask(server.model(REAL_NAMES[wire], wire=wire, price=DEAR, **own))
    (billed,) = server.billed
    assert 4900 < billed.output_tokens < 5000 and 4.9 < sum(ledger.charged) <= 5 and not server.refused


def test_a_thinking_budget_stays_inside_the_money(server, ledger):
    ledger.budget = 5
    server.script("code", "hi")
    options = {"thinking": {"type": "enabled", "budget_tokens": 30_000}}
    ledger.ask(server.model("claude-haiku-4-5", wire="anthropic", price=DEAR, options=options))
    body = server.requests[0].body
    assert body["thinking"]["budget_tokens"] < body["max_tokens"] < 5000


def test_an_unpriced_hosted_model_stops_at_the_ceiling_and_still_costs_unknown(server, ledger):
    ledger.budget = 1
    server.script("code", Say("hi", input_tokens=1000, output_tokens=5000))
    model = server.model("new-model", wire="deepseek")
    for _ in range(2):
        ledger.ask(model)
    assert (ledger.settled, ledger.charged) == ([None, None], [0.39, 0.39])
    with pytest.raises(OverBudget):
        ledger.ask(model)
    with pytest.raises(OverBudget, match=r'\$15 in and \$75 out.*"price"'):
        ledger.ask(model)
