import pytest
from hypothesis import given, strategies

from tdr.evals.statistics import paired, sign_test, wilson


@pytest.mark.parametrize(
    ("right", "cases", "interval"), [(0, 10, [0, 0.2775]), (81, 263, [0.2553, 0.3662]), (6, 6, [0.6097, 1])]
)
def test_wilson_gives_the_known_values(right, cases, interval):
    assert wilson(right / cases, cases) == interval


@given(strategies.floats(0, 1), strategies.integers(1, 10_000))
def test_an_interval_holds_its_rate(rate, cases):
    low, high = wilson(rate, cases)
    assert 0 <= low <= round(rate, 4) <= high <= 1


@pytest.mark.parametrize(("wins", "losses", "p"), [(0, 0, 1), (5, 0, 1 / 16), (1, 9, 22 / 1024), (900, 900, 1)])
def test_the_sign_test_is_exact(wins, losses, p):
    assert sign_test(wins, losses) == p


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("000001", "111111", "too few runs to tell"),
        ("000000", "111111", "new is better"),
        ("111111", "000000", "old is better"),
        ("000000", "11111", "too few runs to tell"),
        ("010101", "010101", "no difference on these cases"),
    ],
)
def test_a_verdict_needs_six_cases_that_differ(old, new, verdict):
    assert paired("old", "new", *(dict(enumerate(map(int, marks))) for marks in (old, new))).verdict == verdict
