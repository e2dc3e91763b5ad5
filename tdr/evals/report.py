"""From results to a report. The key's score and the gate's stay apart, and a trial with an error is in neither."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from statistics import median
from typing import Any

import msgspec

from tdr.evals import comparison
from tdr.evals.comparison import AgainstEarlier, Rates
from tdr.evals.records import Acceptance, LoggedResult
from tdr.evals.run_folder import EvalRun
from tdr.evals.statistics import PairedComparison, paired, wilson
from tdr.models.meter import total_cost

_OUTCOMES: dict[tuple[bool | None, bool | None], str] = {  # by whether it was right, and whether it passed
    (True, True): "right",
    (False, True): "false_pass",
    (True, False): "false_block",
    (False, False): "wrong",
}


class ReportedResult(LoggedResult, frozen=True, kw_only=True):
    """Its `transcript` is a whole path."""

    outcome: str  # right, false_pass, false_block, wrong or error


class ConditionScores(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    runs: int  # the trials that have a score; all figures below `not_run` are of those
    errors: int
    not_run: int
    accepted_and_right: int
    right: int
    right_rate: float | None
    right_interval: list[float] | None
    passed: int
    passed_rate: float | None
    passed_interval: list[float] | None
    false_passes: int
    false_blocks: int
    models: list[str]
    flows: list[str]
    median_seconds: float | None
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost_usd: float | None
    cost_per_accepted_right_usd: float | None


class AcceptanceResult(msgspec.Struct, frozen=True):
    stated: Acceptance
    passed: bool | None  # None if there was nothing to check, or not enough results
    failures: list[str]


class EvalReport(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    run: str
    folder: str
    suite: str
    started: str
    repeats: int
    keys: dict[str, str]
    conditions: list[ConditionScores]
    comparisons: list[PairedComparison]
    against: AgainstEarlier | None
    spent_usd: float
    results: list[ReportedResult]
    complete: bool  # whether each trial has a score
    accept: AcceptanceResult
    warnings: list[str]
    page: str = ""  # the path of its HTML page, once that is written


def build_report(run: EvalRun, earlier: EvalRun | None, warnings: Sequence[str]) -> EvalReport:
    manifest = run.manifest
    names = manifest.conditions
    planned = len(manifest.keys) * manifest.repeats  # trials of each condition
    results = [_reported(result, run) for result in sorted(run.results(), key=lambda result: result.trial)]
    rates = {name: comparison.rates(results, name) for name in names}
    conditions = [_scores(name, results, planned) for name in names]
    comparisons = [paired(a, b, rates[a], rates[b]) for a, b in combinations(names, 2)]
    against = comparison.against(results, names, earlier) if earlier else None
    complete = all(scores.runs == planned for scores in conditions)
    return EvalReport(
        run=run.name,
        folder=str(run.folder),
        suite=manifest.suite,
        started=manifest.started,
        repeats=manifest.repeats,
        keys=manifest.keys,
        conditions=conditions,
        comparisons=comparisons,
        against=against,
        spent_usd=run.spent(),
        results=results,
        complete=complete,
        accept=_judge(manifest.accept, conditions, against, complete),
        warnings=[*warnings, *_not_separated(comparisons), *_never_right(manifest.keys, rates), *_unmatched(against)],
    )


def _reported(result: LoggedResult, run: EvalRun) -> ReportedResult:
    fields = msgspec.structs.asdict(result)
    fields["transcript"] = str(run.folder / result.transcript)
    return ReportedResult(**fields, outcome=_OUTCOMES.get((result.right, result.passed), "error"))


def _scores(name: str, all_results: list[ReportedResult], planned: int) -> ConditionScores:
    results = [result for result in all_results if result.condition == name]
    scored = [result for result in results if not result.error]
    outcomes = _column(scored, "outcome")
    cases = len(set(_column(scored, "case")))
    right = sum(_column(scored, "right"))
    passed = sum(_column(scored, "passed"))
    good = outcomes.count("right")
    cost = total_cost(_column(scored, "cost_usd"))
    return ConditionScores(
        name=name,
        runs=len(scored),
        errors=len(results) - len(scored),
        not_run=planned - len(results),
        accepted_and_right=good,
        right=right,
        right_rate=_share(right, len(scored)),
        right_interval=_interval(right, len(scored), cases),
        passed=passed,
        passed_rate=_share(passed, len(scored)),
        passed_interval=_interval(passed, len(scored), cases),
        false_passes=outcomes.count("false_pass"),
        false_blocks=outcomes.count("false_block"),
        models=sorted(set().union(*_column(scored, "models"))),
        flows=sorted(set(_column(scored, "flow"))),
        median_seconds=median(_column(scored, "seconds")) if scored else None,
        input_tokens=sum(_column(scored, "input_tokens")),
        cached_tokens=sum(_column(scored, "cached_tokens")),
        output_tokens=sum(_column(scored, "output_tokens")),
        cost_usd=_dollars_each(cost, 1),
        cost_per_accepted_right_usd=_dollars_each(cost, good),
    )


def _column(results: list[ReportedResult], field: str) -> list[Any]:
    return [getattr(result, field) for result in results]


def _share(count: int, trials: int) -> float | None:
    return count / trials if trials else None


def _interval(count: int, trials: int, cases: int) -> list[float] | None:
    return wilson(count / trials, cases) if trials else None


def _dollars_each(usd: float | None, count: int) -> float | None:
    if usd is None or not count:
        return None
    return round(usd / count, 6)


def _judge(
    accept: Acceptance, conditions: list[ConditionScores], against: AgainstEarlier | None, complete: bool
) -> AcceptanceResult:
    held = [scores for scores in conditions if not accept.conditions or scores.name in accept.conditions]
    failures: list[str] = []
    for scores in held:
        failures += _missed_bars(scores, accept)
    if against:
        failures += _regressions(against, held, accept.max_regressions or 0)
    if failures:
        return AcceptanceResult(accept, False, failures)
    checked = held and complete and (against or accept.sets_a_bar)
    return AcceptanceResult(accept, True if checked else None, [])


def _missed_bars(scores: ConditionScores, accept: Acceptance) -> Iterator[str]:
    unscored = scores.errors + scores.not_run  # they may yet turn out right
    if accept.min_right and (scores.right + unscored) / (scores.runs + unscored) < accept.min_right:
        yield f"{scores.name}: {scores.right} of {scores.runs} right, under min_right of {accept.min_right:g}."
    limits = {
        "false_passes": (scores.false_passes, accept.max_false_passes),
        "false_blocks": (scores.false_blocks, accept.max_false_blocks),
        "cost_usd": (scores.cost_usd, accept.max_cost_usd),
    }
    for figure, (value, most) in limits.items():
        if most is not None and (value is None or value > most):
            shown = "unknown" if value is None else value
            yield f"{scores.name}: {figure} is {shown}, and max_{figure} is {most:g}."


def _regressions(against: AgainstEarlier, held: list[ConditionScores], most: int) -> Iterator[str]:
    names = {scores.name for scores in held}
    worse = {change.case for change in against.worse if change.condition in names}
    if len(worse) > most:
        yield f"{len(worse)} of the cases got worse, and max_regressions is {most}."


def _not_separated(pairs: list[PairedComparison]) -> Iterator[str]:
    alike = [f"{pair.a} from {pair.b}" for pair in pairs if pair.cases and not pair.a_better + pair.b_better]
    if alike:
        which = "the conditions" if len(alike) == len(pairs) else ", or ".join(alike)
        yield f"The suite does not separate {which}: every case scores the same under them."


def _never_right(cases: Iterable[str], rates: dict[str, Rates]) -> Iterator[str]:
    never = []
    for case in cases:
        scores = [by_case[case] for by_case in rates.values() if case in by_case]
        if scores and not any(scores):
            never.append(case)
    if never:
        yield f"No run got these right, so check their keys: {', '.join(never)}."


def _unmatched(against: AgainstEarlier | None) -> Iterator[str]:
    if against and against.not_compared:
        cases = sorted({each.case for each in against.not_compared})
        yield f"The earlier run has no score to compare with for: {', '.join(cases)}."
