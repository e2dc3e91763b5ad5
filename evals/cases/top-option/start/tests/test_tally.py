import subprocess
import sys


def tally(text, *args):
    return subprocess.run([sys.executable, "tally.py", *args], input=text, capture_output=True, text=True)


def test_counts():
    assert tally("b a b").stdout == "a 1\nb 2\n"
