"""What is left of Python's manifests without the words that only describe the package."""

import ast
import configparser
import tomllib

from tdr.languages.environments.tables import table_at, tables
from tdr.languages.parts.descriptions import Descriptions
from tdr.languages.python.dependencies.setup_py import parse_setup
from tdr.languages.python.syntax import last_name
from tdr.languages.shared.descriptions import drop_descriptions

_IN_PYPROJECT = (
    *("description", "authors", "maintainers", "keywords", "classifiers", "license"),
    *("urls", "homepage", "repository", "documentation"),
)
_IN_SETUP = (
    *("version", "description", "summary", "long_description", "long_description_content_type", "keywords"),
    *("author", "author_email", "maintainer", "maintainer_email", "classifiers", "license", "platforms"),
    *("url", "home_page", "download_url", "project_urls"),
)
_CHANGELOG_TOOLS = ("towncrier", "scriv")
_RELEASE_TOOLS = ("bumpversion", "commitizen", "bumpver")  # these keep a copy of the version
_LITERAL = ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Load


def _pyproject(text: str) -> object:
    data = tomllib.loads(text)
    for table in (table_at(data, "project"), table_at(data, "tool", "poetry")):
        drop_descriptions(table, _IN_PYPROJECT, naming_files=("readme", "license-files"))
    tools = data.setdefault("tool", {})
    for tool in _RELEASE_TOOLS:
        drop_descriptions(table_at(tools, tool), ("current_version",))
    drop_descriptions(table_at(tools), _CHANGELOG_TOOLS)
    return data


def _uv_lock(text: str) -> object:
    data = tomllib.loads(text)
    for package in tables(data.get("package")):
        if table_at(package, "source").keys() & {"editable", "virtual"}:
            drop_descriptions(package, ())
    return data


def _setup_cfg(text: str) -> object:
    """A value that is read from a file or a module stays."""
    parser = configparser.RawConfigParser()
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(str(error)) from None
    data = {section: dict(parser[section]) for section in parser}
    metadata = data.setdefault("metadata", {})
    for key, value in list(metadata.items()):
        if key.replace("-", "_") in _IN_SETUP and not value.strip().startswith(("file:", "attr:")):
            del metadata[key]
    drop_descriptions(data.get("bumpversion", {}), ("current_version",))
    return data


def _setup_py(text: str) -> object:
    """Only what is spelt out goes: as an argument of `setup()`, or in a variable that is named as one."""
    module = parse_setup(text)
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and last_name(node) == "setup":
            node.keywords = [keyword for keyword in node.keywords if not _describes(keyword.arg or "", keyword.value)]
    for node in module.body:
        if isinstance(node, ast.Assign) and _describes(last_name(node.targets[0]).strip("_").lower(), node.value):
            node.value = _unless_only_described(node, module)
    return ast.dump(module)


def _describes(name: str, value: ast.expr) -> bool:
    return name in _IN_SETUP and all(isinstance(node, _LITERAL) for node in ast.walk(value))


def _unless_only_described(assignment: ast.Assign, module: ast.Module) -> ast.expr:
    """Its value, or none if the variable serves only such arguments."""
    name = last_name(assignment.targets[0])
    arguments = [node for node in ast.walk(module) if isinstance(node, ast.keyword) and node.arg in _IN_SETUP]
    described = {argument.value for argument in arguments}
    uses = [node for node in ast.walk(module) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    is_used_otherwise = any(use.id == name and use not in described for use in uses)
    return assignment.value if is_used_otherwise else ast.Constant(None)


DESCRIPTIONS: Descriptions = {
    "pyproject.toml": _pyproject,
    "uv.lock": _uv_lock,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
}
