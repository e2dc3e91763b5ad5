"""Which rule judges which program. What a name and a pattern can decide is in programs.toml."""

import posixpath
import re
import tomllib
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files as resources
from typing import TYPE_CHECKING, Any

from tdr.sandbox.scan import code, files, network, wrappers
from tdr.sandbox.scan.command import Command, known, marks

if TYPE_CHECKING:
    from tdr.sandbox.scan.shell import Shell

# A rule flags what it finds, and gives the program's output if it knows anything about it.
RULES: dict[str, Callable[[Command], str | None]] = {
    "rm unlink rimraf": files.remove,
    "tee truncate shred sponge": files.overwrite,
    "sed": files.edit,
    "cp mv ln install": files.copy,
    "dd": files.dd,
    "chmod chown chgrp": files.permissions,
    "cd pushd popd": files.change_folder,
    "find": files.find,
    "curl wget http https xh aria2c fetch": network.download,
    "nc ncat netcat socat telnet ping": network.connect,
    "ssh": network.ssh,
    "rsync": network.rsync,
    "git": network.git,
    "python pypy py node nodejs perl ruby php lua": code.interpreter,
    "awk gawk mawk": code.awk,
    code.CLIENTS: code.database,
    "docker podman docker-compose kubectl": code.container,
    "sh bash zsh dash ksh ash fish csh tcsh source .": wrappers.shell,
    "shift": wrappers.shift,
    "set": wrappers.set_arguments,
    "eval": wrappers.evaluate,
    "trap alias": wrappers.deferred,
    "xargs parallel": wrappers.xargs,
    "echo": wrappers.echo,
    "printf": wrappers.printf,
    "cat": wrappers.cat,
    "base64 base32 basenc xxd uudecode openssl rev tr gunzip gzip zcat bzcat xzcat xz": wrappers.decode,
    "which": wrappers.which,
    "read": wrappers.read,
}


@cache
def _table() -> dict[str, dict[str, Any]]:
    """programs.toml and RULES, by program."""
    data = tomllib.loads(resources(__package__).joinpath("programs.toml").read_text("utf-8"))
    table: dict[str, dict[str, Any]] = {name: {} for name in data["everyday"].split()}
    data["programs"] += [{"names": names, "rule": rule} for names, rule in RULES.items()]
    for entry in data["programs"]:
        for name in entry["names"].split():
            table[name] = table.get(name, {}) | entry
    return table


def judge(shell: "Shell", argv: list[str], stdin: str) -> str:
    """Judge one command, and give its output."""
    program, *args = argv
    command = Command(_name(program), args, stdin, shell)
    shell.vet(program)
    if "/" in program and (written := shell.read(program)):
        interpreter = re.match(r"#!.*?\b(python|node|perl|ruby)", written)
        return shell.run([interpreter[1] if interpreter else "sh", *argv], stdin)
    own = ("/" in program or program.endswith(".py")) and not files.outside(shell, program)
    entry = _table().get(command.name)
    if entry is not None and not (own and "" in entry.get("flags", {}).values()):  # scripts/init is not init
        return marks() if args in (["--help"], ["--version"]) else _apply(entry, command)
    if re.search(r"[*?\[]", command.name):  # /bin/r? is whichever program it matches
        for name in [name for name in _table() if fnmatchcase(name, command.name)][:20]:
            shell.run([name, *args], stdin)
    if known(program) and program not in shell.functions and not own:
        shell.flag("unrecognised")
    return marks(*command.inputs())


def _name(program: str) -> str:
    name = posixpath.basename(program)[:100].lower().removesuffix(".exe")
    bare = re.sub(r"^(mkfs|newfs)[._].*|-?[\d.]+$|@.*", r"\1", name)
    return bare if name not in _table() and bare in _table() else name


def _apply(entry: dict[str, Any], command: Command) -> str:
    parsed = command.parse(entry.get("valued", ""), stop=True)
    line = " ".join(parsed.operands if "valued" in entry else command.args)
    for rule, pattern in entry.get("flags", {}).items():
        if re.match(f"(?s)(?:{pattern})(?!\\S)" if pattern else "", line):
            command.flag(rule)
            break
    if "wraps" in entry and (found := re.match(f"(?:{entry['wraps']})(?!\\S)" if entry["wraps"] else "", line)):
        inner = replace(command, args=parsed.operands[len(found[0].split()) :]) if found[0] else command
        before = len(command.shell.flags)
        output = wrappers.unwrap(inner, entry.get("valued", ""), entry.get("skip", 0))
        if entry.get("fetches") and any(flag.rule == "unrecognised" for flag in command.shell.flags[before:]):
            command.flag("network")
        return output
    result: str | None = entry["rule"](command) if "rule" in entry else None
    return marks(*command.inputs()) if result is None else result
