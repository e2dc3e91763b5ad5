"""`tdr verify`, as a person runs it."""

import json
import os
import pty
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repos import CALC, commit, git, write

FEATURE = {
    "calc.py": CALC["calc.py"] + "\n\ndef half(a):\n    return a / 2\n",
    "tests/test_half.py": "from calc import half\n\n\ndef test_half():\n    assert half(9) == 4.5\n",
}


def tdr(folder, *words):
    command = [sys.executable, "-c", "from tdr.cli import main; main()", *map(str, words)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_bug_in_a_layer_does_not_look_like_a_verdict(repo):
    write(repo, FEATURE)
    program = """
from tdr.cli import main
from tdr.verify.layer import Layer, Stage
from tdr.verify.registry import LAYERS
async def check():
    raise KeyError("planted")
LAYERS["buggy"] = Layer(tier=1, stage=Stage.READING, check=check)
main()
"""
    done = subprocess.run([sys.executable, "-c", program, "verify"], cwd=repo, capture_output=True, text=True)
    assert (done.returncode, "Verdict" in done.stdout, "Traceback" in done.stderr) == (3, False, False)
    report = Path(done.stderr.split()[-1])
    assert "KeyError: 'planted'" in report.read_text()
    report.unlink()


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_working_tree_is_judged_from_a_subfolder_and_the_figures_reproduce(repo, tmp_path):
    write(repo, FEATURE | {"__pycache__/calc.pyc": b"litter"})
    before = files_of(repo)
    done = tdr(repo / "tests", "verify", "--kind", "Feature", "--allow", "*.py", "--out", tmp_path / "out")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "Verdict: accepted"), done.stdout + done.stderr
    assert files_of(repo) == before
    first = json.loads((tmp_path / "out/evidence.json").read_text())
    assert first["reproduce"] in (tmp_path / "out/EVIDENCE.md").read_text()

    git(repo, "clean", "-fdq")
    again = json.loads(tdr(repo, *shlex.split(first["reproduce"])[1:], "--json").stdout)
    for layer in first["layers"] + again["layers"]:
        del layer["seconds"]
    assert again == first


def test_settings_come_from_the_merge_base_and_never_from_the_candidate(repo):
    fork = commit(repo, {"tdr.json": '{"layers": {"gate": "exit 1"}}'})
    branch = commit(repo, {"tdr.json": "{}", ".tdr/config/tdr.json": '{"layers": {"gate": "true"}}'})
    other = git(repo, "commit-tree", f"{fork}^{{tree}}", "-p", fork, "-m", "Meanwhile")
    done = tdr(repo, "verify", "--base", other, "--candidate", branch, "--tier", "1", "--json")
    evidence = json.loads(done.stdout)
    assert (done.returncode, evidence["base"]) == (1, fork)
    assert "gate" in [reason["layer"] for reason in evidence["reasons"]]


def test_a_protected_edit_exits_3_and_says_how_to_approve_it(repo):
    write(repo, {"Makefile": "test:\n"})
    done = tdr(repo, "verify", "--tier", "1")
    assert done.returncode == 3
    assert done.stdout.endswith("--unprotect Makefile\n")


def test_a_repository_with_no_commit_is_compared_with_nothing(tmp_path):
    git(tmp_path, "init", "--quiet")
    write(tmp_path, CALC)
    assert tdr(tmp_path, "verify", "--tier", "1", "--kind", "feature").returncode == 0


@pytest.mark.parametrize(
    "words",
    [
        ("--base", "nowhere"),
        ("--candidate", "--all"),
        ("--kind", "bug"),
        ("--python", "no/python"),
        ("--holdout", "x"),
        ("--frozen", "a.py"),
    ],
)
def test_bad_input_gets_one_message_that_names_the_option(repo, words):
    done = tdr(repo, "verify", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"{words[0]}: ") and done.stderr.count("\n") == 1


def test_outside_a_repository_it_says_so(tmp_path):
    done = tdr(tmp_path, "verify")
    assert done.returncode == 2
    assert "git init" in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
@pytest.mark.parametrize(("approved", "status"), [("", 3), ("1", 0)])
def test_the_documented_ci_step_takes_a_maintainers_approval(repo, tmp_path, approved, status):
    page = (Path(__file__).parents[2] / "docs/how-to/verify-pull-requests.md").read_text()
    script = page.partition("name: Verify\n        run: |\n")[2].partition("```")[0]
    test = CALC["tests/test_calc.py"].replace("add(2, 3) == 5", "add(2, 3) != 0")
    env = os.environ | {"BASE": git(repo, "rev-parse", "HEAD"), "HEAD": commit(repo, {"tests/test_calc.py": test})}
    env |= {"APPROVED": approved, "RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    assert subprocess.run(["bash", "-ec", script], cwd=repo, env=env).returncode == status
    assert "add(2, 3) != 0" in (tmp_path / "summary").read_text()


def test_a_terminal_sees_which_layer_runs(repo):
    write(repo, FEATURE | {"tests/test_slow.py": "import time\n\n\ndef test_slow():\n    assert not time.sleep(0.6)\n"})
    ours, theirs = pty.openpty()
    argv, screen = [sys.executable, "-m", "tdr", "verify", "--tier", "1"], b""
    with subprocess.Popen(argv, cwd=repo, stdout=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        while b"EVIDENCE" not in screen:
            screen += os.read(ours, 65536)
    os.close(ours)
    assert (process.returncode, b"checking suite" in screen.partition(b"Verdict")[0]) == (0, True)


def test_a_base_that_passes_the_time_limit_is_told_with_that_limits_cure(repo):
    stuck = "import time\n\n\ndef test_stuck():\n    time.sleep(60)\n"
    commit(repo, {"tests/test_stuck.py": stuck, "tdr.json": '{"limits": {"command_seconds": 1}}'})
    write(repo, FEATURE)
    done = tdr(repo, "verify", "--json")
    assert (done.returncode, 'Raise that under "limits"' in json.loads(done.stdout)["reasons"][0]["message"]) == (
        3,
        True,
    )


def test_a_later_process_takes_the_bases_run_from_the_cache(repo):
    """A key that holds an object's address, or the order of a set, would differ between the two."""
    commit(repo, {"README.md": str(repo)})
    write(repo, FEATURE)
    assert tdr(repo, "verify", "--tier", "1").returncode == 0
    program = "from tdr.verify.commit_runs import CommitRuns as R; del R.afresh; from tdr.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "verify", "--tier", "1"], cwd=repo, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
