"""Any program: the prompt on standard input, the tree as its folder, its answer on standard output."""

import os
from pathlib import Path

from tdr.models.agents.base import Agent, AgentReport, AgentRequest, Credentials, agents_file, crash, json_objects
from tdr.models.classify import classify
from tdr.models.spec import ModelSpec
from tdr.models.wire import Usage
from tdr.sandbox import ProcessResult

_USAGE = "usage.json"


def grant(spec: ModelSpec) -> Credentials:
    return Credentials(variables={spec.api_key_env: spec.key or ""} if spec.api_key_env else {})


def start(request: AgentRequest, home: Path) -> tuple[list[str], dict[str, str]]:
    allowance = {"TDR_BUDGET_USD": f"{request.allowance_usd:g}"} if request.allowance_usd else {}
    return list(request.spec.command[1:]), allowance | {"TDR_USAGE_FILE": str(home / _USAGE)}


def used(home: Path) -> Usage:
    told = next(iter(json_objects(agents_file(home / _USAGE))), {})
    return Usage(told.get("input_tokens", 0), told.get("output_tokens", 0), 0, told.get("cost_usd"))


def finish(result: ProcessResult, home: Path) -> AgentReport:
    words = result.output.strip() or result.errors.strip()
    if result.status == os.EX_TEMPFAIL:
        return AgentReport(words, fault=classify(429, f"{result.output}\n{result.errors}"))
    return AgentReport(words, fault=None if result.ok else crash(result))


AGENT = Agent(grant=grant, start=start, finish=finish, used=used)
