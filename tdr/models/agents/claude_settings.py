"""Claude Code's `settings.json`, less what cannot work in the sandbox."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from tdr.documents import Json
from tdr.models.json_values import objects_in, section

# They start programs or load files of the user's. Its own sandbox cannot start inside TDR's.
_LEFT_OUT = """statusLine subagentStatusLine fileSuggestion enabledPlugins extraKnownMarketplaces otelHeadersHelper
    awsAuthRefresh awsCredentialExport gcpAuthRefresh sandbox"""
_SYSTEM = tuple(map(Path, ("/bin", "/usr/bin", "/usr/local/bin", "/dev")))
_SHELL_WORDS = ("exit", "if", "case", "for", "cd", ":")


def for_the_sandbox(settings: Json, shared: Sequence[Path]) -> tuple[Json, list[str]]:
    """The settings to lend, and the names of those left out. `shared` is the agent's `paths`."""
    left_out = [name for name in _LEFT_OUT.split() if name in settings]
    kept = {name: value for name, value in settings.items() if name not in (*left_out, "hooks")}
    for event, groups in section(settings, "hooks").items():
        for group in objects_in(groups):
            working = [hook for hook in objects_in(group.get("hooks")) if _can_run(hook, shared)]
            if working != group.get("hooks"):
                left_out.append(f"a {event} hook")
            if working:
                kept.setdefault("hooks", {}).setdefault(event, []).append(group | {"hooks": working})
    return kept, list(dict.fromkeys(left_out))


def paths_in_command(command: str) -> list[Path]:
    """The words of a shell command that look like files. A relative one is the project's."""
    words = re.findall(r"[^\s'\"<>|;&()=]+", re.sub(r"\"?\$\{?HOME\b\}?\"?", "~", command))
    files = [word for word in words if "/" in word or re.search(r"\w\.(sh|py|[cm]?[jt]s|rb)$", word)]
    return [Path(os.path.normpath(os.path.expanduser(word))) for word in files if word.strip("/")]


def _can_run(hook: Json, shared: Sequence[Path]) -> bool:
    """A hook whose script is missing may block every tool: Python then exits with 2, which is a hook's veto."""
    if hook.get("type", "command") != "command":
        return hook.get("type") in ("prompt", "agent")
    command = " ".join(map(str, [hook.get("command", ""), *(hook.get("args") or ())]))
    try:
        program = shlex.split(command)[0]
    except (IndexError, ValueError):
        return False
    if "/" not in program and program not in _SHELL_WORDS and not shutil.which(program):
        return False
    return all(_is_there(path, shared) for path in paths_in_command(command))


def _is_there(path: Path, shared: Sequence[Path]) -> bool:
    return path.parent in _SYSTEM or any(map(path.is_relative_to, shared))
