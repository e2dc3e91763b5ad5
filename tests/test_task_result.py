import pytest

from tdr.task import TaskFile


def result_of(**fields):
    return TaskFile.parse({"title": "Add a flag", **fields}, "task-001").result


@pytest.mark.parametrize("cost", ["free", -1, float("nan"), None])
def test_an_odd_cost_is_unknown_and_voids_nothing_else(cost):
    result = result_of(result={"commit": "abc", "run": "run-1", "cost_usd": cost, "mine": 1})
    assert (result.commit, result.run_id, result.cost_usd, result.written["mine"]) == ("abc", "run-1", None, 1)


@pytest.mark.parametrize("written", [None, "Done by hand", [1], {}])
def test_with_no_cost_only_a_completed_tasks_is_unknown(written):
    assert result_of(result=written).cost_usd == 0
    assert result_of(result=written, status="completed").cost_usd is None
