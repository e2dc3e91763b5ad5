"""From a provider's error to what the role does next, with no server."""

import asyncio
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdr.models import retries
from tdr.models.classify import classify_error
from tdr.models.faults import AllLimited, ModelFailed, NoModelLeft, Outage, fault_of_role


@pytest.mark.parametrize(
    ("status", "message", "kind", "is_temporary"),
    [
        (500, "oops", "transient", True),
        (408, "", "transient", True),
        (None, "Connection refused", "transient", True),
        (None, "the program crashed", "transient", False),
        (401, "", "unavailable", False),
        (404, "no such model", "unavailable", False),
        (402, "", "limited", True),
        (429, "", "limited", True),
        (None, "Too many requests", "limited", True),
        (400, "Your credit balance is too low", "limited", True),
        (400, "prompt is too long", "overflow", False),
        (413, "", "overflow", False),
        (429, "Limit 6000, Requested 9000", "overflow", False),
        (429, "Quota exceeded, limit: 0", "rejected", False),
        (422, "unknown field", "rejected", False),
    ],
)
def test_an_error_has_its_kind(status, message, kind, is_temporary):
    fault = classify_error(status, message)
    assert (fault.kind, fault.is_temporary) == (kind, is_temporary)


@given(st.text(max_size=40), st.text(max_size=20) | st.integers(0, 10**14).map(str))
def test_a_limit_always_lifts_in_the_future_and_within_nine_days(message, retry_after):
    before = time.time()
    fault = classify_error(429, message, {"retry-after": retry_after})
    assert fault.kind == "limited"
    assert before < fault.until < before + 9 * 86400


@pytest.mark.parametrize(
    ("kind", "has_fallback", "was_down", "expected"),
    [
        ("transient", True, False, 3),
        ("transient", True, True, 1),
        ("unreadable", True, True, 3),
        ("refused", True, False, 1),
        ("refused", False, False, 3),
        ("limited", False, False, 1),
        ("unavailable", False, False, 1),
        ("rejected", False, False, 1),
        ("overflow", False, False, 1),
    ],
)
def test_each_kind_gets_its_number_of_tries(monkeypatch, kind, has_fallback, was_down, expected):
    reported = []

    async def report(fault):
        reported.append(fault.kind)

    async def fail(earlier):
        raise ModelFailed(kind, "no")

    monkeypatch.setattr(retries, "PAUSES", (0, 0))
    tries = retries.Tries(report, has_fallback, is_agent=False, was_down=was_down)
    with pytest.raises(ModelFailed):
        asyncio.run(tries.run(fail))
    assert reported == [kind] * expected


@given(st.lists(st.sampled_from([400, 401, 413, 429, 500]), min_size=1, max_size=4))
def test_a_role_pauses_if_any_of_its_models_may_come_back(statuses):
    faults = [(f"model-{place}", classify_error(status, "no")) for place, status in enumerate(statuses)]
    error = fault_of_role("executor", faults, since=0)
    assert all(name in str(error) for name, _ in faults)
    if 500 in statuses:
        assert type(error) is Outage
        assert error.models == [name for name, fault in faults if fault.http_status == 500]
        assert error.alone == (413 in statuses)
    elif 429 in statuses:
        assert type(error) is AllLimited
        assert error.until == min(fault.until for _, fault in faults if fault.until)
    else:
        assert type(error) is NoModelLeft
        assert error.outage == (set(statuses) == {401})
