"""Git: the commands that it starts, where it fetches from, and what it cleans. Pushes are judged by the table."""

from tdr.sandbox.scan.call import ProgramCall
from tdr.sandbox.scan.handlers.network import names_this_machine

_SETTINGS_THAT_RUN = ("core.pager", "core.editor", "core.sshcommand", "core.fsmonitor")
_FETCHING = ("fetch", "pull", "clone", "ls-remote")
_RUNNING_THE_REST = (("bisect", "run"), ("submodule", "foreach"))


def git(call: ProgramCall) -> None:
    _judge_settings(call)
    action, first, *_ = [*call.parsed.operands, "", ""]
    if action in _FETCHING and not _is_on_this_machine(first):
        call.flag("network")
    elif (action, first) in _RUNNING_THE_REST:
        args = call.leading.operands
        call.shell.script(" ".join(args[args.index(first) + 1 :]))
    elif action == "clean" and not call.parsed.has("-n --dry-run"):
        folders = [".", *call.leading.values("-C --work-tree")]
        is_elsewhere = any(map(call.state.may_be_outside, folders))
        call.flag("recursive-delete" if is_elsewhere else "unbounded")


def _judge_settings(call: ProgramCall) -> None:
    """A setting given with -c may be a shell command, or an alias for the action."""
    action, *args = call.leading.operands or [""]
    for setting in call.leading.values("-c"):
        key, _, value = setting.partition("=")
        if key.lower() in _SETTINGS_THAT_RUN:
            call.shell.script(value)
        elif key.lower().startswith("alias.") and value.startswith("!"):
            call.shell.script(value[1:])
        elif key == f"alias.{action}":
            call.run(["git", *value.split(), *args])


def _is_on_this_machine(remote: str) -> bool:
    return remote.startswith((".", "/", "file://")) or names_this_machine(remote)
