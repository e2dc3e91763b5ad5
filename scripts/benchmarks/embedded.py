"""`evals/embedded.json` on the embedded model, with mini-swe-agent on the same server as a fourth condition.

mini gets the task's text and the name of its visible test, and runs with its own text-based prompts, as the model makes
no tool calls. TDR only verifies and marks what it leaves. It stops after 20 minutes, and `--resume` goes on from
there. Other arguments name the cases to run.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import msgspec

from scripts.benchmarks.peers import install_mini
from tdr.evals.page import figures, findings
from tdr.home import Home, cache_dir
from tdr.models import local
from tdr.models.litellm_setup import QUIET
from tdr.service.evals import EvalOptions, TrialResult, evaluate_suite
from tdr.service.working_home import WorkingHome

SUITE = Path(__file__).parents[2] / "evals/embedded.json"
STEPS = 8
MINUTES = 20
# The task comes on standard input. However mini ends after its first reply, what it left is its answer.
LAUNCHER = """
import contextlib, json, os, subprocess, sys
file = os.path.join(sys.argv[1], os.environ["TDR_TASK_ID"] + ".json")
argv = [sys.executable, "-m", "minisweagent", *sys.argv[3:], "-t", sys.stdin.read(), "-o", file]
with contextlib.suppress(subprocess.TimeoutExpired):
    subprocess.run(argv, stdout=sys.stderr, timeout=float(sys.argv[2]))
messages = json.load(open(file))["messages"]
print(*(message["content"] for message in messages[2:]), sep="\\n\\n")
sys.exit(not any("response" in message.get("extra", {}) for message in messages))
"""


def peer(trajectories: Path, seconds: float) -> dict:
    server = asyncio.run(local.serve_model())
    env = QUIET | {"OPENAI_API_BASE": server.url, "OPENAI_API_KEY": server.key}
    env |= {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
    os.environ.update(env)
    settings = ["mini_textbased.yaml", f"agent.step_limit={STEPS}"]
    settings += ["model.model_kwargs.temperature=0.1", "model.model_kwargs.max_tokens=500"]  # as the Executor has them
    command = [str(install_mini() / "python"), "-c", LAUNCHER, str(trajectories), str(seconds), "-m", "openai/embedded"]
    command += ["-y", "--exit-immediately", "--agent-class=default", "--model-class=litellm_textbased"]
    command += [word for setting in settings for word in ("-c", setting)]
    return {
        "name": "mini-swe-agent",
        "models": {"command": command, "env": list(env), "paths": [str(trajectories)]},
        "prompts": {"system": "", "code": "{{ task }} The tests in {{ tests | join(', ') }} must pass."},
        "flow": "simplified",
        "max_iterations": 1,
        "seconds": seconds + 30,  # to verify what it left
    }


def progress(done: int, total: int, result: TrialResult | None) -> None:
    if result:
        words = (
            f"{key}={getattr(result, key)}" for key in ("case", "condition", "right", "passed", "seconds", "error")
        )
        print(f"[{done}/{total}]", *words, file=sys.stderr)


def main() -> None:
    local.fetch_model()
    home, suite = cache_dir() / "benchmarks/embedded", json.loads(SUITE.read_bytes())
    (trajectories := home / "trajectories").mkdir(parents=True, exist_ok=True)
    for case in suite["cases"]:
        case["folder"], case["key"]["tests"] = (str(SUITE.parent / p) for p in (case["folder"], case["key"]["tests"]))
    suite["conditions"].append(peer(trajectories, suite["conditions"][0]["seconds"]))
    (home / "suite.json").write_text(json.dumps(suite))
    cases = [word for word in sys.argv[1:] if word != "--resume"]
    options = EvalOptions(cases=cases, workers=1, resume="last" if "--resume" in sys.argv else None)
    work = evaluate_suite(WorkingHome(Home(home)), home / "suite.json", options, progress)
    try:
        report = asyncio.run(asyncio.wait_for(work, MINUTES * 60)).report
    except TimeoutError:
        raise SystemExit("Out of time. Go on with: python -m scripts.benchmarks.embedded --resume") from None
    columns = {}
    for row in report.conditions:
        if row.name == "mini-swe-agent":  # a command reports no tokens, but its trajectories do
            files = [trajectories / f"{r.case}.json" for r in report.results if r.condition == row.name]
            extras = [m.get("extra", {}) for f in files if f.exists() for m in json.loads(f.read_bytes())["messages"]]
            used = [extra["response"]["usage"] for extra in extras if "response" in extra]
            row = msgspec.structs.replace(
                row,
                input_tokens=sum(one["prompt_tokens"] for one in used),
                cached_tokens=sum((one["prompt_tokens_details"] or {}).get("cached_tokens", 0) for one in used),
                output_tokens=sum(one["completion_tokens"] for one in used),
            )
        columns[row.name] = figures(row)
    print(f"| | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name in figures(report.conditions[0]):
        if not name.startswith(("Cost", "Flow", "Models")):
            print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")
    print("", *findings(report), *report.warnings, f"Transcripts: {report.page}", sep="\n")


if __name__ == "__main__":
    main()
