"""Intervals and comparisons. The unit is the case: repeats of one case are not independent."""

import math
from collections.abc import Mapping

from tdr.documents import Json

_Z = 1.959964  # for 95%
_FEWEST = 6  # cases that must differ before a sign test can come under 5%


def wilson(rate: float, cases: int) -> list[float]:
    """The 95% Wilson score interval."""
    spread = _Z**2 / cases
    middle, half = rate + spread / 2, math.sqrt(spread * (rate * (1 - rate) + spread / 4))
    return [round(abs(middle + side * half) / (1 + spread), 4) for side in (-1, 1)]


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value. With one run a case, this is McNemar's test."""
    tail = sum(math.comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << (wins + losses)))


def paired(a: str, b: str, rates_a: Mapping[str, float], rates_b: Mapping[str, float]) -> Json:
    """Compare two sets of rates on the cases that both have."""
    shared = [case for case in rates_a if case in rates_b]
    wins = [case for case in shared if rates_a[case] > rates_b[case]]
    losses = [case for case in shared if rates_a[case] < rates_b[case]]
    p = sign_test(len(wins), len(losses))
    verdict = f"{a if len(wins) > len(losses) else b} is better" if p < 0.05 else "too few runs to tell"
    if len(shared) >= _FEWEST and not wins and not losses:
        verdict = "no difference on these cases"
    return {"a": a, "b": b, "cases": len(shared), "a_better": wins, "b_better": losses, "p": p, "verdict": verdict}
