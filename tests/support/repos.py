"""Real git repositories for tests."""

import asyncio
import subprocess

from tdr.workspace.mirror import Mirror

CALC = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}


def git(folder, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always"]
    return subprocess.run(
        ["git", *identity, *args], cwd=folder, check=True, capture_output=True, text=True
    ).stdout.strip()


def write(folder, files):
    """Write text or bytes; None deletes."""
    for path, content in files.items():
        target = folder / path
        if content is None:
            target.unlink()
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(folder, files, message="Change"):
    write(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def make_repo(folder, files=CALC):
    """A repository on `main` with one commit."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
    commit(folder, files, "Start")
    return folder


def mirror_of(repo):
    """A mirror beside the repository, and the repository's HEAD, which it holds."""
    head = git(repo, "rev-parse", "HEAD")
    mirror = asyncio.run(Mirror.open(repo.with_name(f"{repo.name}-mirror.git")))
    asyncio.run(mirror.fetch(repo, head))
    return mirror, head
