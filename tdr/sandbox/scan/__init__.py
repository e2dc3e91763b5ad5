"""Judging a shell script without running it. The scan is a guard rail; the sandbox is the boundary.

`walker` goes through the script as a shell would, and keeps what it has done so far in a `state.ScriptState`. Each
command goes to `dispatch`, which looks the program up in programs.toml. An entry there has rules on the arguments, and
may name a function in `handlers/` for what a rule cannot say.
"""

from tdr.encoding import decode, encode
from tdr.sandbox.scan.judgement import MAX_CHARACTERS, Flag, Judgement, TooComplex, Verdict
from tdr.sandbox.scan.state import ScriptState
from tdr.sandbox.scan.walker import ScriptWalker

__all__ = ["MAX_CHARACTERS", "Flag", "Judgement", "Verdict", "scan"]


def scan(script: str) -> Judgement:
    """Judge a script that would start at the root of a tree. Never raises: what is past the limits is denied."""
    if len(script) > MAX_CHARACTERS:
        return Judgement.of([Flag.of("too-large", script[:200])])
    state = ScriptState()
    text = decode(encode(script))  # as a file of it would read, with no byte order mark
    text = text.replace("\r\n", "\n").replace("\0", "")
    try:
        ScriptWalker(state).script(text)
    except (TooComplex, RecursionError):
        state.flags.append(Flag.of("too-complex", script[:200]))
    return Judgement.of(state.flags)
