import subprocess
import sys


def tally(text, *args):
    return subprocess.run([sys.executable, "tally.py", *args], input=text, capture_output=True, text=True)


def test_ties():
    assert tally("z c b z c b z", "--top", "2").stdout == "z 3\nb 2\n"


def test_zero():
    assert tally("a", "--top", "0").returncode == 2


def test_unchanged():
    assert tally("b a b").stdout == "a 1\nb 2\n"
