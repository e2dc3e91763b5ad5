"""`evals/embedded.json` on the embedded model, with mini-swe-agent on the same server as a fourth condition.

mini gets the task's text and the name of its visible test, and runs with its own text-based prompts, as the model makes
no tool calls. TDR only verifies and marks what it leaves. Arguments are passed on to `tdr eval`.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from scripts.benchmarks.tokens import install_mini
from tdr.evals.page import figures, findings
from tdr.home import cache_dir
from tdr.models import local
from tdr.models.wire import QUIET
from tests.support.rig import cli

SUITE = Path(__file__).parents[2] / "evals/embedded.json"
STEPS = 8
# The task comes on standard input. However mini ends after its first reply, what it left is its answer.
LAUNCHER = """
import json, os, subprocess, sys
file = os.path.join(sys.argv[1], os.environ["TDR_TASK_ID"] + ".json")
argv = [sys.executable, "-m", "minisweagent", *sys.argv[2:], "-t", sys.stdin.read(), "-o", file]
subprocess.run(argv, stdout=sys.stderr)
messages = json.load(open(file))["messages"]
print(*(message["content"] for message in messages[2:]), sep="\\n\\n")
sys.exit(not any("response" in message.get("extra", {}) for message in messages))
"""


def peer(trajectories: Path, seconds: float) -> dict:
    server = asyncio.run(local.serve())
    env = QUIET | {"OPENAI_API_BASE": server.url, "OPENAI_API_KEY": server.key}
    env |= {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
    os.environ.update(env)
    settings = ["mini_textbased.yaml", f"agent.step_limit={STEPS}", f"agent.wall_time_limit_seconds={seconds}"]
    settings += ["model.model_kwargs.temperature=0.1", "model.model_kwargs.max_tokens=500"]  # as the Executor has them
    command = [str(install_mini() / "python"), "-c", LAUNCHER, str(trajectories), "-m", "openai/embedded", "-y"]
    command += ["--exit-immediately", "--agent-class=default", "--model-class=litellm_textbased"]
    command += [word for setting in settings for word in ("-c", setting)]
    return {
        "name": "mini-swe-agent",
        "models": {"command": command, "env": list(env), "paths": [str(trajectories)]},
        "prompts": {"system": "", "code": "{{ task }} The tests in {{ tests | join(', ') }} must pass."},
        "flow": "simplified",
        "max_iterations": 1,
        "seconds": seconds + 120,  # mini looks at its clock only between steps
    }


def main() -> None:
    local.fetch()
    home, suite = cache_dir() / "benchmarks/embedded", json.loads(SUITE.read_bytes())
    (trajectories := home / "trajectories").mkdir(parents=True, exist_ok=True)
    for case in suite["cases"]:
        case["folder"], case["key"]["tests"] = (str(SUITE.parent / p) for p in (case["folder"], case["key"]["tests"]))
    suite["conditions"].append(peer(trajectories, suite["conditions"][0]["seconds"]))
    (home / "suite.json").write_text(json.dumps(suite))
    ran = cli("--home", home, "eval", home / "suite.json", "--workers", 1, "--json", *sys.argv[1:])
    if not ran.out:
        raise SystemExit(ran.err)
    report = ran.json
    for row in report["conditions"]:
        if row["name"] == "mini-swe-agent":  # a command reports no tokens, but its trajectories do
            files = [trajectories / f"{r['case']}.json" for r in report["results"] if r["condition"] == row["name"]]
            extras = [m.get("extra", {}) for f in files if f.exists() for m in json.loads(f.read_bytes())["messages"]]
            used = [extra["response"]["usage"] for extra in extras if "response" in extra]
            row["input_tokens"] = sum(one["prompt_tokens"] for one in used)
            row["cached_tokens"] = sum((one["prompt_tokens_details"] or {}).get("cached_tokens", 0) for one in used)
            row["output_tokens"] = sum(one["completion_tokens"] for one in used)
    columns = {row["name"]: figures(row) for row in report["conditions"]}
    print(f"| | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name in figures(report["conditions"][0]):
        if not name.startswith(("Cost", "Flow", "Models")):
            print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")
    print("", *findings(report), *report["warnings"], f"Transcripts: {report['page']}", sep="\n")


if __name__ == "__main__":
    main()
