"""Any program: the prompt on standard input, the tree as its folder, its answer on standard output."""

import os
from pathlib import Path

from tdr.models.agents.interface import Agent, AgentReport, AgentRequest, Credentials
from tdr.models.agents.records import agents_file, crash
from tdr.models.classify import classify_error
from tdr.models.json_values import json_object
from tdr.models.reply import Usage
from tdr.models.spec import ModelSpec
from tdr.sandbox import ProcessResult

_USAGE = "usage.json"


def credentials(spec: ModelSpec) -> Credentials:
    if not spec.api_key_env:
        return Credentials()
    return Credentials(variables={spec.api_key_env: spec.key or ""})


def start(request: AgentRequest, home: Path) -> tuple[list[str], dict[str, str]]:
    variables = {"TDR_USAGE_FILE": str(home / _USAGE)}
    if request.allowance_usd:
        variables["TDR_BUDGET_USD"] = f"{request.allowance_usd:g}"
    return list(request.spec.command[1:]), variables


def used(home: Path) -> Usage:
    told = json_object(agents_file(home / _USAGE))
    return Usage(told.get("input_tokens", 0), told.get("output_tokens", 0), 0, told.get("cost_usd"))


def finish(result: ProcessResult, home: Path) -> AgentReport:
    words = result.output.strip() or result.errors.strip()
    if result.status == os.EX_TEMPFAIL:
        return AgentReport(words, fault=classify_error(429, f"{result.output}\n{result.errors}"))
    return AgentReport(words, fault=None if result.ok else crash(result))


AGENT = Agent(credentials=credentials, start=start, finish=finish, used=used)
