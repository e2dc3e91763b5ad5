"""Programs that make the text that others may run."""

import re
from collections import deque
from itertools import dropwhile

from tdr.sandbox.scan import syntax
from tdr.sandbox.scan.call import ProgramCall
from tdr.sandbox.scan.marks import DECODED, UNKNOWN

_ECHO_OPTION = re.compile("-[neE]+")
_PRINTF_SLOT = re.compile(r"%[-\d.]*[a-z]")


def echo(call: ProgramCall) -> str:
    words = dropwhile(_ECHO_OPTION.fullmatch, call.args)
    return syntax.unescape(" ".join(words)) + "\n"


def printf(call: ProgramCall) -> str:
    """The template is used again for as long as values are left."""
    values = deque(call.args)
    if values and values[0] == "--":
        values.popleft()

    def next_value(_: object = None) -> str:
        return values.popleft() if values else ""

    template = next_value()
    text = ""
    while True:
        filled, slots = _PRINTF_SLOT.subn(next_value, template)
        text += call.state.spend(filled)
        if not (values and slots):
            return syntax.unescape(text)


def cat(call: ProgramCall) -> str:
    output = ""
    for path in call.parsed.operands or ["-"]:
        if path == "-":
            output += call.stdin
        else:
            output += call.state.read(path) or UNKNOWN
    return output


def decoded_output(call: ProgramCall) -> str:
    return call.unknown_output() + DECODED


def which(call: ProgramCall) -> str:
    return "".join(f"/usr/bin/{name}\n" for name in call.parsed.operands)
