"""The text that makes a system run TDR: a systemd user unit, a launchd file or a crontab line."""

import os
import plistlib
import re
import shlex
import shutil
import sys
import zlib
from dataclasses import dataclass

from tdr.errors import InputError
from tdr.service.open_home import OpenHome

MAX_CRON_BYTES = 990  # of a line's command; cron refuses one of 1,000, or cuts it short
_KEYS = 'It will not see your shell\'s API keys: put them in a file, and name that as "env_file" in config/tdr.json.'
_UNWRITABLE = "\x00-\x1f\x7f-\x9f\ud800-\udfff"  # control characters, and bytes that are no UTF-8
_TOOLS = ("git", "bwrap", "python3", "uv", "node", "sh")


@dataclass(frozen=True)
class ServiceFile:
    text: str
    how_to_install: str


def unit(opened: OpenHome, kind: str | None) -> ServiceFile:
    """With no `kind`, the one that this system uses."""
    native = "launchd" if sys.platform == "darwin" else "systemd"
    kind = (kind or native).lower()
    writers = {"systemd": _systemd, "launchd": _launchd, "cron": _cron, "crontab": _cron}
    if kind not in writers:
        raise InputError(f'"{kind}" is no kind of service. Use systemd, launchd or cron.')
    text, how = writers[kind](opened, os.environ.get("PATH", os.defpath))
    return ServiceFile(text, f"{how}\n{_KEYS}")


def _argv(opened: OpenHome, command: str) -> list[str]:
    return [sys.executable, "-P", "-m", "tdr", "--home", str(opened.home.root), command]


def _variables(path: str) -> dict[str, str]:
    """What `tdr trust` has allowed is kept under XDG_DATA_HOME."""
    data = os.environ.get("XDG_DATA_HOME")
    return {"PATH": path, "XDG_DATA_HOME": data} if data else {"PATH": path}


def _name(opened: OpenHome) -> str:
    return f"tdr-{zlib.crc32(os.fsencode(opened.home.root)):08x}"


def _systemd(opened: OpenHome, path: str) -> tuple[str, str]:
    argv, name = _argv(opened, "daemon"), _name(opened)
    if re.search(rf"[$\"'\\{_UNWRITABLE}]", argv[0]):  # systemd takes these in an argument, but not in the program
        argv = ["/bin/sh", "-c", 'exec "$0" "$@"', *argv]
    command = " ".join(_systemd_word(word).replace("$", "$$") for word in argv)
    variables = " ".join(_systemd_word(f"{key}={value}") for key, value in _variables(path).items())
    text = (
        f"[Unit]\nDescription=TDR\n\n[Service]\nExecStart={command}\nEnvironment={variables}\n"
        "Restart=on-failure\nRestartSec=30\nKillMode=mixed\n\n[Install]\nWantedBy=default.target"
    )
    start = f"systemctl --user enable --now {name} && loginctl enable-linger"
    return text, f"Save this as ~/.config/systemd/user/{name}.service, then run: {start}"


def _systemd_word(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return '"' + re.sub(f"[{_UNWRITABLE}]", _octal, escaped) + '"'


def _octal(found: re.Match[str]) -> str:
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(found[0]))


def _launchd(opened: OpenHome, path: str) -> tuple[str, str]:
    argv = _argv(opened, "daemon")
    name = _name(opened)
    log = str(opened.home.logs / "daemon.log")
    for word in (*argv, *_variables(path).values()):
        if re.search("[\x00-\x08\x0b-\x1f\ud800-\udfff]", word):
            raise InputError(f"A launchd file cannot hold {word!a}. Rename that folder, or run: tdr service cron")
    job = {
        "Label": name,
        "ProgramArguments": argv,
        "EnvironmentVariables": _variables(path),
        "KeepAlive": True,
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    file = f"~/Library/LaunchAgents/{name}.plist"
    return plistlib.dumps(job).decode().strip(), f"Save this as {file}, then run: launchctl load {file}"


def _cron(opened: OpenHome, path: str) -> tuple[str, str]:
    folders = [folder for folder in path.split(os.pathsep) if os.path.isdir(folder)]
    existing = os.pathsep.join(dict.fromkeys(folders))
    for each in (path, existing):
        command = _cron_command(opened, each)
        if len(command.encode()) <= MAX_CRON_BYTES:
            return f"{opened.settings.heartbeat} {command}", "Add this line with: crontab -e"
    tool_folders = [os.path.dirname(tool) for tool in map(shutil.which, _TOOLS) if tool]
    needed = os.pathsep.join(dict.fromkeys(tool_folders))
    if len(_cron_command(opened, needed).encode()) > MAX_CRON_BYTES:
        raise InputError(
            f"The home's path is too long for a crontab line, which holds {MAX_CRON_BYTES} bytes. "
            "Move the home to a shorter path, or use systemd or launchd: tdr service"
        )
    again = shlex.join([*_argv(opened, "service"), "cron"])
    raise InputError(
        f"Your PATH is too long for a crontab line, which holds {MAX_CRON_BYTES} bytes. Give only the folders of the "
        f"programs that your tests and agents need, as in: PATH={shlex.quote(needed)} {again}"
    )


def _cron_command(opened: OpenHome, path: str) -> str:
    *start, home, command = _argv(opened, "tick")
    if home.endswith("\n"):  # which $(...) would drop
        home += "/"
    words = " ".join(map(_cron_word, (*start, home, command)))
    variables = " ".join(f"{key}={_cron_word(value)}" for key, value in _variables(path).items())
    return f"{variables} {words} >> {_cron_word(str(opened.home.logs / 'cron.log'))} 2>&1"


def _cron_word(word: str) -> str:
    """Cron ends a command at a newline or a bare %, and its versions differ on backslashes, so printf makes those."""
    if not re.search(rf"[\\{_UNWRITABLE}]", word):
        return shlex.quote(word).replace("%", "\\%")
    encoded = re.sub(rf"[\\%'{_UNWRITABLE}]", _octal, word)
    return f"\"$(printf '{encoded}')\""
