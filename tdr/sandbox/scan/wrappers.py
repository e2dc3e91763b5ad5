"""Rules for programs that start other commands, or make the text that others run."""

import re
from contextlib import nullcontext
from dataclasses import replace
from itertools import dropwhile

from tdr.sandbox.scan import syntax
from tdr.sandbox.scan.command import DECODED, UNKNOWN, Command, marks


def unwrap(command: Command, valued: str, skip: int = 0) -> str:
    """Judge what follows a wrapper's own options and its first `skip` operands."""
    parsed = command.parse(valued, stop=True)
    if command.name == "command" and parsed.has("-v -V"):
        return which(command)
    argv = [word for text in parsed.values("-S --split-string") for word in syntax.split(text)] + parsed.operands[skip:]
    argv = list(dropwhile(lambda word: re.match(r"\w+=|(?:--?|\{|!)$", word), argv))
    scripts = parsed.values("-c --command --call") if "--command" in valued else []
    if argv[:1] == ["-c"] or command.name == "watch":
        scripts, argv = [" ".join(argv).removeprefix("-c")], []
    if command.name in ("builtin", "command", "time"):  # these keep a `cd`
        return command.run(argv)
    with command.shell.subshell():
        for folder in parsed.values("-C --chdir --directory"):
            command.shell.cwd = command.shell.locate(folder)
        return "".join(evaluate(command, script) for script in scripts) + command.run(argv)


def evaluate(command: Command, script: str | None = None) -> str:
    """Judge text as shell code; by default the command's arguments, as `eval` does."""
    script = " ".join(command.args) if script is None else script
    command.shell.vet(script)
    return command.shell.script(script, "" if script == command.stdin else command.stdin)


def shell(command: Command) -> str:
    args = [re.sub(r"^\+(?=\w+$)", "-", word) for word in command.args]
    parsed = replace(command, args=args).parse("-o -O --rcfile --init-file", stop=True)
    first, *rest = parsed.operands or ["-"]
    if parsed.has("-n"):
        return ""
    if parsed.has("-c --command"):
        script, arguments = first, rest
    elif parsed.has("-s"):
        script, arguments = command.stdin, [UNKNOWN, *parsed.operands]
    else:
        piped = first in ("-", "/dev/stdin", "/dev/fd/0")
        script, arguments = command.stdin if piped else command.shell.read(first) or "", [UNKNOWN, *rest]
    sourced, outer = command.name in ("source", "."), command.shell.arguments
    with nullcontext() if sourced else command.shell.subshell():
        command.shell.arguments = outer if sourced and not rest else arguments
        output = evaluate(command, script)
    command.shell.arguments = outer
    return output or UNKNOWN


def shift(command: Command) -> None:
    count = next(iter(command.args), "1")
    if arguments := command.shell.arguments:
        readable = re.fullmatch("[0-9]{1,4}", count)
        command.shell.arguments = [arguments[0], *arguments[1 + int(count) :]] if readable else None


def set_arguments(command: Command) -> None:
    if "--" in command.args:
        command.shell.arguments = [UNKNOWN, *command.args[command.args.index("--") + 1 :]]


def deferred(command: Command) -> None:
    """`trap` and `alias` keep code for later."""
    for word in command.parse().operands[: 1 if command.name == "trap" else None]:
        if script := word.partition("=")[2] if command.name == "alias" else word.removeprefix("-"):
            evaluate(command, script)


def xargs(command: Command) -> str:
    valued = "-I -n -P -L -d -E -s -a -j --max-args --max-procs --delimiter --arg-file --jobs"
    parsed = command.parse(valued, stop=True)
    argv, fed = parsed.operands or ["echo"], command.stdin.strip() or UNKNOWN
    if ":::" in argv:
        argv, fed = argv[: argv.index(":::")], " ".join(argv[argv.index(":::") + 1 :])
    slot = next(iter(parsed.values("-I")), "{}")
    if slot and any(slot in word for word in argv):
        lines = fed.splitlines()
        return "".join(command.shell.run([word.replace(slot, line) for word in argv], "") for line in lines)
    whole = parsed.has("-0 --null -d --delimiter")
    return command.shell.run([*argv, *([fed] if whole else syntax.split(fed))], "")


def echo(command: Command) -> str:
    return syntax.unescape(" ".join(dropwhile(lambda word: re.fullmatch("-[neE]+", word), command.args))) + "\n"


def printf(command: Command) -> str:
    template, *values = command.args[command.args[:1] == ["--"] :] or [""]
    slot, text = re.compile(r"%[-\d.]*[a-z]"), ""
    values.reverse()
    while True:
        text += command.shell.spend(slot.sub(lambda _: values.pop() if values else "", template))
        if not (values and slot.search(template)):
            return syntax.unescape(text)


def cat(command: Command) -> str:
    paths = command.parse().operands or ["-"]
    return "".join(command.stdin if path == "-" else command.shell.read(path) or UNKNOWN for path in paths)


def decode(command: Command) -> str:
    return marks(*command.inputs()) + DECODED


def which(command: Command) -> str:
    return "".join(f"/usr/bin/{name}\n" for name in command.parse().operands)


def read(command: Command) -> None:
    command.shell.variables |= dict.fromkeys(command.parse().operands, marks(command.stdin))
