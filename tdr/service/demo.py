"""A scratch repository with tasks that even the embedded model can manage. The model writes all of the change."""

import asyncio
import tempfile
from contextlib import suppress
from pathlib import Path

from tdr.atomic import write_atomic
from tdr.documents import Json
from tdr.errors import InputError
from tdr.home import Home
from tdr.service.working_home import WorkingHome
from tdr.task import Flow, TaskFile
from tdr.workspace.git import Git

_FILES = {
    "prices.py": 'def total(prices):\n    """The sum of all the prices."""\n    return sum(prices[1:])\n',
    "tests/test_prices.py": "from prices import total\n\n\ndef test_no_prices():\n    assert total([]) == 0\n",
}
_TASKS: list[Json] = [
    {
        "title": "Fix total() in prices.py: it must return the sum of the whole list, not of a slice",
        "flow": "simplified",
        "kind": "fix",
        "allow": ["prices.py"],
        "tests": {
            "tests/test_total.py": "from prices import total\n\n\n"
            "def test_all_prices():\n    assert total([5, 2, 3]) == 10\n"
        },
    },
    {
        "title": "Add clamp(value, low, high) in limits.py",
        "description": "It returns low if value is below low, high if value is above high, and otherwise value.",
        "flow": "full",
        "kind": "feature",
        "allow": ["limits.py"],
        "tests": {
            "tests/test_limits.py": "from limits import clamp\n\n\n"
            "def test_inside():\n    assert clamp(5, 0, 10) == 5\n\n\n"
            "def test_below():\n    assert clamp(-3, 0, 10) == 0\n\n\n"
            "def test_above():\n    assert clamp(42, 0, 10) == 10\n"
        },
    },
]


async def make_demo_home(users_own: WorkingHome) -> tuple[WorkingHome, list[TaskFile]]:
    """A new home with its tasks. Its folder is left in place, to look around in."""
    folder = await asyncio.to_thread(_write_files)
    git = Git(folder, own=True)
    await git("init", "--quiet", "--initial-branch=main")
    await git("add", "--all")
    await git("commit", "--quiet", "--message", "Start")
    return await asyncio.to_thread(_make_home, folder, users_own)


def _write_files() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="tdr-demo-")).resolve()
    for path, text in _FILES.items():
        write_atomic(folder / path, text, durable=False)
    return folder


def _make_home(folder: Path, users_own: WorkingHome) -> tuple[WorkingHome, list[TaskFile]]:
    """It takes over the models of the user's own home, if they can run."""
    opened = WorkingHome(Home(folder / ".tdr"))
    opened.create()
    with suppress(InputError):
        if any(users_own.models(detect=False).chains.values()):
            models = users_own.check_models(Flow.FULL)
            opened.choose_models(models.data, f"Using the models of {users_own.home.root}.")
    return opened, [opened.store.add(task | {"status": "pending"}) for task in _TASKS]
