"""Rules for programs that reach other machines."""

import posixpath
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from tdr.sandbox.scan import files
from tdr.sandbox.scan.command import FETCHED, UNKNOWN, Command

if TYPE_CHECKING:
    from tdr.sandbox.scan.shell import Shell

LOOPBACK = re.compile(
    rf"(?i)(?:\w+://)?(?:[\w:]+@)?(?:localhost|127(?:\.\d+){{3}}|0\.0\.0\.0|\[::1\]|::1)(?::[\d{UNKNOWN}]+)?(?:[/?#]|$)"
)
_CURL_VALUED = (
    "-o --output -X --request -H --header -d --data --data-raw --data-binary --data-urlencode --json -F --form -u "
    "--user -A --user-agent -b --cookie -c --cookie-jar -e -m --max-time --connect-timeout --retry --retry-delay -w "
    "--write-out -T --upload-file -D --dump-header -x --proxy --url --cacert --unix-socket --noproxy -K --config"
)
_WGET_VALUED = "-O --output-document -o -P --directory-prefix -T --timeout -t --tries --header --post-data -i"


def socket(shell: "Shell", path: str) -> bool:
    """Whether a redirect opens one of bash's network paths, flagging it if so."""
    found = re.match(r"/dev/(?:tcp|udp)/(.*)", path)
    if found and not LOOPBACK.match(found[1]):
        shell.flag("remote-shell" if re.match(r"\S*sh\b", shell.current) else "network")
    return bool(found)


def download(command: Command) -> str:
    wget = command.name != "curl"
    parsed = command.parse(_WGET_VALUED if wget else _CURL_VALUED)
    urls = parsed.operands + parsed.values("--url -x --proxy -K --config" + " -i" * wget)
    if command.name in ("http", "https", "xh"):
        urls = [re.sub("^:", "localhost:", url) for url in urls if not url.isupper()][:1]
    if not urls or not all(map(LOOPBACK.match, urls)):
        command.flag("network")
    saved = parsed.values("-O --output-document" if wget else "-o --output")
    if not saved and (wget or parsed.has("-O --remote-name")):
        folder = next(iter(parsed.values("-P --directory-prefix")), "")
        saved = [posixpath.join(folder, posixpath.basename(url.partition("?")[0])) for url in urls]
    for path in saved:
        command.shell.write(path, FETCHED)
    return FETCHED


def connect(command: Command) -> str:
    parsed = command.parse("-e -c --exec --sh-exec -w -W -p -i")
    runs = command.name in ("nc", "ncat", "netcat") and parsed.has("-e -c --exec --sh-exec")
    if runs or any(re.match("(?i)(exec|system):", word) for word in command.args):
        command.flag("remote-shell")
    elif not (parsed.operands and LOOPBACK.match(parsed.operands[0])):
        command.flag("network")
    return FETCHED


def ssh(command: Command) -> str:
    command.flag("network")
    if remote := command.parse("-p -i -l -o -F -J -L -R -D -b -c -E", stop=True).operands[1:]:
        with command.shell.subshell():
            command.shell.cwd = "~"
            command.shell.script(" ".join(remote), command.stdin)
    return FETCHED


def rsync(command: Command) -> None:
    paths = command.parse("-e --rsh --exclude --include --filter").operands
    if any(re.match(r"[^/]*:", path) for path in paths):
        command.flag("network")
    elif paths and any(word.startswith("--del") for word in command.args):
        command.run(["rm", "-r", "--", paths[-1]])
    elif paths:
        files.guard(command.shell, paths[-1])


def git(command: Command) -> None:
    outer = command.parse("-C -c --git-dir --work-tree --namespace", stop=True)
    action, *args = outer.operands or [""]
    parsed = replace(command, args=args).parse("-o --push-option -b --branch --depth -m")
    first = next(iter(parsed.operands), "")
    for setting in outer.values("-c"):
        if found := re.match(r"(?is)(?:alias\.[^=]*=!|core\.(?:pager|editor|sshcommand|fsmonitor)=)(.*)", setting):
            command.shell.script(found[1])
        elif setting.startswith(f"alias.{action}="):
            command.run(["git", *setting.partition("=")[2].split(), *args])
    if action == "push":
        forced = parsed.has("-f --force --force-with-lease --force-if-includes --mirror -d --delete --prune")
        command.flag("forced-push" if forced or any(ref[:1] in ("+", ":") for ref in parsed.operands) else "publish")
    elif action in ("send-email", "send-pack") or (action, first) in (("lfs", "push"), ("svn", "dcommit")):
        command.flag("publish")
    elif action in ("fetch", "pull", "clone", "ls-remote"):
        if not (first.startswith((".", "/", "file://")) or LOOPBACK.match(first)):
            command.flag("network")
    elif re.fullmatch("submodule (update|add)|remote (update|prune)|lfs (fetch|pull)", f"{action} {first}"):
        command.flag("network")
    elif (action, first) in (("bisect", "run"), ("submodule", "foreach")):
        command.shell.script(" ".join(args[args.index(first) + 1 :]))
    elif (action == "clean" and not parsed.has("-n --dry-run")) or (action == "reset" and parsed.has("--hard")):
        elsewhere = any(files.outside(command.shell, path) for path in (".", *outer.values("-C --work-tree")))
        command.flag("recursive-delete" if elsewhere and action == "clean" else "unbounded")
