"""Programs that end processes, or start them in a container."""

from itertools import dropwhile, pairwise

from tdr.sandbox.scan.call import ProgramCall
from tdr.sandbox.scan.table import known_programs

_SYSTEM_PROCESSES = ("init", "systemd", "sshd")
_WILDCARDS = ".*^+$"
_JUDGED_IN_A_CONTAINER = ("sh", "bash", "rm")  # and every database client


def kill(call: ProgramCall) -> None:
    """Process 1 is init, and -1 is every process. Before a process id, -1 names a signal."""
    targets = []
    for before, word in pairwise(["", *call.args]):
        is_signal_one = word == "1" and before in ("-s", "-n")
        if not is_signal_one:
            targets.append(word)
    if len(targets) > 1 and targets[0].startswith("-"):
        del targets[0]
    if "1" in targets or "-1" in targets:
        call.flag("kill-all")


def kill_by_name(call: ProgramCall) -> None:
    patterns = call.parsed.operands or [""]
    is_inverted = call.parsed.has("-v --inverse")
    matches_any = any(not pattern.strip(_WILDCARDS) for pattern in patterns)
    if is_inverted or matches_any or any(pattern in _SYSTEM_PROCESSES for pattern in patterns):
        call.flag("kill-all")
    else:
        call.flag("unbounded")


def container(call: ProgramCall) -> None:
    """A database client or a shell that is started in a container reaches real data all the same."""
    if "exec" in call.args or "run" in call.args:
        call.run(list(dropwhile(_is_not_judged, call.args)))


def _is_not_judged(word: str) -> bool:
    program = known_programs().get(word)
    is_database_client = program is not None and program.handler == "databases.client"
    return not (is_database_client or word in _JUDGED_IN_A_CONTAINER)
