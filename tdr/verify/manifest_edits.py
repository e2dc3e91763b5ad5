"""Which edits to a manifest or a configuration file need no approval."""

import ast
import configparser
import json
import tomllib

from tdr.languages.diff import FileDiff
from tdr.languages.shared.tool_declarations import declares_only_tools as declares_only_tools
from tdr.verify.policy import Policy

_PACKAGING = {"uv", "poetry", "pdm", "hatch", "flit", "setuptools", "setuptools_scm"}


def says_the_same(file: FileDiff) -> bool:
    """Whether both versions hold the same data, in a format that is known."""
    old = _data(file.path, file.old)
    return bool(old) and old == _data(file.path, file.new)


def is_free(file: FileDiff, policy: Policy) -> bool:
    """Whether a manifest only declares test tools, or changes only as approved dependencies allow."""
    if declares_only_tools(file):
        return True
    if not policy.dependencies or file.new is None:
        return False
    if file.path.endswith((".toml", ".json", ".cfg")) and _data(file.path, file.new) is None:
        return False
    return _runner_part(file, file.old) == _runner_part(file, file.new)


def _data(path: str, content: bytes | None) -> dict[str, object] | None:
    """What a configuration file says, if its format is known."""
    try:
        text = (content or b"").decode("utf-8-sig")
        if path.endswith((".ini", ".cfg")):
            parser = configparser.RawConfigParser()
            parser.read_string(text)
            return {name: dict(parser[name]) for name in parser}
        data = tomllib.loads(text) if path.endswith(".toml") else json.loads(text) if path.endswith(".json") else None
    except (ValueError, RecursionError, configparser.Error):
        return None
    return data if isinstance(data, dict) else None


def _runner_part(file: FileDiff, content: bytes | None) -> object:
    """The part of a manifest that steers the tests and linters, which approving a dependency does not free."""
    if file.path.endswith("setup.py") and file.old:
        return _program(content or b"")
    data = _data(file.path, content) or {}
    if file.path.endswith("pyproject.toml"):
        tools = tables if isinstance(tables := data.get("tool"), dict) else {}
        return {name: table for name, table in tools.items() if name not in _PACKAGING}, b"pytest11" in (content or b"")
    if file.path.endswith("setup.cfg"):
        return {name: table for name, table in data.items() if not name.startswith(("options", "metadata", "DEFAULT"))}
    keys = ("scripts", "jest", "vitest", "mocha", "eslintConfig", "prettier", "imports")
    return [data.get(key) for key in keys] if file.path.endswith("package.json") else None


def _program(content: bytes) -> object:
    """A setup.py without its written-out requirements. Those that it computes cannot be compared with approvals."""
    try:
        module = ast.parse(content)
    except (SyntaxError, ValueError):
        return content
    for node in ast.walk(module):
        if isinstance(node, ast.Call):
            node.keywords = [word for word in node.keywords if not _lists_requirements(word)]
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.List):
            node.value.elts = [item for item in node.value.elts if not isinstance(item, ast.Constant)]
    return ast.dump(module)


def _lists_requirements(keyword: ast.keyword) -> bool:
    literal = ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Load
    named = keyword.arg in ("install_requires", "extras_require", "tests_require")
    return named and all(isinstance(node, literal) for node in ast.walk(keyword.value))
