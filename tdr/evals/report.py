"""From results to a report. The key's score and the gate's stay apart, and a run with an error is in neither."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from statistics import fmean, median

from tdr.documents import Json
from tdr.evals.exam import Exam
from tdr.evals.statistics import paired, wilson
from tdr.evals.trial import TOKENS

_OUTCOMES = {(True, True): "right", (False, True): "false_pass", (True, False): "false_block", (False, False): "wrong"}
_LIMITS = {"max_false_passes": "false_passes", "max_false_blocks": "false_blocks", "max_cost_usd": "cost_usd"}


def build(exam: Exam, against: Exam | None, warnings: Sequence[str]) -> Json:
    manifest, results = exam.manifest, _results(exam)
    names, planned = manifest["conditions"], len(manifest["keys"]) * manifest["repeats"]
    rates = {name: _by_case(results, name) for name in names}
    report = {
        "version": 1,
        "run": exam.folder.name,
        "folder": str(exam.folder),
        **{key: manifest[key] for key in ("suite", "started", "repeats", "keys")},
        "conditions": [_condition(name, [r for r in results if r["condition"] == name], planned) for name in names],
        "comparisons": [paired(a, b, rates[a], rates[b]) for a, b in combinations(names, 2)],
        "against": against and _against(results, names, against),
        "spent_usd": exam.spent(),
        "results": results,
    }
    report["complete"] = sum(r["outcome"] != "error" for r in results) == planned * len(names)
    accept = manifest["accept"]
    held = [row for row in report["conditions"] if row["name"] in (accept.get("conditions") or names)]
    failures = list(_failures(held, report["against"], accept))
    checked = held and report["complete"] and (against or accept.keys() & {"min_right", *_LIMITS})
    report["accept"] = {"stated": accept, "passed": not failures if failures or checked else None, "failures": failures}
    return report | {"warnings": [*warnings, *_warnings(report, rates)]}


def counterpart(name: str, earlier: Sequence[str]) -> str | None:
    """The earlier run's condition to compare with: the one of the same name, or its only one."""
    return name if name in earlier else earlier[0] if len(earlier) == 1 else None


def _results(exam: Exam) -> list[Json]:
    return [
        {key: value for key, value in result.items() if key != "event"}
        | {"outcome": _OUTCOMES.get((result["right"], result["passed"]), "error")}
        | {"transcript": str(exam.folder / result["transcript"])}
        for result in sorted(exam.results(), key=lambda result: (result["case"], result["condition"], result["repeat"]))
    ]


def _by_case(results: list[Json], condition: str, score: Callable[[Json], bool] = lambda r: r["right"]) -> Json:
    scores = defaultdict(list)
    for result in results:
        if result["condition"] == condition and not result["error"]:
            scores[result["case"]].append(score(result))
    return {case: fmean(values) for case, values in scores.items()}


def _condition(name: str, results: list[Json], planned: int) -> Json:
    scored = [result for result in results if not result["error"]]
    outcomes, costs = [result["outcome"] for result in scored], [result["cost_usd"] for result in scored]
    cost, good = None if None in costs else round(sum(costs), 6), outcomes.count("right")
    row: Json = {"name": name, "runs": len(scored), "errors": len(results) - len(scored)}
    row |= {"not_run": planned - len(results), "accepted_and_right": good}
    for score in ("right", "passed"):
        row[score] = sum(result[score] for result in scored)
        rate = row[f"{score}_rate"] = row[score] / len(scored) if scored else None
        row[f"{score}_interval"] = None if rate is None else wilson(rate, len({result["case"] for result in scored}))
    return row | {
        "false_passes": outcomes.count("false_pass"),
        "false_blocks": outcomes.count("false_block"),
        "models": sorted({model for result in scored for model in result["models"]}),
        "flows": sorted({result["flow"] for result in scored}),
        "median_seconds": median(result["seconds"] for result in scored) if scored else None,
        **{key: sum(result[key] for result in scored) for key in TOKENS},
        "cost_usd": cost,
        "cost_per_accepted_right_usd": round(cost / good, 6) if good and cost is not None else None,
    }


def _against(results: list[Json], names: Sequence[str], earlier: Exam) -> Json:
    """A case is worse if it is right less often, or if the gate is wrong about it more often."""
    past, comparisons = _results(earlier), []
    changes: Json = {"worse": [], "better": [], "not_compared": []}
    for name in names:
        other = counterpart(name, earlier.manifest["conditions"]) or name
        now, before = _by_case(results, name), _by_case(past, other)
        sound = [_by_case(rs, n, lambda r: r["right"] == r["passed"]) for rs, n in ((past, other), (results, name))]
        comparisons.append(paired(f"{name} now", f"{other} before", now, before))
        for case in now:
            row = {"case": case, "condition": name}
            if case not in before:
                changes["not_compared"].append(row)
                continue
            score, was, is_ = "right", before[case], now[case]
            if was == is_:
                score, was, is_ = "judged rightly by the gate", sound[0][case], sound[1][case]
            if was != is_:
                changes["worse" if is_ < was else "better"].append(row | {"score": score, "before": was, "now": is_})
    return {"run": earlier.folder.name, "comparisons": comparisons} | changes


def _failures(held: list[Json], against: Json | None, accept: Json) -> Iterator[str]:
    for row in held:
        unscored = row["errors"] + row["not_run"]  # they may yet turn out right
        if (row["right"] + unscored) / (row["runs"] + unscored) < accept.get("min_right", 0):
            yield f"{row['name']}: {row['right']} of {row['runs']} right, under min_right of {accept['min_right']:g}."
        for limit, figure in _LIMITS.items():
            if limit in accept and (row[figure] is None or row[figure] > accept[limit]):
                value = "unknown" if row[figure] is None else row[figure]
                yield f"{row['name']}: {figure} is {value}, and {limit} is {accept[limit]:g}."
    if against:
        names, most = {row["name"] for row in held}, accept.get("max_regressions", 0)
        if len(worse := {row["case"] for row in against["worse"] if row["condition"] in names}) > most:
            yield f"{len(worse)} of the cases got worse, and max_regressions is {most}."


def _warnings(report: Json, rates: dict[str, Json]) -> Iterator[str]:
    pairs = report["comparisons"]
    if alike := [f"{p['a']} from {p['b']}" for p in pairs if p["cases"] and not p["a_better"] + p["b_better"]]:
        which = "the conditions" if len(alike) == len(pairs) else ", or ".join(alike)
        yield f"The suite does not separate {which}: every case scores the same under them."
    scored = {case: [own[case] for own in rates.values() if case in own] for case in report["keys"]}
    if never := [case for case, scores in scored.items() if scores and not any(scores)]:
        yield f"No run got these right, so check their keys: {', '.join(never)}."
    if report["against"] and (unmatched := {row["case"] for row in report["against"]["not_compared"]}):
        yield f"The earlier run has no score to compare with for: {', '.join(sorted(unmatched))}."
