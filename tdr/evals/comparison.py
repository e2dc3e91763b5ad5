"""Comparing a run with an earlier one, case by case."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

import msgspec

from tdr.evals.records import TrialResult
from tdr.evals.run_folder import EvalRun
from tdr.evals.statistics import PairedComparison, paired

Rates = dict[str, float]  # by case: the share of its trials that scored


class CaseUnder(msgspec.Struct, frozen=True):
    case: str
    condition: str


class CaseChange(CaseUnder, frozen=True):
    score: str  # which score changed, in words
    before: float
    now: float


class AgainstEarlier(msgspec.Struct, frozen=True):
    run: str
    comparisons: list[PairedComparison]
    worse: list[CaseChange]
    better: list[CaseChange]
    not_compared: list[CaseUnder]


def is_right(result: TrialResult) -> bool:
    return bool(result.right)


def _gate_agrees(result: TrialResult) -> bool:
    return result.right == result.passed


# A case has changed by the first of these scores that differs.
_SCORES = {"right": is_right, "judged rightly by the gate": _gate_agrees}


def rates(results: Sequence[TrialResult], condition: str, score: Callable[[TrialResult], bool] = is_right) -> Rates:
    scores = defaultdict(list)
    for result in results:
        if result.condition == condition and not result.error:
            scores[result.case].append(score(result))
    return {case: fmean(values) for case, values in scores.items()}


def counterpart(name: str, earlier: Sequence[str]) -> str:
    """The earlier run's condition to compare with: its only one, or else the one of the same name."""
    return earlier[0] if len(earlier) == 1 else name


def against(results: Sequence[TrialResult], conditions: Sequence[str], earlier: EvalRun) -> AgainstEarlier:
    past = earlier.results()
    found = AgainstEarlier(earlier.name, [], [], [], [])
    for name in conditions:
        other = counterpart(name, earlier.manifest.conditions)
        now = {words: rates(results, name, score) for words, score in _SCORES.items()}
        before = {words: rates(past, other, score) for words, score in _SCORES.items()}
        found.comparisons.append(paired(f"{name} now", f"{other} before", now["right"], before["right"]))
        for case in now["right"]:
            if case not in before["right"]:
                found.not_compared.append(CaseUnder(case, name))
                continue
            change = _change(case, name, before, now)
            if change and change.now < change.before:
                found.worse.append(change)
            elif change:
                found.better.append(change)
    return found


def _change(case: str, condition: str, before: dict[str, Rates], now: dict[str, Rates]) -> CaseChange | None:
    for score in _SCORES:
        if before[score][case] != now[score][case]:
            return CaseChange(case, condition, score, before[score][case], now[score][case])
    return None
