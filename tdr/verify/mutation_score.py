"""From one language's trials to the layer's report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tdr.documents import Json
from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.task import Kind
from tdr.text import one_line
from tdr.verify.context import Context
from tdr.verify.layer import LayerReport
from tdr.verify.policy import Policy

OUTCOMES = ("killed", "survived", "uncovered", "timeout", "error")
CONTROLS = {"must_survive": "survived", "must_die": "killed"}


@dataclass(frozen=True)
class Trial:
    id: str
    path: str
    line: int
    diff: str
    outcome: str
    by_property: bool = False  # of a kill: no example test made it
    asserted: bool = False  # of a kill: an assertion failed, rather than the code raising
    by_base: bool = False  # for kind `tests`: the base's tests kill it too


def cap(policy: Policy) -> int:
    return int(policy.settings.thresholds.get("mutants", 100))


def check_controls(seen: dict[str, str]) -> None:
    if seen["must_survive"] != "survived":
        raise Unavailable(f"the must-survive control ended as {seen['must_survive']}: unchanged code fails its tests")
    if seen["must_die"] != "killed":
        raise Unavailable(
            f"the must-die control ended as {seen['must_die']}: no test fails when the changed code raises an error"
        )


async def new_tests(context: Context) -> set[str]:
    """The passing tests that the base lacks; with none, those in changed files."""
    run, base = await context.candidate_run(), await context.base_run()
    changed = {file.path for file in context.diff}
    return run.passed().difference(base.tests) or {test for test in run.passed() if run.tests[test].file in changed}


def score(trials: Sequence[Trial], policy: Policy, command: str, skipped: int, tools: dict[str, str]) -> LayerReport:
    """`skipped` mutants were over the cap."""
    dismissed = [t for t in trials if t.outcome == "survived" and t.id in policy.equivalent]
    trials = sorted((t for t in trials if t not in dismissed), key=lambda t: (t.path, t.line, t.id))
    counts = Counter("killed" if t.by_base else t.outcome for t in trials)
    if not dismissed and counts["uncovered"] == len(trials):
        raise NotApplicable(
            f"no test runs any of the {len(trials)} mutants" if trials else "the changed lines offer nothing to mutate"
        )
    kills = [t for t in trials if t.outcome == "killed"]
    survivors = [t for t in trials if t.outcome == "survived" and not t.by_base]
    by_property = sum(t.by_property for t in kills)
    details: Json = {
        "survivors": [_entry(t) for t in survivors],
        "equivalent": [_entry(t) | {"reason": policy.equivalent[t.id]} for t in dismissed],
        "kills": {"example": counts["killed"] - by_property, "property": by_property},
        "controls": CONTROLS,
    }
    notes = [f"{skipped} more mutants were over the cap (thresholds.mutants)."] if skipped else []
    if counts["error"] and not (counts["killed"] or counts["survived"] or counts["timeout"] or dismissed):
        raise Unavailable(
            f"all {counts['error']} mutants that ran ended the process or broke the collection of tests, so none was "
            'judged. If the changed lines only run on import, list "mutation" under "waive".'
        )
    fault = _fault(kills, counts["killed"], len(survivors), policy)
    if not fault and _fault(kills, counts["killed"], len(survivors) + len(dismissed), policy):
        details["decided_by_dismissal"] = True
        notes.append("It passes only because survivors were dismissed as equivalent.")
    if policy.kind == Kind.TESTS:
        details["added"] = added = [_entry(t) for t in kills if not t.by_base]
        notes.append(f"The new tests kill {len(added)} mutants that the base's tests do not.")
    if not counts["killed"] and not fault:
        notes.append("No mutant was killed, and too few survived to judge the tests by.")
    listed = "".join(f"\n{t.path}:{t.line} [{t.id}] {_brief(t.diff)}" for t in survivors[:12])
    return LayerReport(
        findings=[Finding(f"{fault} Add assertions that fail for these changes:{listed}")] if fault else [],
        decides=bool(counts["killed"] and _bar(policy)),
        command=command,
        figures={outcome: counts[outcome] for outcome in OUTCOMES},
        notes=notes,
        details=details,
        tools=tools,
    )


def _bar(policy: Policy) -> float:
    return policy.settings.thresholds.get("mutation", 80 if policy.tier >= 3 else 60)


def _fault(kills: Sequence[Trial], killed: int, survived: int, policy: Policy) -> str:
    """Why the tests are too weak; empty if they are not. One survivor alone may well be equivalent."""
    bar, tried = _bar(policy), killed + survived
    if survived < 2 or not bar:
        return ""
    if not any(trial.asserted for trial in kills):
        return "No assertion noticed any fault put into the code: the tests run it but do not check its results."
    if policy.kind != Kind.TESTS and 100 * killed < bar * tried:
        return f"The tests catch {killed} of {tried} faults put into the changed lines, under {bar:g}%."
    return ""


def _entry(trial: Trial) -> dict[str, object]:
    return {"id": trial.id, "path": trial.path, "line": trial.line, "diff": trial.diff}


def _brief(diff: str) -> str:
    sides = (" ".join(row[1:] for row in diff.split("\n") if row.startswith(sign)) for sign in "-+")
    return " -> ".join(f"`{one_line(side)}`" for side in sides)
