"""From the trials of mutants to the report of the layer `mutation`."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from tdr.findings import Finding, Mender, NotApplicable, Unavailable
from tdr.languages.parts.mutator import MutantOutcome, MutantTrial, Mutation
from tdr.task import Kind
from tdr.text import one_line
from tdr.verify.details import MutantRecord, MutationDetails
from tdr.verify.layer import LayerReport
from tdr.verify.policy import Policy

_CONTROLS = {"must_survive": "survived", "must_die": "killed"}  # a mutator gives no trials unless they ended so
_MAX_LISTED = 12  # survivors in a finding


def score(mutation: Mutation, policy: Policy) -> LayerReport:
    tally = _Tally(mutation.trials, policy)
    tally.require_a_verdict()
    weakness = tally.weakness(len(tally.survivors))
    by_dismissal = not weakness and bool(tally.weakness(len(tally.survivors) + len(tally.dismissed)))
    notes = []
    if mutation.over_the_cap:
        notes.append(f"{mutation.over_the_cap} more mutants were over the cap (thresholds.mutants).")
    if by_dismissal:
        notes.append("It passes only because survivors were dismissed as equivalent.")
    if policy.kind is Kind.TESTS:
        notes.append(f"The new tests kill {len(tally.added_kills)} mutants that the base's tests do not.")
    if not tally.killed and not weakness:
        notes.append("No mutant was killed, and too few survived to judge the tests by.")
    return LayerReport(
        findings=[weakness] if weakness else [],
        decides=bool(tally.killed and tally.threshold),
        command=mutation.command,
        figures={outcome: tally.counts[outcome] for outcome in get_args(MutantOutcome)},
        notes=notes,
        details=tally.details(by_dismissal),
        tools=mutation.tools,
    )


class _Tally:
    def __init__(self, trials: Sequence[MutantTrial], policy: Policy) -> None:
        self.policy = policy
        self.threshold = policy.settings.thresholds.least_killed(policy.tier)
        self.dismissed: list[MutantTrial] = []
        self.kills: list[MutantTrial] = []  # less those that only the base's tests make
        self.survivors: list[MutantTrial] = []
        self.counts: Counter[str] = Counter()
        for trial in sorted(trials, key=lambda trial: (trial.path, trial.line, trial.id)):
            self._add(trial)
        self.killed = self.counts["killed"]

    def _add(self, trial: MutantTrial) -> None:
        if trial.outcome == "survived" and trial.id in self.policy.equivalent:
            self.dismissed.append(trial)
            return
        outcome = "killed" if trial.by_base else trial.outcome
        self.counts[outcome] += 1
        if trial.outcome == "killed":
            self.kills.append(trial)
        if outcome == "survived":
            self.survivors.append(trial)

    @property
    def added_kills(self) -> list[MutantTrial]:
        """For a change of tests: those that the base's tests do not make."""
        if self.policy.kind is not Kind.TESTS:
            return []
        return [trial for trial in self.kills if not trial.by_base]

    def require_a_verdict(self) -> None:
        """Raise unless the tests had their say on some mutant."""
        if self.dismissed or self.counts.keys() - {"uncovered", "error"}:
            return
        if self.counts["error"]:
            raise Unavailable(
                f"all {self.counts['error']} mutants that ran ended the process or broke the collection of tests, so "
                'none was judged. If the changed lines only run on import, list "mutation" under "waive".'
            )
        if self.counts["uncovered"]:
            raise NotApplicable(f"no test runs any of the {self.counts['uncovered']} mutants")
        raise NotApplicable("the changed lines offer nothing to mutate")

    def weakness(self, survived: int) -> Finding | None:
        """Why the tests are too weak, if so many mutants survive them. One survivor alone may well be equivalent."""
        if survived < 2 or not self.threshold:
            return None
        if not any(trial.asserted for trial in self.kills):
            fault = "No assertion noticed any fault put into the code: the tests run it but do not check its results."
            return self._finding("results_unchecked", fault)
        tried = self.killed + survived
        if self.policy.kind is not Kind.TESTS and 100 * self.killed < self.threshold * tried:
            caught = f"The tests catch {self.killed} of {tried} faults put into the changed lines"
            return self._finding("mutants_survive", f"{caught}, under {self.threshold:g}%.")
        return None

    def _finding(self, kind: str, fault: str) -> Finding:
        lines = [f"{fault} Add assertions that fail for these changes:"]
        for trial in self.survivors[:_MAX_LISTED]:
            lines.append(f"{trial.path}:{trial.line} [{trial.id}] `{_side(trial, '-')}` -> `{_side(trial, '+')}`")
        return Finding("\n".join(lines), kind, mender=Mender.REVIEWER)

    def details(self, decided_by_dismissal: bool) -> MutationDetails:
        by_property = sum(trial.by_property for trial in self.kills)
        return MutationDetails(
            survivors=list(map(_record, self.survivors)),
            equivalent=[_record(trial, self.policy.equivalent[trial.id]) for trial in self.dismissed],
            added=list(map(_record, self.added_kills)),
            kills={"example": self.killed - by_property, "property": by_property},
            controls=_CONTROLS,
            decided_by_dismissal=decided_by_dismissal,
        )


def _record(trial: MutantTrial, reason: str = "") -> MutantRecord:
    return MutantRecord(id=trial.id, path=trial.path, line=trial.line, diff=trial.diff, reason=reason)


def _side(trial: MutantTrial, sign: str) -> str:
    """The old or the new side of its diff, on one line."""
    rows = [row[1:] for row in trial.diff.split("\n") if row.startswith(sign)]
    return one_line(" ".join(rows))
