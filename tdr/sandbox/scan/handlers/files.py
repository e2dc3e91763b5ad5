"""Programs that delete, overwrite and move files."""

import posixpath
from itertools import pairwise, takewhile

from tdr.sandbox.scan.call import ProgramCall
from tdr.sandbox.scan.handlers.wrappers import filled
from tdr.sandbox.scan.marks import UNKNOWN

_FIND_NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename", "-regex", "-iregex")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


def remove_operands(call: ProgramCall) -> None:
    _remove(call, recursive=call.parsed.has("-r -R --recursive"))


def remove_recursively(call: ProgramCall) -> None:
    _remove(call, recursive=True)


def _remove(call: ProgramCall, *, recursive: bool) -> None:
    for path in call.parsed.operands:
        if recursive and not call.state.is_removable(path):
            call.flag("recursive-delete")
        elif path in ("*", "./*"):
            call.flag("unbounded")
        else:
            call.state.check_change(path)


def overwrite(call: ProgramCall) -> str:
    for path in call.parsed.operands:
        call.state.write(path, call.stdin)
    return call.stdin


def sed(call: ProgramCall) -> None:
    if not call.parsed.has("-i --in-place"):
        return
    paths = [word for word in call.parsed.operands if word]  # BSD's -i is followed by an empty word
    if not call.parsed.has(call.program.code):
        paths = paths[1:]  # the first is the script
    for path in paths:
        call.state.check_change(path)


def copy(call: ProgramCall) -> None:
    state = call.state
    sources, target = _sources_and_target(call)
    for source in sources:
        content = state.read(source)
        if content:  # the target may be a file or a folder
            state.write(target, content)
            state.write(posixpath.join(target, posixpath.basename(source)), content)
    state.check_change(target)


def move(call: ProgramCall) -> None:
    sources, target = _sources_and_target(call)
    for source in sources:
        call.state.check_change(source)
    copy(call)
    if target == "/dev/null":  # that replaces the device
        call.flag("disk-write")


def link(call: ProgramCall) -> None:
    state = call.state
    copy(call)
    sources, name = _sources_and_target(call)
    if sources and state.may_be_outside(sources[0]):
        if state.locate(name) == ".":
            name = posixpath.basename(sources[0])
        state.links[state.locate(name)] = state.locate(sources[0])


def _sources_and_target(call: ProgramCall) -> tuple[list[str], str]:
    paths = call.parsed.operands + call.parsed.values("-t --target-directory")
    *sources, target = paths or ["."]
    return sources, target


def dd(call: ProgramCall) -> str:
    settings = {}
    for word in call.args:
        key, _, value = word.partition("=")
        settings[key] = value
    content = call.stdin
    if "if" in settings:
        content = call.state.read(settings["if"]) or UNKNOWN
    call.state.write(settings.get("of", "/dev/null"), content)
    return content


def permissions(call: ProgramCall) -> None:
    paths = call.parsed.operands
    if not call.parsed.has("-r -w -x"):  # a mode such as -x reads as an option; any other is the first operand
        paths = paths[1:]
    for path in paths:
        if call.parsed.has("-R --recursive") and call.state.may_be_outside(path):
            call.flag("permissions")
        else:
            call.state.check_change(path)


def change_folder(call: ProgramCall) -> None:
    state = call.state
    path = call.parsed.first_operand("~")
    if path == "-":
        go_back(call)
    else:
        state.earlier_folders.append(state.cwd)
        state.cwd = state.spend(state.locate(path))


def go_back(call: ProgramCall) -> None:
    state = call.state
    state.cwd = state.earlier_folders.pop() if state.earlier_folders else UNKNOWN


def find(call: ProgramCall) -> str:
    """Judge the actions as if they were run on globs of what the search selects."""
    args = [word for word in call.args if word not in ("-H", "-L", "-P")]
    found = _globs_selected(call, args)
    rest = iter(args)
    for word in rest:
        if word == "-delete":
            call.run(["rm", "-r", "--", *found])
        elif word in _FIND_RUNS:
            action = list(takewhile(lambda word: word not in (";", "+"), rest))
            if action[:1] == ["rm"]:
                action.append("-r")  # find does the recursing
            for path in found:
                call.run(filled(action, "{}", path))
    return "\n".join(path + UNKNOWN for path in found)


def _globs_selected(call: ProgramCall, args: list[str]) -> list[str]:
    state = call.state
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), args)) or ["."]
    tests = list(takewhile(lambda word: word not in ("-delete", *_FIND_RUNS), args))
    names = _names_selected(tests)
    globs = [state.spend(f"{root}/{name}") for root in roots for name in names]
    if state.computed.intersection(roots):
        state.computed.update(globs)
    return globs


def _names_selected(tests: list[str]) -> list[str]:
    names = []
    for at, (test, name) in enumerate(pairwise(tests)):
        is_negated = tests[at - 1] in ("!", "-not")
        is_pruned = tests[at + 2 : at + 4] == ["-prune", "-o"]
        if test in _FIND_NAME_TESTS and not is_negated and not is_pruned:
            names.append(name)
    if names:
        return names
    return ["empty"] if "-empty" in tests else ["*"]  # what is empty is as safe to delete as a named file
