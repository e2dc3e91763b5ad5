"""Database clients, and the statements that destroy data."""

import re

from tdr.sandbox.scan.call import ProgramCall
from tdr.sandbox.scan.handlers.network import names_this_machine
from tdr.sandbox.scan.marks import UNKNOWN

# Statements come in a dozen dialects and in fragments, so they are searched as text.
_STRINGS_AND_COMMENTS = re.compile(r"'[^']*'|/\*(?!!).*?(?:\*/|$)|--(?:\s[^\n]*|$)", re.DOTALL)
_DESTROYS = re.compile(
    rf"""\bdrop \s+ (?:table|database|schema|keyspace|owned)\b
    | \btruncate \s+ [\w"`{UNKNOWN}]
    | \bdelete \s+ from \s+ [\w."`]+ \s* (?:;|$)  # with no condition
    | \bflush(?:all|db)\b  # Redis
    | \.drop(?:Database)? \s* \(  # MongoDB""",
    re.IGNORECASE | re.VERBOSE,
)
_OPTION_NAME = re.compile(r"^--[\w-]+=|^-[a-zA-Z]")
_URL_WITH_HOST = re.compile(r"\w+://[^/]")
_SHELL_ESCAPES = (".shell", ".system", "\\!")


def client(call: ProgramCall) -> None:
    """Statements may be an argument, joined to their option, on standard input, or in a file the script wrote."""
    statements = [_OPTION_NAME.sub("", word) for word in call.args]
    if any(map(destroys_data, [*statements, *call.inputs()])):
        call.flag("drop-data")
    hosts = [host for host in call.parsed.values("-h --host") if not host.startswith("/")]  # that is a socket's folder
    hosts += filter(_URL_WITH_HOST.match, call.args)
    if not all(map(names_this_machine, hosts)):
        call.flag("network")
    for line in "\n".join([*statements, call.stdin]).split("\n"):
        first_word, _, script = line.partition(" ")
        if first_word in _SHELL_ESCAPES:
            call.shell.script(script)


def destroys_data(statements: str) -> bool:
    return bool(_DESTROYS.search(_STRINGS_AND_COMMENTS.sub(" ", statements)))
