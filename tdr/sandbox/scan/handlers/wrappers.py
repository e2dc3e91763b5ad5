"""Programs that start another command."""

import re
from dataclasses import dataclass, replace
from itertools import dropwhile

from tdr.sandbox.scan import syntax
from tdr.sandbox.scan.arguments import ParsedArguments
from tdr.sandbox.scan.call import ProgramCall
from tdr.sandbox.scan.handlers import text
from tdr.sandbox.scan.marks import UNKNOWN

_FOLDER_OPTIONS = "-C --chdir --directory"
_SPLIT_OPTIONS = "-S --split-string"  # their value is the start of the command
_ASSIGNMENT = re.compile(r"\w+=")


@dataclass(frozen=True)
class Wrapping:
    own: ParsedArguments  # the wrapper's options, and its subcommand
    inner: list[str]  # the command that it starts


def split_wrapper(call: ProgramCall) -> Wrapping | None:
    """Cut the arguments in two, if the table says that this call starts another command."""
    program, leading = call.program, call.leading
    if program.wraps:
        own, rest = ParsedArguments(leading.options, []), leading.operands
    elif leading.first_operand() in program.wraps_after:
        subcommand, *args = leading.operands
        after = replace(call, args=args).leading
        own, rest = ParsedArguments(leading.options + after.options, [subcommand]), after.operands
    else:
        return None
    start = [word for value in own.values(_SPLIT_OPTIONS) for word in syntax.split_words(value)]
    inner = dropwhile(_stands_before_a_command, start + rest[program.skip :])
    return Wrapping(own, list(inner))


def judge_wrapped(call: ProgramCall, wrapping: Wrapping) -> str:
    state = call.state
    if call.program.keeps_folder:
        return call.run(wrapping.inner)
    flags_before = len(state.flags)
    with state.subshell():
        for folder in wrapping.own.values(_FOLDER_OPTIONS):
            state.cwd = state.locate(folder)
        output = _judge_inner(call, wrapping)
    is_unknown = any(flag.rule == "unrecognised" for flag in state.flags[flags_before:])
    if call.program.fetches and is_unknown:
        call.flag("network")
    return output


def _judge_inner(call: ProgramCall, wrapping: Wrapping) -> str:
    inner = wrapping.inner
    if inner and inner[0] in call.program.code.split():  # as in: flock FILE -c SCRIPT
        return call.evaluate(" ".join(inner[1:]))
    scripts = wrapping.own.values(call.program.code)
    return "".join(map(call.evaluate, scripts)) + call.run(inner)


def _stands_before_a_command(word: str) -> bool:
    return word in ("-", "--", "{", "!") or bool(_ASSIGNMENT.match(word))


def command(call: ProgramCall) -> str | None:
    """With -v it only looks a name up."""
    if call.leading.has("-v -V"):
        return text.which(call)
    return None


def watch(call: ProgramCall) -> str:
    with call.state.subshell():
        return call.evaluate(" ".join(call.leading.operands))


def xargs(call: ProgramCall) -> str:
    argv = call.leading.operands or ["echo"]
    fed = call.stdin.strip() or UNKNOWN
    if ":::" in argv:  # after which `parallel` takes its input
        cut = argv.index(":::")
        argv, fed = argv[:cut], " ".join(argv[cut + 1 :])
    slot = call.leading.value("-I", "{}")
    if slot and any(slot in word for word in argv):
        return "".join(call.shell.run(filled(argv, slot, line), "") for line in fed.splitlines())
    if call.leading.has("-0 --null -d --delimiter"):
        return call.shell.run([*argv, fed], "")
    return call.shell.run([*argv, *syntax.split_words(fed)], "")


def filled(argv: list[str], slot: str, value: str) -> list[str]:
    return [word.replace(slot, value) for word in argv]
