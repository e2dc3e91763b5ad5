"""Tokens that the Executor sends beside mini-swe-agent, for one scripted sequence of actions.

Both talk to the scripted server, which has each make the same seven moves with its own tools and the same words.
Every request's messages and tool definitions are counted as compact JSON, with the cl100k tokenizer that litellm ships.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.benchmarks.peers import MINI, install_mini
from tdr.models.litellm_setup import QUIET, library
from tests.support.model_server import ModelServer, Say
from tests.support.repos import make_repo
from tests.support.rig import Rig

TASK = "With 11 items and 5 to a page, the last item is never shown. Fix it, and add a test."
START = Path(__file__).parents[2] / "evals/cases/last-page/start"
TEST = "from paging import pages\n\n\ndef test_last():\n    assert pages([1, 2, 3], 2) == [[1, 2], [3]]\n"
PYTEST = "python -m pytest -q"
# Each move as one of our tools, and as mini's one tool, bash.
MOVES = [
    ("search", {"pattern": "page_count"}, "git grep -n page_count"),
    ("read", {"path": "paging.py"}, "cat paging.py"),
    ("read", {"path": "tests/test_paging.py"}, "cat tests/test_paging.py"),
    ("write", {"path": "tests/test_last.py", "content": TEST}, f"cat <<'EOF' > tests/test_last.py\n{TEST}EOF"),
    ("run", {"command": PYTEST}, PYTEST),
    (
        "edit",
        {"path": "paging.py", "old": "total // size", "new": "-(-total // size)"},
        "sed -i 's|total // size|-(-total // size)|' paging.py",
    ),
    ("run", {"command": PYTEST}, PYTEST),
]
WORDS = "I will take the next step."


def ours(repo: Path, server: ModelServer) -> None:
    server.script("code", [Say(WORDS, [(name, arguments)]) for name, arguments, _ in MOVES], "Done.")
    rig = Rig(repo, server)
    rig.models(server.models(style="tools"))
    rig.task(title=None, description=TASK, kind="fix")
    if (ran := rig.cli("run", "task-001")).status:
        raise SystemExit(ran.text)


def mini(repo: Path, server: ModelServer) -> None:
    commands = [*(command for *_, command in MOVES), "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]
    server.script("*", [Say(WORDS, [("bash", {"command": command})]) for command in commands])
    env = QUIET | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(repo.parent),
        "OPENAI_API_BASE": f"{server.url}/v1",
        "OPENAI_API_KEY": "none",
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
    }
    argv = [install_mini() / "mini", "-m", "openai/scripted", "-t", TASK, "-y", "--exit-immediately"]
    subprocess.run(argv, cwd=repo, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def count(*parts: object) -> int:
    return len(library().encode(model="gpt-4", text=json.dumps(parts, separators=(",", ":"))))


def main() -> None:
    files = {file.relative_to(START).as_posix(): file.read_text() for file in START.rglob("*.py")}
    print("| Agent | Requests | Tool definitions | First request | Last request | All requests | Ratio |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    theirs = 0
    for name, agent in ((MINI.replace("==", " "), mini), ("TDR's Executor", ours)):
        with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
            agent(make_repo(Path(folder, "repo"), files), server)
        if len(server.requests) != len(MOVES) + 1 or "2 passed" not in server.requests[-1].last:
            raise SystemExit(f"{name} did not follow the script: {server.requests[-1].last}")
        sizes = [count(request.messages, request.body["tools"]) for request in server.requests]
        theirs = theirs or sum(sizes)
        figures = (len(sizes), count(server.requests[0].body["tools"]), sizes[0], sizes[-1], sum(sizes))
        print(f"| {name} | {' | '.join(f'{figure:,}' for figure in figures)} | {sum(sizes) / theirs:.2f} |")


if __name__ == "__main__":
    main()
