"""Asking git about the user's checkout, from code that is not async."""

import os
import subprocess
from pathlib import Path

from tdr.sandbox.kills import TRIES

_POINTERS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")  # set in a hook, for another repository


def run_git(checkout: Path, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[bytes]:
    """A git that is killed is run again; the status is negative if it was killed each time."""
    env = {name: value for name, value in os.environ.items() if name not in _POINTERS and "_PATHSPECS" not in name}
    env["GIT_NO_LAZY_FETCH"] = "1"
    argv = ["git", "-C", checkout, "-c", "core.fsmonitor=false", *arguments]
    for _ in range(TRIES):
        ended = subprocess.run(argv, env=env, input=os.fsencode(stdin), capture_output=True, process_group=0)
        if ended.returncode >= 0:
            break
    return ended
