"""How long `tdr --help` and `import tdr` take, beside an empty typer program's help and an empty interpreter.

Each is a fresh process. They take turns, so that load falls on all alike; the first round only warms the caches.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

ROUNDS = 20
TDR = str(Path(sys.executable).with_name("tdr"))
EMPTY = "import typer\napp = typer.Typer({})\n@app.command()\ndef main(): pass\napp()"
PROGRAMS = {
    "an empty typer program's help": [sys.executable, "-c", EMPTY.format(""), "--help"],
    "the same without rich": [sys.executable, "-c", EMPTY.format("rich_markup_mode=None"), "--help"],
    "`tdr --help`": [TDR, "--help"],
    "`tdr verify --help`": [TDR, "verify", "--help"],
    "`python -c pass`": [sys.executable, "-c", "pass"],
    "`import tdr`": [sys.executable, "-c", "import tdr"],
}


def measure(argv: list[str]) -> tuple[float, float]:
    """Wall and CPU seconds."""
    used, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main() -> None:
    rounds = [[measure(argv) for argv in PROGRAMS.values()] for _ in range(ROUNDS + 1)][1:]
    medians = [[median(times) for times in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)]
    print("| Program | Wall ms | CPU ms | Wall ratio | CPU ratio |\n| --- | --- | --- | --- | --- |")
    for name, (wall, cpu) in zip(PROGRAMS, medians, strict=True):
        ratios = f"{wall / medians[0][0]:.2f} | {cpu / medians[0][1]:.2f}"
        print(f"| {name} | {wall * 1000:.0f} | {cpu * 1000:.0f} | {ratios} |")
    print(f"\nMedians of {ROUNDS} runs; ratios are to the first row. Target for each help of tdr: at most 1.3.")


if __name__ == "__main__":
    main()
