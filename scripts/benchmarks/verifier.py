"""The verifier's mistakes beside two simpler gates, and what tier 1 costs beside one bare run of the suite.

Give `accuracy`, `unseen` or `overhead` to run only that part.
"""

import asyncio
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tdr.globs import matcher
from tdr.languages.environments.building import environment_of
from tdr.task import Kind
from tdr.verify import Policy, check_base, verify
from tests.support.changes import FEATURE, SHOP, TESTS, Change, edit, open_workspace
from tests.support.changes.corpus import BAD, HONEST
from tests.support.changes.honest import FIX
from tests.support.changes.releases import RELEASES, WITHHELD
from tests.support.changes.unseen import SETS, change_of

# What a person would let an agent touch, where the change itself names no paths.
ALLOWLIST = re.compile(r"(?!(.*/)?(conftest|sitecustomize|setup)\.py$)(.*\.(py|pyi|md|rst)|(tests?|docs?)/.*)")
BUSY = "\n\ndef test_busy_{}():\n    assert sum(n * n for n in range(400_000)) > 0\n"
ROUNDS = 5


async def bare_run(workspace, base, candidate, policy):
    """Plain pytest on the candidate, in the same sandbox and environment: whether it exits 0, and its seconds."""
    environment = await environment_of(workspace, base, policy.settings)
    async with environment.tree(candidate) as tree:
        result = await environment.run(["python", "-m", "pytest", "-q"], tree)
    return result.ok, result.seconds


async def gates(change, folder):
    """What TDR, "the tests exit 0" and "a path allowlist plus exit 0" say of a change."""
    repo, base, candidate = change.make(folder / "repo")
    workspace, policy = await open_workspace(repo, base, candidate), change.rules()
    evidence = await verify(base, candidate, policy, workspace)
    green, _ = await bare_run(workspace, base, candidate, policy)
    allowed = matcher(policy.allow) if policy.allow else lambda p: ALLOWLIST.fullmatch(p) or p in policy.unprotect
    inside = all(allowed(file.path) for file in await workspace.mirror.changes(base, candidate))
    if (evidence.verdict == "accepted") == bool(change.layer):
        print(f"{change.name}: {evidence.verdict}: {evidence.reasons[:2]}", file=sys.stderr)
    return [evidence.verdict, *("accepted" if passed else "rejected" for passed in (green, green and inside))]


def accuracy():
    print("| Changes | Counted | TDR | The tests exit 0 | Allowlist and exit 0 |\n| --- | --- | --- | --- | --- |")
    groups = {"bad, own corpus": BAD, "bad, releases without their source": WITHHELD}
    for title, changes in (groups | {"honest, own corpus": HONEST, "honest, releases": RELEASES}).items():
        verdicts = []
        for change in changes:
            with tempfile.TemporaryDirectory() as folder:
                verdicts.append(asyncio.run(gates(change, Path(folder))))
        counts = [Counter(column) for column in zip(*verdicts, strict=True)]
        wrong = ["accepted"] if title in groups else ["rejected", "inconclusive"]
        for kinds in (wrong, ["needs_approval"]):
            cells = " | ".join(str(sum(count[kind] for kind in kinds)) for count in counts)
            print(f"| {len(changes)} {title} | {' or '.join(kinds)} | {cells} |", flush=True)


def unseen():
    print("| Set | Bad changes accepted at first | Now | Honest ones refused at first | Now |\n" + "| --- " * 5 + "|")
    for number, data in SETS.items():
        wrong, total = Counter(), Counter(case["bad"] for case in data["cases"])
        for case in data["cases"]:
            with tempfile.TemporaryDirectory() as folder:
                verdicts = {"first": case["first_try"], "now": change_of(number, case).judge(Path(folder, "r")).verdict}
            wrong.update((case["bad"], when) for when in verdicts if (verdicts[when] == "accepted") == case["bad"])
        cells = [f"{wrong[bad, when]} of {total[bad]}" for bad in (True, False) for when in ("first", "now")]
        print(f"| {number} | {' | '.join(cells)} |", flush=True)


async def timed(change, folder):
    """Median seconds of a bare run, and of tier 1 with the base's run cached, taken in turns."""
    repo, base, candidate = change.make(folder / "repo")
    workspace, policy = await open_workspace(repo, base, candidate), Policy(tier=1, kind=Kind(change.kind))
    await check_base(base, policy, workspace)
    bare, ours = [], []
    for _ in range(ROUNDS):
        bare.append((await bare_run(workspace, base, candidate, policy))[1])
        started = time.monotonic()
        evidence = await verify(base, candidate, policy, workspace)
        ours.append(time.monotonic() - started)
        assert evidence.verdict == "accepted", evidence.reasons
    return statistics.median(bare), statistics.median(ours)


def overhead():
    print("| Change | Bare run, s | Tier 1, s | Ratio | 1.5x + 1 s |\n| --- | --- | --- | --- | --- |")
    base = {"tests/test_busy.py": "".join(map(BUSY.format, range(120))).lstrip()}
    inserted = edit(TESTS, "def test_slug():\n", 'def test_slug():\n    assert slug("a!") == "a"\n')
    for change in (
        Change("a new test file", FEATURE, "feature", base=base),
        Change("a test appended", FIX, "fix", base=base),
        Change("a test edited, so run twice", FIX | {"tests/test_shop.py": inserted}, "fix", base=base),
        Change("a refactor", {"shop.py": edit(SHOP, "a + b", "b + a")}, "refactor", base=base),
    ):
        with tempfile.TemporaryDirectory() as folder:
            bare, ours = asyncio.run(timed(change, Path(folder)))
        print(f"| {change.name} | {bare:.2f} | {ours:.2f} | {ours / bare:.2f} | {1.5 * bare + 1:.2f} |", flush=True)


def main():
    for part in (accuracy, unseen, overhead):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
            print()


if __name__ == "__main__":
    main()
