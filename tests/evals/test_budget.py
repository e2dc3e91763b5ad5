import asyncio

import pytest

from tdr.errors import OverBudget
from tdr.evals.host import EvalBudget
from tdr.models.meter import Budgets, Call, CostRange

A_DOLLAR = CostRange(least=1, usual=1, most=1, if_killed=Call())


async def second_hold_after_the_first_cost(usd):
    budget = EvalBudget(limit=1.5, spent=0)
    first, _ = await budget.reserve(A_DOLLAR, task_usd=5, task_spent=0)
    second = asyncio.ensure_future(budget.reserve(A_DOLLAR, task_usd=5, task_spent=0))
    await asyncio.sleep(0)
    assert not second.done()
    budget.settle(first, usd)
    _, grant = await second
    return grant.usd


def test_a_call_waits_for_held_money_and_gets_it_if_it_was_not_spent():
    assert asyncio.run(second_hold_after_the_first_cost(0.1)) == 1


def test_a_waiting_call_is_refused_once_the_money_is_spent():
    with pytest.raises(OverBudget, match="larger --budget"):
        asyncio.run(second_hold_after_the_first_cost(1))


def test_a_refusal_keeps_the_digits_of_sums_under_a_cent():
    need = CostRange(least=0.004, usual=0.004, most=0.004, if_killed=Call())
    with pytest.raises(OverBudget, match=r"budget of \$0\.0010 .* cost \$0\.0040"):
        asyncio.run(EvalBudget(limit=0.001, spent=0).reserve(need, task_usd=5, task_spent=0))
    with pytest.raises(OverBudget, match=r"its budget of \$0\.0010, .* cost \$0\.0040"):
        Budgets(0.001, 0, 5, 0, 0, 0, 1).allow(need)
