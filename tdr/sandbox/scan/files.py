"""Rules for programs that delete, overwrite and move files."""

import posixpath
import re
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from tdr.sandbox.scan.command import UNKNOWN, Command, known, marks

if TYPE_CHECKING:
    from tdr.sandbox.scan.shell import Shell

_DEVICE = re.compile(r"/dev/(?!(?:null|zero|full|u?random|std\w+|tty)$|(?:fd|pts|shm|tcp|udp)/)")
_SYSTEM = re.compile(
    r"(?!.*/(?:\.cache|Caches)/)"  # a cache may be cleared
    r"(?:~|/\W*$|/(?:etc|s?bin|usr|lib\w*|boot|proc(?!/self/fd)|sys|root|home|Users|opt|srv|var(?!/tmp|/folders))\b)"
)
_FILTERS = ("-name", "-iname", "-path", "-ipath", "-wholename", "-regex", "-iregex")


def outside(shell: "Shell", path: str) -> bool:
    """Whether a path may lie outside the tree."""
    place = shell.locate(path)
    return not known(path + shell.cwd + place) or place.startswith(("/", "~")) or ".." in place.split("/")


def removable(shell: "Shell", path: str) -> bool:
    """Whether a path is literal and names a part of the tree: not all of a folder by a bare `*`, and not `.git`."""
    parts = [*path.split("/"), *shell.locate(path).split("/")]
    if len(path) > 4096 or outside(shell, path) or path in shell.computed:
        return False
    if not re.search(r"\w", re.sub(r"\[[^][]*\]", "", path)):
        return False
    return not any(fnmatchcase(name, part.lower()) for part in parts if part[:1] == "." for name in (".git", ".."))


def guard(shell: "Shell", path: str) -> None:
    """Flag a change to a device, or to the system's or the user's files."""
    place = shell.locate(path)
    if _DEVICE.match(place):
        shell.flag("disk-write")
    elif _SYSTEM.match(place):
        shell.flag("system-write")


def remove(command: Command) -> None:
    parsed = command.parse()
    recursive = parsed.has("-r -R --recursive") or command.name == "rimraf"
    for path in parsed.operands:
        if recursive and not removable(command.shell, path):
            command.flag("recursive-delete")
        elif path in ("*", "./*"):
            command.flag("unbounded")
        else:
            guard(command.shell, path)


def overwrite(command: Command) -> str:
    for path in command.parse("-s --size -n -r --reference").operands:
        command.shell.write(path, command.stdin)
    return command.stdin


def edit(command: Command) -> None:
    parsed = command.parse("-e --expression -f --file")
    if parsed.has("-i --in-place"):
        for path in list(filter(None, parsed.operands))[0 if parsed.has("-e --expression -f --file") else 1 :]:
            guard(command.shell, path)


def copy(command: Command) -> None:
    shell, parsed = command.shell, command.parse("-t --target-directory -m --mode -S")
    *sources, target = parsed.operands + parsed.values("-t --target-directory") or ["."]
    for source in sources:
        if command.name == "mv":
            guard(shell, source)
        if content := shell.read(source):
            shell.write(target, content)
            shell.write(posixpath.join(target, posixpath.basename(source)), content)
    guard(shell, target)
    if command.name == "mv" and target == "/dev/null":
        command.flag("disk-write")
    if command.name == "ln" and sources and outside(shell, sources[0]):
        name = posixpath.basename(sources[0]) if shell.locate(target) == "." else target
        shell.links[shell.locate(name)] = shell.locate(sources[0])


def dd(command: Command) -> str:
    settings = {key: value for key, _, value in (word.partition("=") for word in command.args)}
    content = (command.shell.read(settings["if"]) or UNKNOWN) if "if" in settings else command.stdin
    command.shell.write(settings.get("of", "/dev/null"), content)
    return content


def permissions(command: Command) -> None:
    parsed = command.parse()
    mode_is_option = command.name == "chmod" and parsed.has("-r -w -x")
    for path in parsed.operands[0 if mode_is_option else 1 :]:
        if parsed.has("-R --recursive") and outside(command.shell, path):
            command.flag("permissions")
        else:
            guard(command.shell, path)


def change_folder(command: Command) -> None:
    shell, path = command.shell, next(iter(command.parse().operands), "~")
    if path == "-" or command.name == "popd":
        shell.cwd = shell.earlier.pop() if shell.earlier else UNKNOWN
    else:
        shell.earlier.append(shell.cwd)
        shell.cwd = shell.spend(shell.locate(path))


def find(command: Command) -> str:
    """Judge the actions as if they were run on a glob of what the search selects."""
    args = [word for word in command.args if word not in ("-H", "-L", "-P")]
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), args)) or ["."]
    tests = list(takewhile(lambda word: not re.fullmatch("-delete|-(exec|ok)(dir)?", word), args))
    names = [
        name
        for at, (test, name) in enumerate(pairwise(tests))
        if test in _FILTERS and tests[at - 1] not in ("!", "-not") and tests[at + 2 : at + 4] != ["-prune", "-o"]
    ] or ["empty" if "-empty" in tests else "*"]
    found = [command.shell.spend(f"{root}/{name}") for root in roots for name in names]
    if command.shell.computed & set(roots):
        command.shell.computed.update(found)
    rest = iter(args)
    for word in rest:
        if word == "-delete":
            command.run(["rm", "-r", "--", *found])
        elif word in ("-exec", "-execdir", "-ok", "-okdir"):
            action = list(takewhile(lambda word: word not in (";", "+"), rest))
            action += ["-r"] * (action[:1] == ["rm"])  # find does the recursing
            for path in found:
                command.run([part.replace("{}", path) for part in action])
    return "\n".join(path + marks() for path in found)
