"""The text that makes a system run TDR: a systemd user unit, a launchd file or a crontab line."""

import os
import plistlib
import shlex
import sys
import zlib

from tdr.errors import InputError
from tdr.service.project import Project


def unit(project: Project, kind: str | None) -> tuple[str, str]:
    """The text, and how to install it."""
    kind = (kind or ("launchd" if sys.platform == "darwin" else "systemd")).lower()
    home, path = project.home, os.environ.get("PATH", os.defpath)
    argv = [sys.executable, "-P", "-m", "tdr", "--home", str(home.root)]
    name = f"tdr-{zlib.crc32(os.fsencode(home.root)):08x}"
    keys = 'It will not see your shell\'s API keys: put them in a file, and name that as "env_file" in config/tdr.json.'
    if kind == "systemd":
        command = " ".join(_systemd_word(word).replace("$", "$$") for word in (*argv, "daemon"))
        text = (
            f"[Unit]\nDescription=TDR\n\n[Service]\nExecStart={command}\nEnvironment={_systemd_word(f'PATH={path}')}\n"
            "Restart=on-failure\nRestartSec=30\nKillMode=mixed\n\n[Install]\nWantedBy=default.target"
        )
        start = f"systemctl --user enable --now {name} && loginctl enable-linger"
        return text, f"Save this as ~/.config/systemd/user/{name}.service, then run: {start}\n{keys}"
    if kind == "launchd":
        log = str(home.logs / "daemon.log")
        job = {"Label": name, "ProgramArguments": [*argv, "daemon"], "EnvironmentVariables": {"PATH": path}}
        text = plistlib.dumps(job | {"KeepAlive": True, "StandardOutPath": log, "StandardErrorPath": log}).decode()
        file = f"~/Library/LaunchAgents/{name}.plist"
        return text.strip(), f"Save this as {file}, then run: launchctl load {file}\n{keys}"
    if kind in ("cron", "crontab"):
        line = (
            f"PATH={shlex.quote(path)} {shlex.join([*argv, 'tick'])} >> {shlex.quote(str(home.logs / 'cron.log'))} 2>&1"
        )
        escaped = line.replace("%", "\\%")
        return f"{project.settings.heartbeat} {escaped}", f"Add this line with: crontab -e\n{keys}"
    raise InputError(f'"{kind}" is no kind of service. Use systemd, launchd or cron.')


def _systemd_word(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
