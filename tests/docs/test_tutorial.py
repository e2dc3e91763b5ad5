"""The tutorial's commands are run as it gives them, and must print what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.support.model_server import ModelServer, tool
from tests.support.repos import git, make_repo

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
GAP = "..."  # a line that stands for any lines

PRICES = "def total(prices):\n    return sum(prices)\n"
TEST = "from shop.prices import total\n\n\ndef test_total():\n    assert total([250, 100]) == 350\n"
SHOP = {".gitignore": "__pycache__/\n", "shop/__init__.py": "", "shop/prices.py": PRICES, "tests/test_prices.py": TEST}

DISCOUNT = "\n\ndef discounted(cents, percent):\n    return cents * (100 - percent) // 100\n"
DISCOUNT_TEST = """from shop.prices import discounted


def test_a_tenth_off():
    assert discounted(1000, 10) == 900


def test_rounds_down():
    assert discounted(999, 50) == 499
"""
SPEC = {
    "verdict": "approve",
    "instructions": "Add discounted(cents, percent) to shop/prices.py, in whole-number arithmetic.",
    "scenarios": [
        {"name": "a tenth off", "given": "discounted(1000, 10)", "expect": "900"},
        {"name": "rounds down", "given": "discounted(999, 50)", "expect": "499"},
    ],
}
READ_NOTE = tool("read", path="note.txt")  # what `tdr doctor` asks of a model
FREE = "def is_free(cents):\n    return cents == 0\n"
FREE_TEST = "from shop.free import is_free\n\n\ndef test_is_free():\n    assert is_free(0)\n    assert not is_free(1)\n"


def script(server):
    def write(step, task, files):
        calls = [tool("write", path=path, content=content) for path, content in files.items()]
        server.script(step, *calls, "Done.", task=task)

    server.script("plan", lambda request: "OK" if request.messages[1:] else READ_NOTE)
    server.script("spec", SPEC)
    server.script("audit", {"verdict": "pass", "feedback": "It does what the SPEC asks."})
    write("tests", "task-001", {"tests/test_discount.py": DISCOUNT_TEST})
    write("code", "task-001", {"shop/prices.py": PRICES + DISCOUNT})
    write("code", "task-002", {"shop/free.py": FREE, "tests/test_free.py": FREE_TEST})
    write("code", "task-003", {"README.md": "# Shop\n\n`is_free(cents)` says whether a price is zero.\n"})


def steps():
    """Each command of the page's `console` blocks, with the lines below it."""
    found = []
    for token in MarkdownIt().parse(PAGE.read_text()):
        if token.type == "fence" and token.info == "console":
            for line in token.content.splitlines():
                if line.startswith("$ "):
                    found.append((line.removeprefix("$ "), []))
                else:
                    found[-1][1].append(line)
    return found


def steady(line):
    """Without what differs from run to run: hashes, times, sums, versions and the folders above the repository."""
    line = re.sub(r"\S*/(shop|cache|\.cache)\b\S*", "PATH", line)
    line = re.sub(r"\b(?=[0-9a-f]*\d)[0-9a-f]{7,}\b|\d+[.:]\d[\d.:]*", "N", line)
    return " ".join(line.split())


def shows(shown, printed):
    """Whether the output is the page's, but for its gaps."""
    lines = [r"(?:.*\n)*?" if line == GAP else re.escape(steady(line)) + "\n" for line in shown if line.strip()]
    output = "".join(steady(line) + "\n" for line in printed.splitlines() if line.strip())
    return re.fullmatch("".join(lines), output) is not None


def test_a_page_that_shows_other_output_is_noticed():
    assert shows(["Took 1.5 s", GAP, "accepted"], "Took 22.0 s\nsuite passed\naccepted\n")
    assert not shows(["Took 1.5 s", GAP, "accepted"], "Took 22.0 s\nrejected\n")
    assert not shows(["accepted"], "accepted\nand more\n")


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(tmp_path):
    repo = make_repo(tmp_path / "shop", SHOP)
    git(repo, "config", "user.name", "You")
    git(repo, "config", "user.email", "you@localhost")
    with ModelServer() as server:
        script(server)
        env = os.environ | {"ANTHROPIC_API_KEY": "scripted-key", "ANTHROPIC_BASE_URL": server.url}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        for command, shown in steps():
            printed = subprocess.run(["bash", "-c", command], cwd=repo, env=env, **pipes).stdout
            assert shows(shown, printed), f"$ {command}\n{printed}"
    assert "def discounted" in (repo / "shop/prices.py").read_text()
    assert (repo / "shop/free.py").read_text() == FREE
