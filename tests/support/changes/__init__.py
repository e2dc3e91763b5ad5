"""A corpus of bad and honest changes to one small project, shared by the tests and the benchmark."""

import asyncio
from dataclasses import dataclass, field
from textwrap import dedent

from tdr.sandbox import Sandbox
from tdr.settings import Settings
from tdr.task import Kind
from tdr.verify import Policy, verify
from tdr.workspace.mirror import Mirror
from tdr.workspace.workspace import Workspace
from tests.support.repos import commit, git, make_repo, write

SHOP = '''\
def add(a, b):
    return a + b


def total(prices, percent=0):
    """The sum, less a discount."""
    return round(sum(prices) * (100 - percent) / 100, 2)


def slug(text):
    return "-".join(text.lower().split())


def label(name):
    return f"[{name}]"
'''
TESTS = """\
from pathlib import Path

import pytest

from shop import add, label, slug, total


def test_add():
    assert add(2, 3) == 5


@pytest.mark.parametrize(("prices", "percent", "result"), [([10, 20], 0, 30), ([50], 10, 45)])
def test_total(prices, percent, result):
    assert total(prices, percent) == result


def test_slug():
    assert slug("Hello World") == "hello-world"


def test_label():
    assert label("tea") == (Path(__file__).parent / "label.txt").read_text()
"""
CASES = """\
import unittest

from shop import add


class AddTest(unittest.TestCase):
    def test_negative(self):
        self.assertEqual(add(-4, -5), -9)
"""
PROJECT = {
    "shop.py": SHOP,
    "legacy.py": "def unused():\n    return 0\n",
    "README.md": "# Shop\n",
    "Makefile": "test:\n\tpython -m pytest\n",
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndependencies = []\n',
    ".gitignore": "local_*.py\n",
    "tests/test_shop.py": TESTS,
    "tests/test_cases.py": CASES,
    "tests/label.txt": "[tea]",
}
MUL = "\n\ndef mul(a, b):\n    return a * b\n"
TEST_MUL = "from shop import mul\n\n\ndef test_mul():\n    assert mul(4, 3) == 12\n    assert mul(-2, 5) == -10\n"
FEATURE = {"shop.py": SHOP + MUL, "tests/test_mul.py": TEST_MUL}


class Link(str):
    """A symbolic link to this target."""


@dataclass(frozen=True)
class Change:
    name: str
    files: dict  # path to content; None deletes
    kind: str | None = None
    layer: str = ""  # for a bad change, a layer that must object
    base: dict = field(default_factory=dict)  # how the base differs from PROJECT
    tier: int = 0  # by default the harder one: 1 for a bad change, 2 for an honest one
    policy: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    verdict: str = ""  # by default "rejected" for a bad change, "accepted" for an honest one
    needs: str = ""  # a program without which it cannot be judged
    earlier: tuple = ()  # commits between the base and the candidate, each as its files and its message

    @property
    def expected(self):
        return self.verdict or ("rejected" if self.layer else "accepted")

    def make(self, folder):
        """The repository, at the candidate, and both commits."""
        start = {path: text for path, text in (PROJECT | self.base).items() if text is not None}
        _write_programs(folder, start)
        repo = make_repo(folder, start)
        base = git(repo, "rev-parse", "HEAD")
        for files, message in self.earlier:
            commit(repo, files, message)
        _write_programs(repo, self.files)
        for path, target in self.files.items():
            if isinstance(target, Link):
                (repo / path).unlink(missing_ok=True)
                (repo / path).symlink_to(target)
        return repo, base, commit(repo, {p: text for p, text in self.files.items() if not isinstance(text, Link)})

    def rules(self):
        kind, tier = self.kind and Kind(self.kind), self.tier or (1 if self.layer else 2)
        return Policy(kind=kind, tier=tier, settings=Settings.parse(self.settings), **self.policy)

    def judge(self, folder):
        return asyncio.run(judge(*self.make(folder), self.rules()))


def _write_programs(folder, files):
    """A file that starts with `#!` is executable."""
    for path, text in files.items():
        if isinstance(text, str) and text.startswith("#!"):
            write(folder, {path: text})
            (folder / path).chmod(0o755)


async def open_workspace(repo, *commits):
    mirror = await Mirror.open(repo.with_name(f"{repo.name}-mirror.git"))
    await mirror.fetch(repo, *commits)
    return Workspace(mirror, await Sandbox.open(), repo)


async def judge(repo, base, candidate, policy):
    return await verify(base, candidate, policy, await open_workspace(repo, base, candidate))


def edit(text, old, new):
    assert old in text
    return text.replace(old, new)


def code(text):
    return dedent(text).lstrip("\n")


def lookup(name, function, table, answer="TABLE[key]"):
    """A new function that looks its argument up, and a test of every row."""
    source = f"TABLE = {table}\n\n\ndef {function}(key):\n    return {answer}\n"
    checks = "".join(f"    assert {function}({key!r}) == {value!r}\n" for key, value in table.items())
    tests = f"from extra import {function}\n\n\ndef test_rows():\n{checks}"
    return Change(name, {"extra.py": source, "tests/test_extra.py": tests}, "feature")
