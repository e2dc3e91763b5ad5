"""Judging a shell script without running it. The scan is a guard rail; the sandbox is the boundary."""

from tdr.sandbox.scan.judgement import MAX_CHARACTERS, Flag, Judgement, TooComplex, Verdict
from tdr.sandbox.scan.shell import Shell

__all__ = ["MAX_CHARACTERS", "Flag", "Judgement", "Verdict", "scan"]


def scan(script: str) -> Judgement:
    """Judge a script that would start at the root of a tree. Never raises: what is past the limits is denied."""
    if len(script) > MAX_CHARACTERS:
        return Judgement.of([Flag.of("too-large", script[:200])])
    shell = Shell()
    try:
        shell.script(script.removeprefix("\ufeff").replace("\r\n", "\n").replace("\0", ""))
    except (TooComplex, RecursionError):
        shell.flags.append(Flag.of("too-complex", script[:200]))
    return Judgement.of(shell.flags)
