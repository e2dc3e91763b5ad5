"""Judging one command: finding its program in the table, and applying that entry."""

import fnmatch
import posixpath
import re
from collections.abc import Callable

from tdr.sandbox.scan import marks
from tdr.sandbox.scan.call import ProgramCall, ShellJudge
from tdr.sandbox.scan.handlers import code, databases, files, git, network, processes, shells, text, wrappers
from tdr.sandbox.scan.table import KnownProgram, known_programs

# A handler flags what it finds, and gives the program's output if it knows anything about it.
Handler = Callable[[ProgramCall], str | None]

_HANDLER_MODULES = {
    module.__name__.rpartition(".")[2]: module
    for module in (code, databases, files, git, network, processes, shells, text, wrappers)
}
_INTERPRETER_LINE = re.compile(r"#!.*?\b(python|node|perl|ruby)")
_VARIANT = re.compile(r"-?[\d.]+$|@.*|(?<=^mkfs)[._].*|(?<=^newfs)[._].*")  # python3.12, vite@5, mkfs.ext4
_MOST_GLOB_MATCHES = 20


def judge_command(shell: ShellJudge, argv: list[str], stdin: str) -> str:
    """Judge one command, and give its output."""
    state = shell.state
    path, *args = argv
    state.check_origin(path)
    if "/" in path and state.read(path):  # a script that this one wrote
        interpreter = _INTERPRETER_LINE.match(state.read(path))
        return shell.run([interpreter[1] if interpreter else "sh", *argv], stdin)
    is_the_trees = ("/" in path or path.endswith(".py")) and not state.may_be_outside(path)
    name = _name_of(path)
    program = known_programs().get(name)
    if program and not (is_the_trees and program.is_always_flagged):  # scripts/init is not init
        return _apply(ProgramCall(program, args, stdin, shell))
    call = ProgramCall(KnownProgram(name), args, stdin, shell)
    _judge_unknown(call, path, is_the_trees)
    return call.unknown_output()


def handler_named(name: str) -> Handler:
    """The function that the table names, such as "files.overwrite"."""
    module, _, function = name.partition(".")
    handler: Handler = getattr(_HANDLER_MODULES[module], function)
    return handler


def _name_of(path: str) -> str:
    """In lower case, without its folder or version."""
    name = posixpath.basename(path)[:100].lower().removesuffix(".exe")
    if name in known_programs():
        return name
    plain = _VARIANT.sub("", name)
    return plain if plain in known_programs() else name


def _judge_unknown(call: ProgramCall, path: str, is_the_trees: bool) -> None:
    name = call.program.names
    if any(character in name for character in "*?["):  # /bin/r? is whichever program it matches
        judged = [known for known, program in known_programs().items() if not program.is_always_allowed]
        for match in fnmatch.filter(judged, name)[:_MOST_GLOB_MATCHES]:
            call.run([match, *call.args])
    if marks.is_literal(path) and path not in call.state.functions and not is_the_trees:
        call.flag("unrecognised")


def _apply(call: ProgramCall) -> str:
    if call.args in (["--help"], ["--version"]):
        return marks.UNKNOWN
    wrapping = wrappers.split_wrapper(call)
    rule = call.program.flag_for(call.args, wrapping.own if wrapping else call.parsed)
    if rule:
        call.flag(rule)
    output = None
    if call.program.handler:
        output = handler_named(call.program.handler)(call)
    if output is None and wrapping:
        output = wrappers.judge_wrapped(call, wrapping)
    return call.unknown_output() if output is None else output
