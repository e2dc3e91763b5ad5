"""An agent's fresh home folder, and what else of the machine it needs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tdr import redaction
from tdr.encoding import decode, encode
from tdr.models.agents.interface import Credentials
from tdr.models.agents.user_settings import shared_paths
from tdr.models.faults import ModelFailed
from tdr.models.spec import ModelSpec
from tdr.sandbox import allowlist
from tdr.text import one_line

KEY_COMMAND_SECONDS = 60
_VARIABLE_NAME = re.compile(r"""= *["'][A-Z][A-Z0-9]*(_[A-Z0-9]+)+["']""")  # as in env_key = "MY_KEY": no secret


def program(spec: ModelSpec) -> str | None:
    """The agent's executable, or None if it is not installed. A name that is not absolute is found in the tree."""
    name = spec.program or spec.model.removeprefix("agent/")
    if spec.command:
        name = spec.command[0]
    name = os.path.expanduser(name)
    if "/" in name and not os.path.isabs(name):
        return name
    found = shutil.which(name)
    if found:
        return os.path.abspath(found)
    return name if name == "python" else None


def agent_installation(program: str, arguments: list[str]) -> list[Path]:
    """What the program needs besides itself: its interpreter, its npm packages, and files named in its arguments."""
    paths = [Path(word) for word in arguments if os.path.isabs(word) and os.path.isfile(word)]
    if os.path.isabs(program):
        paths += [folder for folder in Path(program).resolve().parents if folder.name == "node_modules"][-1:]
        with open(program, "rb") as file:
            shebang = re.match(rb"#! ?(/\S+)", file.read(512))
        if shebang:
            paths += allowlist.installation(Path(os.fsdecode(shebang[1])))
    return paths


def populate(home: Path, spec: ModelSpec, credentials: Credentials) -> None:
    """Put what is lent into the home folder.

    Files are copied, because an agent that could write its real settings could plant a hook to run outside the sandbox.
    """
    printed = {name: _key_from(command) for name, command in credentials.key_commands.items()}
    for name, text in (credentials.files | printed).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch(0o600)
        (home / name).write_bytes(encode(text))
        if not name.endswith(".md"):
            redaction.learn_text(_VARIABLE_NAME.sub('= ""', text), f"the agent's {os.path.basename(name)}")
    if credentials.folder:
        (home / credentials.folder).mkdir(parents=True, exist_ok=True)
    for path in shared_paths(spec):
        if path.exists() and path.is_relative_to(Path.home()):
            _link(home / path.relative_to(Path.home()), path)


def _link(link: Path, target: Path) -> None:
    """A folder that holds copies gets links to its other contents, but for JSON files, which may be logins."""
    if not os.path.lexists(link):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    elif link.is_dir() and not link.is_symlink() and target.is_dir():
        for child in target.iterdir():
            if child.suffix != ".json":
                _link(link / child.name, child)


def _key_from(command: str) -> str:
    """The user's own command, which may need their keychain or vault, and so runs outside the sandbox."""
    failed = f"the command that prints its key, `{one_line(command)}`,"
    try:
        done = subprocess.run(
            command,
            shell=True,
            cwd=Path.home(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=KEY_COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ModelFailed("unavailable", f"{failed} did not end in {KEY_COMMAND_SECONDS} s") from None
    key = decode(done.stdout).strip()
    if done.returncode or not key:
        raise ModelFailed("unavailable", f"{failed} gave none (status {done.returncode}): {decode(done.stderr)}")
    redaction.learn(key, "the key lent to the agent")
    return key
