"""Shells, and the shell's own commands that run code or set arguments."""

from dataclasses import replace

from tdr.sandbox.scan import marks, syntax
from tdr.sandbox.scan.arguments import ParsedArguments
from tdr.sandbox.scan.call import ProgramCall
from tdr.sandbox.scan.marks import UNKNOWN

_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0")


def shell(call: ProgramCall) -> str:
    parsed = replace(call, args=[_with_a_dash(word) for word in call.args]).leading
    if parsed.has("-n"):  # it only checks the syntax
        return ""
    script, arguments = _script_and_arguments(call, parsed)
    with call.state.subshell():
        call.state.arguments = arguments
        return call.evaluate(script) or UNKNOWN


def source(call: ProgramCall) -> str:
    """The script runs in this shell, so its `cd` lasts. Without arguments of its own, it sees the caller's."""
    script, arguments = _script_and_arguments(call, call.leading)
    callers = call.state.arguments
    if len(call.leading.operands) > 1:
        call.state.arguments = arguments
    output = call.evaluate(script)
    call.state.arguments = callers
    return output or UNKNOWN


def _script_and_arguments(call: ProgramCall, parsed: ParsedArguments) -> tuple[str, list[str]]:
    """The arguments start with $0."""
    first, *rest = parsed.operands or ["-"]
    if parsed.has("-c --command"):
        return first, rest
    if parsed.has("-s"):
        return call.stdin, [UNKNOWN, *parsed.operands]
    if first in _STANDARD_INPUT:
        return call.stdin, [UNKNOWN, *rest]
    return call.state.read(first), [UNKNOWN, *rest]


def _with_a_dash(word: str) -> str:
    """A shell's option that is turned off, such as +x, is an option all the same."""
    if word.startswith("+") and word[1:].isalnum():
        return f"-{word[1:]}"
    return word


def evaluate(call: ProgramCall) -> str:
    return call.evaluate(" ".join(call.args))


def trap(call: ProgramCall) -> None:
    script = call.parsed.first_operand().removeprefix("-")
    if script:
        call.evaluate(script)


def alias(call: ProgramCall) -> None:
    for definition in call.parsed.operands:
        _, _, script = definition.partition("=")
        if script:
            call.evaluate(script)


def shift(call: ProgramCall) -> None:
    arguments = call.state.arguments
    if not arguments:
        return
    count = call.args[0] if call.args else "1"
    if syntax.is_small_number(count):
        call.state.arguments = [arguments[0], *arguments[1 + int(count) :]]
    else:
        call.state.arguments = None


def set_arguments(call: ProgramCall) -> None:
    if "--" in call.args:
        start = call.args.index("--") + 1
        call.state.arguments = [UNKNOWN, *call.args[start:]]


def read(call: ProgramCall) -> None:
    for name in call.parsed.operands:
        call.state.variables[name] = marks.made_from(call.stdin)
