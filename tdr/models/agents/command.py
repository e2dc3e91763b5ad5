"""Any program: the prompt on standard input, the tree as its folder, its answer on standard output."""

import os
from pathlib import Path

from tdr.models.agents.base import Agent, Order, Report, crash
from tdr.models.faults import classify
from tdr.workspace.sandbox import Result


def start(order: Order, home: Path) -> tuple[list[str], dict[str, str]]:
    spec = order.spec
    return list(spec.command[1:]), {spec.api_key_env: spec.key or ""} if spec.api_key_env else {}


def finish(result: Result, home: Path) -> Report:
    words = result.output.strip() or result.errors.strip()
    if result.status == os.EX_TEMPFAIL:
        return Report(words, fault=classify(429, f"{result.output}\n{result.errors}"))
    return Report(words, fault=None if result.ok else crash(result))


AGENT = Agent(start=start, finish=finish)
