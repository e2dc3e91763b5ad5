"""Programs that reach other machines."""

import posixpath
import re

from tdr.sandbox.scan.call import ProgramCall
from tdr.sandbox.scan.marks import FETCHED, UNKNOWN

_LOOPBACK = re.compile(
    rf"""(?:\w+://)? (?:[\w:]+@)?
    (?: localhost | 127(?:\.\d+){{3}} | 0\.0\.0\.0 | \[::1\] | ::1 )
    (?: :[\d{UNKNOWN}]+ )? (?: [/?\#] | $ )""",
    re.IGNORECASE | re.VERBOSE,
)


def names_this_machine(address: str) -> bool:
    """Whether a URL or a host surely names this machine. Its port may be unknown."""
    return bool(_LOOPBACK.match(address))


def curl(call: ProgramCall) -> str:
    urls = _urls(call)
    saved = call.parsed.values("-o --output")
    if not saved and call.parsed.has("-O --remote-name"):
        saved = _named_after(call, urls)
    return _download(call, urls, saved)


def wget(call: ProgramCall) -> str:
    return _download_like_wget(call, _urls(call))


def httpie(call: ProgramCall) -> str:
    """Its operands are a method in capitals, a URL in which ":" is short for "localhost:", and data."""
    urls = [word for word in _urls(call) if not word.isupper()][:1]
    if urls and urls[0].startswith(":"):
        urls = [f"localhost{urls[0]}"]
    return _download_like_wget(call, urls)


def _download_like_wget(call: ProgramCall, urls: list[str]) -> str:
    saved = call.parsed.values("-O --output-document") or _named_after(call, urls)
    return _download(call, urls, saved)


def _urls(call: ProgramCall) -> list[str]:
    """A proxy, and a file that lists further URLs, count as one."""
    in_options = call.parsed.values("--url -x --proxy -K --config") + list(filter(None, call.parsed.values("-i")))
    return call.parsed.operands + in_options


def _named_after(call: ProgramCall, urls: list[str]) -> list[str]:
    folder = call.parsed.value("-P --directory-prefix")
    names = [posixpath.basename(url.partition("?")[0]) for url in urls]
    return [posixpath.join(folder, name) for name in names]


def _download(call: ProgramCall, urls: list[str], saved: list[str]) -> str:
    if not urls or not all(map(names_this_machine, urls)):
        call.flag("network")
    for path in saved:
        call.state.write(path, FETCHED)
    return FETCHED


def connect(call: ProgramCall) -> str:
    has_program_address = any(word.lower().startswith(("exec:", "system:")) for word in call.args)  # socat's
    if has_program_address or call.parsed.has(call.program.code):
        call.flag("remote-shell")
    elif not names_this_machine(call.parsed.first_operand()):
        call.flag("network")
    return FETCHED


def ssh(call: ProgramCall) -> str:
    call.flag("network")
    remote_command = call.leading.operands[1:]
    if remote_command:
        with call.state.subshell():
            call.state.cwd = "~"
            call.shell.script(" ".join(remote_command), call.stdin)
    return FETCHED


def rsync(call: ProgramCall) -> None:
    paths = call.parsed.operands
    if not paths:
        return
    if any(":" in path.partition("/")[0] for path in paths):  # host:path
        call.flag("network")
    elif any(option.startswith("--del") for option, _ in call.parsed.options):
        call.run(["rm", "-r", "--", paths[-1]])
    else:
        call.state.check_change(paths[-1])
