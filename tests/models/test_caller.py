import asyncio
import gzip
import json
import subprocess
import sys
import time

import pytest

from tdr.errors import OverBudget
from tdr.models.faults import AllLimited, NoModelLeft, Outage, UnreadableReply
from tdr.models.resets import reset_time
from tests.support.model_server import Say, tool

WIRES = pytest.mark.parametrize("wire", ["openai", "anthropic"])
PRICE = {"input": 3, "output": 15}
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object", "properties": {}}}}]


def pair(server, wire="openai"):
    server.script("code", "spare", model="second")
    return {"primary": server.model("first", wire=wire), "fallback": server.model("second", wire=wire)}


@WIRES
def test_a_call_is_attributed_priced_and_recorded(server, ledger, wire):
    server.script("code", Say("hi", input_tokens=1000, output_tokens=100, cached_tokens=400))
    assert ledger.ask(server.model(wire=wire, price=PRICE | {"cached": 0.5})) == "hi"
    assert (server.requests[0].task, server.requests[0].step) == ("task-001", "code")
    (event,), cost = ledger.named("model_called"), (600 * 3 + 400 * 0.5 + 100 * 15) / 1e6
    assert (event["role"], event["model"], event["tokens"]) == ("executor", f"{wire}/scripted", 1100)
    assert event["cost_usd"] == ledger.calls[0].cost_usd == ledger.settled[0] == pytest.approx(cost)
    assert ledger.calls[0].cached_tokens == 400 and cost < ledger.reserved[0] < 0.5


@WIRES
def test_an_unpriced_model_costs_unknown_not_nothing(server, ledger, wire):
    server.script("code", "hi")
    ledger.ask(server.model(wire=wire))
    assert (ledger.reserved, ledger.settled, ledger.calls[0].cost_usd) == ([0], [None], None)


def test_a_listed_model_has_the_listed_price(server, ledger):
    server.script("code", Say("hi", input_tokens=1000, output_tokens=100))
    ledger.ask(server.model("claude-haiku-4-5", wire="anthropic"))
    assert ledger.settled == [pytest.approx(0.0015)]


@WIRES
def test_a_tool_call_and_its_result_make_the_round_trip(server, ledger, wire):
    server.script("code", tool("read", path="a.py"), "done")
    messages = [{"role": "system", "content": "Rules"}, {"role": "user", "content": "Go \ud800 中文"}]
    reply = ledger.ask(server.model(wire=wire), messages, tools=TOOLS, read=lambda reply: reply)
    (call,) = reply.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("read", {"path": "a.py"})
    messages += [reply.message, {"role": "tool", "tool_call_id": call.id, "content": "x = 1"}]
    before = json.dumps(messages)
    assert ledger.ask(server.model(wire=wire), messages, tools=TOOLS) == "done"
    sent = server.requests[1]
    assert sent.last == "x = 1" and "中文" in sent.text and sent.body["tools"] and json.dumps(messages) == before
    marked = ["cache_control" in json.dumps(part) for part in (sent.body.get("system"), sent.messages[-1])]
    assert marked == [wire == "anthropic"] * 2


@WIRES
@pytest.mark.parametrize(
    ("fault", "tries", "kind"),
    [
        *((Say(status=status), 3, "transient") for status in (500, 503, 529, 408)),
        *((Say(status=status), 1, "unavailable") for status in (401, 403, 404)),
        (Say("upstream said: rate limit 429", status=502), 3, "transient"),
        (Say(drop=True), 3, "transient"),
        (Say(raw=b"<html>"), 3, None),
        (Say(raw=b'{"choices": [], "content": []}'), 3, None),
        (Say(None), 3, "unreadable"),
        (Say(" \n"), 3, "unreadable"),
        (Say("half", truncated=True), 3, "unreadable"),
        (Say(status=429), 1, "limited"),
        (Say("Your credit balance is too low", status=400), 1, "limited"),
        (Say("no such parameter", status=400), 1, "rejected"),
        (Say("prompt is too long", status=400), 1, "overflow"),
    ],
)
def test_each_fault_gets_its_tries_and_then_the_fallback(server, ledger, wire, fault, tries, kind):
    server.script("code", fault)
    assert ledger.ask(pair(server, wire)) == "spare"
    assert [request.model for request in server.requests] == ["first"] * tries + ["second"]
    (event,) = ledger.named("model_fallback")
    assert (event["from"], event["to"], event["fault"]) == (f"{wire}/first", f"{wire}/second", kind or event["fault"])
    assert len(ledger.settled) == len(ledger.reserved) == tries + 1


@pytest.mark.parametrize("slow", [Say("late", delay=60), Say("late", drip=60)])
def test_the_deadline_bounds_the_whole_call(server, ledger, slow):
    server.script("code", slow)
    with pytest.raises(Outage, match=r"nothing came for 0\.2 s") as raised:
        ledger.ask(server.model(price=PRICE), seconds=0.2)
    assert raised.value.models == ["openai/scripted"] and len(ledger.settled) == 7 and all(ledger.settled)


@WIRES
@pytest.mark.parametrize("packed", [False, True])
def test_a_huge_reply_is_refused_unread_and_the_model_is_asked_again(server, ledger, wire, packed):
    body = b" " * (9 << 20) + b"{}"
    huge = Say(raw=gzip.compress(body, 1), headers={"content-encoding": "gzip"}) if packed else Say(raw=body)
    server.script("code", huge, "short")
    assert ledger.ask(server.model(wire=wire)) == "short"
    assert "over the limit of 8 MiB" in server.requests[1].last


def test_an_unreadable_reply_is_paid_for_and_explained_to_the_model(server, ledger):
    def read(reply):
        raise UnreadableReply("it has no verdict")

    server.script("code", "prose")
    with pytest.raises(NoModelLeft, match="openai/scripted: it has no verdict") as raised:
        ledger.ask(server.model(), read=read)
    assert not raised.value.outage and len(ledger.calls) == 3 and "no verdict" in server.requests[1].last


@WIRES
def test_when_all_are_limited_the_pause_ends_at_the_first_reset(server, ledger, wire):
    chain = pair(server, wire)
    server.script("code", Say(status=429, headers={"retry-after": "3600"}))
    server.script("code", Say(status=429, headers={"retry-after": "600"}), model="second")
    with pytest.raises(AllLimited) as raised:
        ledger.ask(chain)
    assert raised.value.until == pytest.approx(time.time() + 600, abs=20)


@pytest.mark.parametrize(
    ("headers", "message", "wait"),
    [
        ({"retry-after": "Fri, 15 Jan 2027 08:02:00 GMT"}, "", 120),
        ({"retry-after-ms": "2500"}, "", 2.5),
        ({"retry-after": "0"}, "", 1),
        ({"retry-after": "99999999"}, "", 8 * 86400),
        ({"x-ratelimit-reset-tokens": "6m30s", "x-ratelimit-reset-requests": "20ms"}, "", 390),
        ({"x-ratelimit-reset-a": "9h", "x-ratelimit-reset-b": "5s", "x-ratelimit-remaining-b": "0"}, "", 5),
        ({"anthropic-ratelimit-tokens-reset": "2027-01-15T08:00:45Z"}, "", 45),
        ({"x-ratelimit-reset": "1800000030000"}, "", 30),
        ({}, "please try again in 2 hours 5 minutes.", 7500),
        ({}, "Try again in 30 seconds 10 requests are allowed a minute", 30),
        ({}, "Try again in 1m30.5s 429 Too Many Requests", 90.5),
        ({"x-ratelimit-reset-tokens": "-1"}, "Please retry after 40 seconds.", 40),
        ({"retry-after": "soon"}, "later", None),
        ({}, "Try again in 1 month.", 8 * 86400),  # the longest pause
        ({}, "5-hour limit reached ∙ resets 3pm", 12 * 3600),
        ({}, "You've hit your limit · resets 3pm (Europe/Berlin)", 6 * 3600),
        ({}, "Your limit will reset at 3:30pm (Asia/Tokyo).", 22.5 * 3600),
        ({}, "resets 5pm (UTC+8)", 3600),
        ({}, "resets Jan 18, 10am (America/Argentina/Buenos_Aires)", 77 * 3600),
        ({}, "resets Fri 1am", 166 * 3600),
        ({}, "Upgrade, or try again at Jan 16th, 2027 3:05 AM.", 24 * 3600 + 300),
        ({}, "You will regain access on 2027-01-16 at 00:00 UTC.", 16 * 3600),
        ({}, "It resets at 2027-01-15T11:00:00.000+02:00", 3600),
        ({}, "It resets at 2027-01-15T09:00:00Z", 3600),
        ({}, "resets 2:55am", None),
        ({}, "resets 3pm (Nowhere/Land)", None),
        ({}, "resets 25:99", None),
    ],
)
def test_reset_times_are_read_in_each_form(headers, message, wait, monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")  # where it is 3am on Friday, 15 January 2027
    assert reset_time(headers, message, 1_800_000_000) == (wait and 1_800_000_000 + wait)


def test_an_overflow_shrinks_the_context_a_bounded_number_of_times(server, ledger):
    too_long = Say("This model's maximum context length is 8 tokens", status=400)
    messages = [{"role": "user", "content": "x"} for _ in range(3)]
    server.script("code", lambda request: too_long if len(request.messages) > 1 else "fits")
    assert ledger.ask(server.model(), messages, shrink=lambda: bool(messages.pop())) == "fits"
    server.script("code", too_long)
    with pytest.raises(NoModelLeft, match="context length"):
        ledger.ask(server.model(), shrink=lambda: True)
    assert len(server.requests) == 3 + 5


def test_the_budget_stops_a_call_that_would_cost_what_the_last_did(server, ledger):
    async def loop(model):
        while True:
            await model.chat([{"role": "user", "content": "Go"}], step="code", read=str)

    ledger.budget = 1
    server.script("code", Say("more", input_tokens=100_000, output_tokens=0))
    with pytest.raises(OverBudget):
        asyncio.run(ledger.caller(server.model(price=PRICE)).use(loop))
    assert len(server.requests) == 3 and sum(ledger.settled) <= 1


def test_a_cancelled_call_is_settled(server, ledger):
    async def cancel():
        messages = [{"role": "user", "content": "Go"}]
        asking = ledger.caller(server.model(price=PRICE)).use(lambda model: model.chat(messages, step="code", read=str))
        task = asyncio.create_task(asking)
        while not server.requests:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    server.script("code", Say(delay=60))
    assert asyncio.run(cancel()) and 0 < ledger.settled[0] < ledger.reserved[0]


@WIRES
def test_only_the_named_key_is_sent_and_it_is_never_shown(server, ledger, monkeypatch, wire):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "the-provider-key")
    monkeypatch.setenv("GATE", "the-gateway-key\n")
    server.script("code", Say("the-gateway-key is wrong", status=401))
    with pytest.raises(NoModelLeft, match=r"HTTP 401.*is wrong") as raised:
        ledger.ask(server.model(wire=wire, api_key_env="GATE"))
    headers = str(server.requests[0].headers)
    assert "the-gateway-key" in headers and "the-provider-key" not in headers
    assert "the-gateway-key" not in f"{raised.value}{ledger.events}"


def test_a_servers_own_model_name_and_a_chinese_task_id_work(server, ledger, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-provider-key")
    server.script("code", "hi")
    assert ledger.ask({"model": "Qwen/Coder", "api_base": f"{server.url}/v1", "max_tokens": 70}, task="任") == "hi"
    (request,) = server.requests
    assert (request.model, request.task, request.body["max_tokens"]) == ("Qwen/Coder", "%E4%BB%BB", 70)
    assert "the-provider-key" not in str(request.headers)


@pytest.mark.slow
def test_a_fresh_process_prints_nothing_of_its_own(server):
    program = """if True:
        import json, sys
        from tests.models.conftest import Ledger
        assert "litellm" not in sys.modules
        for model in json.loads(sys.argv[1]):
            ledger = Ledger()
            print(ledger.ask(model), [event["reason"][:8] for event in ledger.named("model_failed")])
    """
    server.script("code", Say(status=500), "one", "two")
    models = json.dumps([server.model(), server.model(wire="anthropic")])
    result = subprocess.run([sys.executable, "-c", program, models], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("one ['HTTP 500']\ntwo []\n", "")
