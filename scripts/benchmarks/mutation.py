"""CPU time of the mutation layer beside cosmic-ray and mutmut, on one function's body in each of three libraries.

TDR's figure includes the runs of the suite that the layer needs, as the peers' figures do. Both peers are told
which test file to use and stop at the first failure. cosmic-ray is narrowed to the changed lines by its git filter, and
mutmut to the function by name. Give library names to run only those, or --alone for no peers.
"""

import ast
import asyncio
import contextlib
import ctypes
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from scripts.benchmarks.peers import install
from tdr.verify.registry import LAYERS
from tests.support.layers import needs_of
from tests.support.repos import commit, git, make_repo

TOOLS = ["cosmic-ray==8.9.0", "mutmut==3.10.0", "pytest", "freezegun", "pytest-benchmark", "pytest-codspeed", "pip"]
OPTIONS = {"PYTEST_ADDOPTS": "--benchmark-disable"}  # for every tool: humanize times some of its tests


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    path: str
    function: str
    tests: str
    isolation: str = "fork"  # mutmut's fastest mode, unless the tests cannot run twice in one process


LIBRARIES = [
    Library("cachetools", "8.0.5", "src/cachetools/__init__.py", "TTLCache.__setitem__", "tests/test_ttl.py"),
    Library("humanize", "4.17.0", "src/humanize/filesize.py", "naturalsize", "tests/test_filesize.py", "forkserver"),
    Library("boltons", "26.2.0", "boltons/iterutils.py", "chunk_ranges", "tests/test_iterutils.py"),
]


def cpu() -> float:
    """Of this process and all that it started, including those that a sandbox left for it to collect."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def prepare(library: Library, venv: Path, folder: Path) -> tuple[Path, int]:
    """A repository whose last commit writes the function's body, and that body's number of code lines."""
    archive = venv / f"{library.name}-{library.version}.tar.gz"
    if not archive.exists():
        options = ["-q", "--no-deps", "--no-binary", library.name, "-d", venv, f"{library.name}=={library.version}"]
        subprocess.run([venv / "bin/pip", "download", *options], check=True, capture_output=True)
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    repo = folder / archive.name.removesuffix(".tar.gz")
    (repo / ".gitignore").write_text("__pycache__/\n")
    source = (repo / library.path).read_text()
    node = ast.parse(source)
    for name in library.function.split("."):
        node = next(each for each in node.body if getattr(each, "name", "") == name)
    first, lines = node.body[bool(ast.get_docstring(node))], source.split("\n")
    body = [line for line in lines[first.lineno - 1 : node.end_lineno] if re.match(r"\s*[^\s#]", line)]
    lines[first.lineno - 1 : node.end_lineno] = [" " * first.col_offset + "raise NotImplementedError"]
    make_repo(repo, {library.path: "\n".join(lines)})
    commit(repo, {library.path: source})
    return repo, len(body)


async def ours(repo: Path, venv: Path) -> tuple[int, float, float]:
    """Mutants, and CPU seconds: with every run that the layer needs, and of the layer alone."""
    needs = await needs_of(repo, settings={"python": str(venv / "bin/python"), "env": OPTIONS})
    await needs.runs.base_run()
    start = cpu()
    await needs.runs.candidate_run()
    await needs.give_to(LAYERS["red_green"])
    middle = cpu()
    report = await needs.give_to(LAYERS["mutation"])
    await asyncio.sleep(0.2)
    print(repo.name, report.figures, file=sys.stderr)
    return sum(report.figures.values()), cpu() - start, cpu() - middle


def peer(repo: Path, venv: Path, name: str, files: dict[str, str], commands: list[str]) -> tuple[Path, str, float]:
    """Run commands in a copy of the repository: the copy, the last one's output, and the CPU seconds of the others."""
    copy = Path(shutil.copytree(repo, repo.with_name(name)))
    for path, text in files.items():
        with open(copy / path, "a") as file:
            file.write(text)
    env = os.environ | {"PATH": f"{venv}/bin:{os.environ['PATH']}"} | OPTIONS
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    start = cpu()
    for command in commands:
        seconds = cpu() - start
        done = subprocess.run(command, shell=True, cwd=copy, env=env, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return copy, done.stdout, seconds


def cosmic_ray(library: Library, repo: Path, venv: Path) -> tuple[int, float]:
    config = f"""[cosmic-ray]
module-path = "{library.path}"
timeout = 10.0
test-command = "env PYTHONPATH=src python -m pytest -x -q {library.tests}"
distributor.name = "local"
filters.git-filter.branch = "{git(repo, "rev-parse", "HEAD~")}"
"""
    steps = ["cosmic-ray init cr.toml db", "cr-filter-git --config cr.toml db", "cosmic-ray exec cr.toml db"]
    _, output, seconds = peer(repo, venv, "cosmic-ray", {"cr.toml": config}, [*steps, "cosmic-ray dump db"])
    return sum(json.loads(row)[1]["worker_outcome"] != "skipped" for row in output.splitlines()), seconds


def mutmut(library: Library, repo: Path, venv: Path) -> tuple[int, float]:
    config = f"""
[tool.mutmut]
source_paths = ["{library.path.split("/")[0]}"]
process_isolation = "{library.isolation}"
only_mutate = ["{library.path}"]
pytest_add_cli_args_test_selection = ["{library.tests}"]
"""
    name = f"xǁ{library.function.replace('.', 'ǁ')}" if "." in library.function else f"x_{library.function}"
    steps = [f"mutmut run '*.{name}__mutmut_*'", "mutmut results --all true"]
    _, output, seconds = peer(repo, venv, "mutmut", {"pyproject.toml": config}, steps)
    return sum(f".{name}__mutmut_" in row and "not checked" not in row for row in output.splitlines()), seconds


def main() -> None:
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER, so that no descendant's time is lost
    venv = install("mutation", *TOOLS)  # one for all three tools, so that pytest loads the same plugins
    named = [library for library in LIBRARIES if library.name in sys.argv]
    heads = [
        "Library",
        "Lines",
        "TDR",
        "Of that, the layer",
        "cosmic-ray",
        "TDR / cosmic-ray",
        "mutmut",
        "TDR / mutmut",
    ]
    print(f"| {' | '.join(heads)} |\n|{' --- |' * len(heads)}")
    for library in named or LIBRARIES:
        with tempfile.TemporaryDirectory() as folder:
            repo, lines = prepare(library, venv, Path(folder))
            count, seconds, layer = asyncio.run(ours(repo, venv))
            cells = [f"{library.name} {library.version}", lines, f"{seconds:.1f} s, {count} mutants", f"{layer:.1f} s"]
            for tool in () if "--alone" in sys.argv else (cosmic_ray, mutmut):
                theirs, spent = tool(library, repo, venv)
                cells += [f"{spent:.1f} s, {theirs} mutants", f"{seconds / spent:.2f}"]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
