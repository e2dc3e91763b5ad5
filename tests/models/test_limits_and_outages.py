"""Limits that lift, limits that never do, and providers that are down. The errors are in the providers' words."""

import time

import pytest

from tdr.models.classify import classify_error
from tdr.models.faults import AllLimited, NoModelLeft, Outage
from tests.support.model_server import Say, failure

PRICE = {"input": 1, "output": 1}
GEMINI = "You exceeded your current quota, please check your plan and billing details. * Quota exceeded for metric: "


def too_large(limit, requested, status=429):
    words = f"Request too large for gpt-4o on tokens per min (TPM): Limit {limit}, Requested {requested}."
    return Say(f"{words} The input or output tokens must be reduced in order to run successfully.", status=status)


def pair(server):
    server.script("code", "spare", model="second")
    return [server.model("first"), server.model("second")]


@pytest.mark.parametrize(
    ("status", "message", "kind", "wait"),
    [
        (429, too_large(30000, 31538).text, "overflow", None),
        (
            413,
            "Request too large for model `x` on tokens per minute (TPM): Limit 6000, Requested 14810",
            "overflow",
            None,
        ),
        (429, "Extra usage is required for long context requests.", "overflow", None),
        (
            400,
            "The input token count (2845475) exceeds the maximum number of tokens allowed (1048576).",
            "overflow",
            None,
        ),
        (429, GEMINI + "free_tier_requests, limit: 0, model: x\nPlease retry in 57.2s.", "rejected", None),
        (429, GEMINI + "free_tier_requests, limit: 10, model: x\nPlease retry in 7.2s.", "limited", 7.2),
        (429, GEMINI + '"quotaId": "GenerateRequestsPerMinutePerProject", "retryDelay": "34s"', "limited", 34),
        (429, GEMINI + '"quotaId": "GenerateRequestsPerDayPerProject", "retryDelay": "34s"', "limited", 900),
        (429, "Rate limit reached: Limit 30000, Used 29000, Requested 2000. Please try again in 2s.", "limited", 2),
    ],
)
def test_a_limit_that_never_lifts_is_told_from_one_that_does(status, message, kind, wait):
    fault = classify_error(status, message)
    assert (fault.kind, fault.until) == (kind, wait and pytest.approx(time.time() + wait, abs=5))


def test_a_short_retry_after_is_waited_for_before_any_fallback(server, ledger):
    server.script("code", Say(status=429, headers={"retry-after": "8"}), "mine")
    assert ledger.ask(pair(server)) == "mine" and 2 < ledger.waits[0] <= 8


def test_a_longer_one_goes_to_the_fallback_or_with_none_is_waited_for(server, ledger):
    limit = Say(status=429, headers={"retry-after": "40"})
    server.script("code", limit)
    assert ledger.ask(pair(server)) == "spare" and not ledger.waits
    server.script("code", limit, "mine")
    assert ledger.ask(server.model()) == "mine" and 30 < ledger.waits[0] <= 40


def test_a_limit_that_keeps_coming_back_ends_in_a_pause(server, ledger):
    server.script("code", Say(status=429, headers={"retry-after": "1"}))
    with pytest.raises(AllLimited):
        ledger.ask(server.model())
    assert len(server.requests) == 7


@pytest.mark.parametrize("fault", [Say(status=529), Say(status=503), Say(drop=True)])
def test_ten_seconds_of_an_outage_are_sat_out(server, ledger, fault):
    server.script("code", lambda _: fault if sum(ledger.waits) < 10 else "back")
    assert ledger.ask(server.model(price=PRICE)) == "back"
    assert ledger.waits == [0.25, 1, 2, 4, 8] and len(ledger.calls) == 1


def test_a_longer_outage_is_named_and_a_model_with_a_bad_key_is_asked_once(server, ledger):
    chain = pair(server)
    server.script("code", Say(status=401), model="first").script("code", Say("Overloaded", status=529), model="second")
    with pytest.raises(Outage, match="Overloaded") as raised:
        ledger.ask(chain)
    assert raised.value.models == ["openai/second"]
    assert [request.model for request in server.requests] == ["first"] + ["second"] * 7


@pytest.mark.parametrize("status", [429, 413])
def test_a_request_that_is_too_large_for_its_longest_reply_asks_for_a_shorter_one(server, ledger, status):
    def provider(request):
        size = 500 + (request.body.get("max_tokens") or request.body["max_completion_tokens"])
        return too_large(8000, size, status) if size > 8000 else "fits"

    server.script("code", provider)
    assert ledger.ask(server.model(price=PRICE), shrink=lambda: pytest.fail("the prompt was small")) == "fits"
    assert (len(server.requests), ledger.waits) == (2, [])


def test_a_prompt_that_is_too_large_is_shrunk_as_far_as_the_limit_needs(server, ledger):
    messages = [{"role": "user", "content": "x" * 120_000}]

    def halve():
        messages[0]["content"] = messages[0]["content"][::2]
        return True

    server.script("code", lambda request: too_large(3000, size) if (size := len(request.text) // 4) > 3000 else "fits")
    assert ledger.ask(server.model(), messages, shrink=halve) == "fits" and len(server.requests) == 2


@pytest.mark.parametrize("keys", [{"price": PRICE}, {}], ids=["a limit was sent", "none was"])
def test_credit_that_buys_only_a_shorter_reply_is_used(server, ledger, keys):
    words = "This request requires more credits, or fewer max_tokens. You requested up to 32000 tokens, but can only"
    server.script("code", Say(f"{words} afford 14993.", status=402), "short")
    assert ledger.ask(server.model(**keys)) == "short" and server.requests[1].body["max_tokens"] == 14993


def test_an_unlisted_claude_is_asked_for_no_longer_a_reply_than_is_paid_for_and_allowed(server, ledger):
    server.limit(output=20_000)
    server.script("code", "hi")
    assert ledger.ask(server.model("claude-sonnet-9", wire="anthropic", price=PRICE)) == "hi"
    assert [request.body["max_tokens"] for request in server.requests] == [64_000, 20_000]


@pytest.mark.parametrize(("name", "wire"), [("too_large", "openai"), ("no_quota", "gemini")])
def test_a_limit_that_never_lifts_goes_to_the_fallback_and_never_to_a_pause(server, ledger, name, wire):
    server.script("code", failure(name)).script("code", "spare", model="second")
    first = server.model("first", wire=wire)
    assert ledger.ask([first, server.model("second")]) == "spare"
    with pytest.raises(NoModelLeft) as raised:
        ledger.ask(first)
    assert not raised.value.outage and not ledger.waits


def test_a_complaint_outlasts_a_fault_of_the_provider(server, ledger):
    server.script("code", Say(""), Say(status=500), "hi")
    ledger.ask(server.model())
    assert "the reply was empty" in server.requests[2].last
