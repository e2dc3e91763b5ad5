"""Running a tool that asks a service about known vulnerabilities."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tdr.findings import Unavailable
from tdr.languages.environments.environment import Environment
from tdr.text import one_line
from tdr.workspace.tree import Tree

AUDIT_FOLDER = ".tdr-audit"  # in the tree, for the tool's input
_SECONDS = 120


async def ask_service(environment: Environment, tree: Tree, command: str, key: str, env: Mapping[str, str] = {}) -> Any:
    """The value under `key` in the JSON that the command prints. Raises Unavailable if there is none."""
    network = environment.audit_network
    result = await environment.run(
        ["sh", "-c", command], tree, network=network, env=env, split=True, services=False, seconds=_SECONDS
    )
    with suppress(ValueError, KeyError):
        return json.loads(result.output)[key]
    said = result.ended or result.errors.strip()[-300:] or result.output
    raise Unavailable(f"the vulnerability service could not be asked: {one_line(said, 300)}")
