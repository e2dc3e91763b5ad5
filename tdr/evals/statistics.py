"""Intervals and comparisons. The unit is the case: repeats of one case are not independent."""

import math
from collections.abc import Mapping

import msgspec

_Z = 1.959964  # for 95%
_FEWEST = 6  # cases that must differ before a sign test can come under 5%


class PairedComparison(msgspec.Struct, frozen=True):
    a: str
    b: str
    cases: int  # that both have a score for
    a_better: list[str]
    b_better: list[str]
    p: float
    verdict: str


def wilson(rate: float, cases: int) -> list[float]:
    """The 95% Wilson score interval."""
    spread = _Z**2 / cases
    middle = rate + spread / 2
    half = math.sqrt(spread * (rate * (1 - rate) + spread / 4))
    return [round(abs(middle + side * half) / (1 + spread), 4) for side in (-1, 1)]


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value. With one run a case, this is McNemar's test."""
    tail = sum(math.comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << (wins + losses)))


def paired(a: str, b: str, rates_a: Mapping[str, float], rates_b: Mapping[str, float]) -> PairedComparison:
    """Compare two sets of rates on the cases that both have."""
    shared = [case for case in rates_a if case in rates_b]
    wins = [case for case in shared if rates_a[case] > rates_b[case]]
    losses = [case for case in shared if rates_a[case] < rates_b[case]]
    p = sign_test(len(wins), len(losses))
    if p < 0.05:
        verdict = f"{a if len(wins) > len(losses) else b} is better"
    elif len(shared) >= _FEWEST and not wins and not losses:
        verdict = "no difference on these cases"
    else:
        verdict = "too few runs to tell"
    return PairedComparison(a, b, len(shared), wins, losses, p, verdict)
