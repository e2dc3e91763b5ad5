"""The last lines of a commit message, by which TDR knows its own commits."""

from itertools import pairwise

TASK = "TDR-Task: "
RUN = "TDR-Run: "
REVERTS = "TDR-Reverts: "


def runs_in(message: str) -> list[str]:
    """The ids of the runs that a message names. A squash merge may quote several, indented.

    A run counts only right below its task. A task's title is one line, so it cannot pass for that pair.
    """
    lines = [line.lstrip(" \t") for line in message.split("\n")]
    runs = []
    for above, line in pairwise(lines):
        words = line.removeprefix(RUN).split()
        if above.startswith(TASK) and line.startswith(RUN) and len(words) == 1:
            runs.append(words[0])
    return runs


def is_by_tdr(message: str) -> bool:
    _, _, body = message.partition("\n")
    return bool(runs_in(body)) or f"\n{REVERTS}" in body
