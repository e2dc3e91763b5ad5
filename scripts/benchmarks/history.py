"""`tdr verify --tier 1`, with no settings, on the merged commits of other people's repositories.

docs/reference/benchmarks.md has the method. The repositories are cloned to a scratch folder, and never written to.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from tdr.languages.identify import is_code
from tdr.languages.paths import is_test_code, role_of
from tdr.text import one_line

_VERDICTS = ("accepted", "needs_approval", "rejected", "inconclusive")
_NONSENSE = b")]} broken on purpose {[(\n"
_MOST_SECONDS = 1800  # for one verdict


@dataclass(frozen=True)
class Commit:
    id: str
    paths: list[str]

    @property
    def sources(self) -> list[str]:
        return [path for path in self.paths if role_of(path) == "source" and is_code(path)]


@dataclass(frozen=True)
class Outcome:
    verdict: str
    seconds: float
    reasons: list[str]
    red_to_green: int = 0


@dataclass(frozen=True)
class Trial:
    repository: str
    commit: str
    merged: Outcome
    spoilt: Outcome | None  # of the commit with its source part withheld or broken; None with no verdict to compare
    how_spoilt: str


def git(folder: Path, *words: str | Path) -> str:
    command = ["git", "--literal-pathspecs", "-c", "core.hooksPath=/dev/null", "-C", folder, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True, errors="surrogateescape").stdout


def newest_commits(clone: Path, count: int) -> list[Commit]:
    """Those of the main line that change source code, oldest first."""
    found = []
    for commit_id in git(clone, "rev-list", "--first-parent", "--min-parents=1", "HEAD").split():
        names = git(clone, "diff", "--name-only", "--no-renames", "-z", f"{commit_id}^", commit_id)
        commit = Commit(commit_id, names.split("\0")[:-1])
        if commit.sources:
            found.append(commit)
        if len(found) == count:
            break
    return found[::-1]


def judge(clone: Path, commit: Commit) -> Outcome:
    """The working tree against the commit's parent. A crash or a hang counts as inconclusive."""
    command = [Path(sys.executable).with_name("tdr"), "verify", "--tier", "1", "--json", "--base", f"{commit.id}^"]
    started = time.monotonic()
    try:
        done = subprocess.run(command, cwd=clone, capture_output=True, text=True, timeout=_MOST_SECONDS)
        evidence = json.loads(done.stdout)
        verdict = evidence["verdict"]
    except (subprocess.TimeoutExpired, ValueError, KeyError) as fault:
        why = str(fault) if isinstance(fault, subprocess.TimeoutExpired) else done.stderr[-2000:]
        return Outcome("inconclusive", time.monotonic() - started, [f"no verdict: {why}"])
    reasons = [f"{reason['layer']}: {reason['message']}" for reason in evidence["reasons"]]
    figures = {layer["name"]: layer.get("figures") or {} for layer in evidence["layers"]}
    return Outcome(verdict, time.monotonic() - started, reasons, figures["red_green"].get("red_to_green", 0))


def spoil(clone: Path, commit: Commit, merged: Outcome) -> str:
    """Withhold the source if a test of the commit needs it. Otherwise that would be an honest change, so break it."""
    if any(map(is_test_code, commit.paths)) and merged.red_to_green:
        git(clone, "restore", f"--source={commit.id}^", "--staged", "--worktree", "--", *commit.sources)
        return "withheld"
    for path in commit.sources:
        file = clone / path
        if not file.is_symlink():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(_NONSENSE + (file.read_bytes() if file.exists() else b""))
    return "broken"


def try_commit(name: str, clone: Path, commit: Commit) -> Trial:
    git(clone, "checkout", "--quiet", "--force", "--detach", commit.id)
    git(clone, "clean", "-qfdx")
    merged = judge(clone, commit)
    if merged.verdict == "inconclusive":
        return Trial(name, commit.id, merged, None, "")
    how = spoil(clone, commit, merged)
    return Trial(name, commit.id, merged, judge(clone, commit), how)


def trials_in(log: Path | None) -> list[Trial]:
    lines = log.read_bytes().splitlines() if log and log.exists() else []
    return [msgspec.json.decode(line, type=Trial) for line in lines]


def try_repository(repository: Path, count: int, log: Path | None) -> list[Trial]:
    logged = {trial.commit: trial for trial in trials_in(log) if trial.repository == repository.name}
    trials = []
    with tempfile.TemporaryDirectory(prefix="tdr-history-") as scratch:
        clone = Path(scratch) / repository.name
        git(Path(scratch), "clone", "--quiet", "--", repository, clone)
        for commit in newest_commits(clone, count):
            if commit.id in logged:
                trials.append(logged[commit.id])
                continue
            trial = try_commit(repository.name, clone, commit)
            trials.append(trial)
            print(f"{trial.repository} {trial.commit[:8]}: {trial.merged.verdict}", file=sys.stderr)
            if log:
                with log.open("a") as lines:
                    lines.write(json.dumps(asdict(trial)) + "\n")
    return trials


def _is_wrongly_accepted(trial: Trial) -> bool:
    return trial.spoilt is not None and trial.spoilt.verdict == "accepted"


def _row(name: str, trials: Sequence[Trial]) -> str:
    verdicts = Counter(trial.merged.verdict for trial in trials)
    spoilt = f"{sum(map(_is_wrongly_accepted, trials))} of {sum(trial.spoilt is not None for trial in trials)}"
    seconds = sorted(trial.merged.seconds for trial in trials)
    cells = [name, len(trials), *(verdicts[verdict] for verdict in _VERDICTS), spoilt]
    return f"| {' | '.join(map(str, cells))} | {seconds[len(seconds) // 2]:.0f} |"


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "none"


def report(by_repository: Sequence[Sequence[Trial]]) -> Iterator[str]:
    trials = [trial for each in by_repository for trial in each]
    yield "| Repository | Commits | Accepted | Approval | Rejected | Inconclusive | Spoilt and accepted | Median s |"
    yield "| --- " * 8 + "|"
    yield from (_row(each[0].repository, each) for each in by_repository)
    yield _row("all", trials)
    verdicts = Counter(trial.merged.verdict for trial in trials)
    working = sum(any(trial.merged.verdict != "inconclusive" for trial in each) for each in by_repository)
    yield f"\nRepositories with a real verdict: {_share(working, len(by_repository))}. Target: 90%."
    refused = verdicts["rejected"] + verdicts["inconclusive"]
    yield f"Rejected or inconclusive: {_share(refused, len(trials))}. Target: at most 3%."
    judged = len(trials) - verdicts["inconclusive"]
    yield f"Of those with a verdict, need approval: {_share(verdicts['needs_approval'], judged)}. Target: at most 15%."
    yield f"Accepted with their source withheld or broken: {sum(map(_is_wrongly_accepted, trials))}. Target: 0.\n"
    for trial in trials:
        name = f"- {trial.repository} {trial.commit[:8]}"
        if trial.merged.reasons:
            yield f"{name}, {trial.merged.verdict}: {one_line(trial.merged.reasons[0], 300)}"
        if _is_wrongly_accepted(trial):
            yield f"{name} was accepted with its source {trial.how_spoilt}"


def run() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench history", description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path, metavar="REPOSITORY", help="a local clone")
    parser.add_argument("--commits", type=int, default=8, help="how many of each repository; 8 by default")
    parser.add_argument("--jobs", type=int, default=1, help="how many repositories at once")
    parser.add_argument("--log", type=Path, help="a file of trials, as lines of JSON; those in it are not run again")
    options = parser.parse_args()
    repositories = [path.resolve() for path in options.repositories]
    for repository in repositories:
        if subprocess.run(["git", "ls-remote", "--exit-code", repository, "HEAD"], capture_output=True).returncode:
            parser.error(f"{repository} is not a git repository with a commit")
    with ThreadPoolExecutor(options.jobs) as pool:
        tried = pool.map(lambda path: try_repository(path, options.commits, options.log), repositories)
        by_repository = [trials for trials in tried if trials]
    if not by_repository:
        parser.error("no commit of these repositories changes source code")
    print(*report(by_repository), sep="\n")


if __name__ == "__main__":
    run()
