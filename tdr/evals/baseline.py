"""Which earlier run `--against` means."""

from pathlib import Path

from tdr.documents import read_json
from tdr.errors import InputError
from tdr.evals.comparison import counterpart
from tdr.evals.run_folder import EvalRun, find_run, runs_of
from tdr.evals.suite import LIMIT, Suite


def choose_baseline(root: Path, name: str, suite: Suite, run: EvalRun) -> EvalRun:
    """Raises InputError unless it has scores that `run` can be compared with."""
    earlier = _last(root, suite, run) if name == "last" else find_run(root, name, suite)
    earlier.check_keys(suite, "Choose the other cases with --case, or make a new baseline without --against.")
    if earlier == run or not _count_scored(earlier, suite):
        raise InputError(f"Run {earlier.name} has no earlier score for these cases. Give --against another run.")
    return earlier


def _last(root: Path, suite: Suite, run: EvalRun) -> EvalRun:
    """Of the earlier runs that can be a baseline, the newest among those that score the most of this run's cases."""
    earlier = runs_of(root, suite)
    if run.folder.exists():
        earlier = [other for other in earlier if other.manifest.started < run.manifest.started]
    usable = [other for other in earlier if _can_be_a_baseline(other)]
    if not usable:
        raise InputError(
            f"{suite.path} has no earlier run in {root} to compare with. Make one with: tdr eval {suite.path}"
        )
    return max(usable, key=lambda other: (_count_scored(other, suite), other.manifest.started))


def _count_scored(earlier: EvalRun, suite: Suite) -> int:
    """How many of the suite's pairs of a case and a condition have a score in that run."""
    scored = {(result.case, result.condition) for result in earlier.results() if not result.error}
    count = 0
    for condition in suite.conditions:
        other = counterpart(condition.name, earlier.manifest.conditions)
        count += sum((case.name, other) in scored for case in suite.cases)
    return count


def _can_be_a_baseline(run: EvalRun) -> bool:
    """Not a run that failed its own comparison, nor one that was stopped before that could be made."""
    reports = run.reports()
    if not reports:
        return False
    report = read_json(reports[-1], LIMIT)
    return not (report.get("against") and report["accept"]["failures"])
