"""Submodules that the user's clone has not checked out, so that the tests get an empty folder."""

from tdr.findings import Mender
from tdr.languages.change import Change
from tdr.text import one_line
from tdr.verify.evidence import Reason
from tdr.workspace.objects import GITLINK


async def with_empty_submodules(reasons: list[Reason], change: Change) -> list[Reason]:
    """They are named if the suite could not be run. Only the user's git fetches from a repository's addresses."""
    if not any(reason.layer == "suite" and reason.kind == "unavailable" for reason in reasons):
        return reasons
    mirror, empty = change.mirror, set()
    for commit in (change.base, change.candidate):
        for path, entry in (await mirror.files(commit)).items():
            if entry.mode == GITLINK and not await mirror.git.resolve(entry.id):
                empty.add(path)
    if not empty:
        return reasons
    fault = f"The tests may need a submodule that this clone lacks: {one_line(', '.join(sorted(empty)), 200)}."
    cure = "Run: git submodule update --init --recursive"
    return [*reasons, Reason("suite", f"{fault} {cure}", "unavailable", mender=Mender.PERSON)]
