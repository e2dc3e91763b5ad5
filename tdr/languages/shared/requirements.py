"""Everything that a manifest asks to have installed, and from where, read without running it."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tdr.languages.python.syntax import items, names_in

LOCK_FILE = re.compile(r".*(\.lockb?|-lock\.(json|yaml)|pylock[^/]*\.toml|npm-shrinkwrap\.json|go\.sum)")
_LISTS = re.compile(r".*(dependenc|requires$|_require$)\w*(-groups)?|deps|require(-dev)?", re.IGNORECASE)
_SOURCES = re.compile(r"sources?|(extra-)?index(-url)?|find-links|overrides|resolutions|patch|repositories")
_NOT_LISTS = re.compile(r"setuptools|mypy|ruff|coverage|pytest|isort|scripts|urls|peerDependenciesMeta|targets|version")


@dataclass(frozen=True)
class Need:
    """`name` is empty for what is not a plain package of PyPI or npm: a URL, an index, another registry's."""

    name: str
    text: str  # as one approves it: "httpx>=0.27", "npm:zod@^3"

    def approved_by(self, approval: str) -> bool:
        """By name; an exact version must also lie within the approved range."""
        if self.name.startswith("npm:"):
            return re.sub(r"(?<=\w)@.*", "", approval.strip().removeprefix("npm:")) == self.name[4:]
        try:
            allowed, wanted = Requirement(approval.removeprefix("pypi:")), Requirement(self.text)
            pins = [each.version for each in wanted.specifier if each.operator == "==" and "*" not in each.version]
            return canonicalize_name(allowed.name) == self.name and all(pin in allowed.specifier for pin in pins)
        except ValueError:
            return False


def needs(path: str, text: str) -> set[Need]:
    """Raises ValueError or SyntaxError if the file cannot be read as its kind."""
    name = path.rpartition("/")[2]
    if LOCK_FILE.fullmatch(path):
        hosts = re.findall(r"(?:resolved|url|registry|git|tarball)\"?[ :=]+\"?([\w+]+://[^/\s\"]+)", text)
        return {Need("", host) for host in hosts}
    if name.endswith(".json"):
        return set(_walk(json.loads(text or "{}"), "npm" if name == "package.json" else ""))
    if name == "Pipfile":
        tables = tomllib.loads(text).items()
        return set(_walk({key.replace("packages", "dependencies"): table for key, table in tables}, "pypi"))
    if name.endswith(".toml"):
        return set(_walk(tomllib.loads(text), "" if name == "Cargo.toml" else "pypi"))
    if name.endswith((".cfg", ".py", ".txt", ".in", ".pip")):
        lines = _setup_cfg(text) if name.endswith(".cfg") else _setup_py(text) if name.endswith(".py") else [text]
        return {need for line in lines for need in _python(line)}
    return {Need("", line.strip()) for line in text.splitlines() if re.match(r"\s*[^\s#/)]", line)}


def _python(text: str) -> Iterator[Need]:
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", line).strip()
        if line and not re.fullmatch(r"(-e +)?\.(\[.*\])?|-[rc] *[\w./-]*(requirements|constraints)[\w./-]*", line):
            try:
                found = Requirement(line)
            except InvalidRequirement:
                yield Need("", line)
            else:
                found.name = canonicalize_name(found.name)
                yield Need("" if found.url else found.name, str(found))


def _walk(data: Any, registry: str, listed: bool = False) -> Iterator[Need]:
    """Tables of any tool, by the look of their keys. `listed` is true within a list of dependencies."""
    if isinstance(data, list):
        for item in data:
            if listed and isinstance(item, str):
                yield from _python(item) if registry == "pypi" else [Need("", item)]
            else:
                yield from _walk(item, registry, listed)
    for key, value in data.items() if isinstance(data, dict) else ():
        if listed and key not in ("python", "include-group") and not _is_group(value):
            yield _entry(key, value, registry)
        elif not listed and _SOURCES.fullmatch(key):
            rows = value.items() if isinstance(value, dict) else [(key, value)]
            yield from (Need("", f"{name} = {json.dumps(item, sort_keys=True, default=str)}") for name, item in rows)
        elif listed or not _NOT_LISTS.fullmatch(key):
            yield from _walk(value, registry, listed or bool(_LISTS.fullmatch(key)))
        elif key == "setuptools" and isinstance(value, dict):
            yield from _walk(value.get("dynamic"), registry)


def _is_group(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(item, dict) and "version" in item for item in value)


def _entry(name: str, value: Any, registry: str) -> Need:
    """One row of a table of names to versions."""
    plain = isinstance(value, dict) and value.keys() <= {"version", "extras", "optional", "python", "markers"}
    version = value.get("version", "") if plain else value
    if not registry or not isinstance(version, str) or re.search(r"[:/]|\.t(ar\.)?gz$", version):
        return Need("", f"{name} = {json.dumps(value, sort_keys=True, default=str)}")
    if registry == "npm":
        return Need(f"npm:{name}", f"npm:{name}@{version or '*'}")
    version = re.sub(r"^(?=\d)", "==", re.sub(r"^[\^~](?=\d)", ">=", version)).removeprefix("*")
    return next(_python(name + version), Need("", name))


def _setup_cfg(text: str) -> list[str]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error.message) from None
    return [
        value
        for section in parser.sections()
        for key, value in parser.items(section)
        if section == "options.extras_require" or re.fullmatch(r"(install|setup|tests)_requires?|dependency_links", key)
    ]


def _setup_py(text: str) -> list[str]:
    """The strings that reach `setup()`'s requirement options, directly or through variables."""
    module, option = ast.parse(text), re.compile(r"(install|setup|tests|extras)_requires?|dependency_links")
    nodes = list(ast.walk(module))
    found: list[ast.AST] = [n.value for n in nodes if isinstance(n, ast.keyword) and option.fullmatch(n.arg or "")]
    pairs = [pair for node in nodes if isinstance(node, ast.Dict) for pair in items(node)]
    found += [value for key, value in pairs if option.fullmatch(str(getattr(key, "value", "")))]
    found.append(ast.Pass())  # so that the loop runs, to find `options["install_requires"] = ...`
    for part in found:  # grows as variables are followed
        names = names_in(part)
        for node in nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr) and node.value not in found:
                head = re.match(r"(\w+)(?:\[.(\w+))?(?!\w*\()", ast.unparse(node))
                if node.value and head and (head[1] in names or option.fullmatch(head[2] or "")):
                    found.append(node.value)
    keys = {key for key, _ in pairs}
    strings = (n for part in found for n in ast.walk(part) if isinstance(n, ast.Constant) and n not in keys)
    return [node.value for node in strings if isinstance(node.value, str)]
