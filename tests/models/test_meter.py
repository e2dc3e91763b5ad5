"""How a budget is shared among calls."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdr.errors import OverBudget
from tdr.models.meter import Budgets, Call, CostRange

DOLLARS = st.integers(0, 80).map(lambda eighths: eighths / 8)  # exact as floats
NEEDS = st.lists(DOLLARS, min_size=3, max_size=3).map(lambda costs: CostRange(*sorted(costs), Call()))
WORKERS = st.integers(1, 8)


def budgets(task_left, day_left, held, workers):
    return Budgets(task_left + 1, 1, day_left + 2, 2, day_ends=1234, held=held, workers=workers)


@given(NEEDS, DOLLARS, DOLLARS, WORKERS)
def test_a_call_with_nobody_in_its_way_is_allowed_or_refused_and_never_waits(need, task_left, day_left, workers):
    now = budgets(task_left, day_left, 0, workers)
    if need.least <= min(task_left, day_left):
        assert need.least <= now.allow(need).usd <= min(need.most, task_left, day_left)
        return
    with pytest.raises(OverBudget) as refusal:
        now.allow(need)
    only_the_day_is_spent = need.least <= task_left
    assert refusal.value.until == (1234 if only_the_day_is_spent else None)


@given(st.lists(NEEDS, min_size=2, max_size=8), DOLLARS, WORKERS)
def test_calls_under_way_never_hold_more_than_the_day_has_left(needs, spare, workers):
    day_left = max(need.least for need in needs) + spare
    held = 0
    for need in needs:
        allowance = budgets(100, day_left, held, workers).allow(need)
        if allowance:
            held += allowance.usd
        assert held <= day_left + 1e-7
