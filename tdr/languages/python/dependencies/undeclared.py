"""New imports of a package that only TDR supplies, or nobody does. The project's own run of such code would fail."""

import ast
import re
from collections.abc import Iterator, Mapping

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.environments.building import manifests_of
from tdr.languages.environments.tables import table
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.modules import names as javascript
from tdr.languages.paths import is_sample, is_test_path, role_of
from tdr.languages.python.environment import managers
from tdr.languages.python.environment.manifests import NPM_TABLES, Manifests
from tdr.languages.python.environment.missing import provider
from tdr.languages.python.environment.versions import canonical
from tdr.languages.python.modules import packages
from tdr.languages.python.syntax import parse
from tdr.verify.context import Context

_TOOL_MODULES = {"pytest": "pytest", "_pytest": "pytest", "coverage": "coverage", "hypothesis": "hypothesis"}
_BROUGHT_BY = {"pytest": r"pytest-.*", "coverage": r"pytest-cov|coveralls", "hypothesis": r"hypothesis-.*|schemathesis"}
_LOADERS = ("importorskip", "import_module", "__import__")
_PYTHON_MANIFEST = re.compile(r"(.*/)?(setup\.py|Pipfile|[^/]*requirements[^/]*\.(txt|in)|requirements/.*)")


async def check(context: Context) -> tuple[list[Finding], list[str]]:
    """Findings and notes."""
    imported = {name: file.path for file in context.diff if file.new for name in _imports(file) - _imports(file, True)}
    if not imported:
        return [], []
    suspects = await _supplied(context, imported)
    strangers = await packages.foreign(context, imported.keys() - suspects.values())
    if not suspects and not strangers:
        return [], []
    manifests = await manifests_of(context.workspace, context.candidate)
    findings, notes = await _nowhere(context, {module: imported[module] for module in strangers}, manifests), []
    for package, module in sorted(suspects.items()):
        if _is_declared(package, manifests) or await _base_relies_on(context, module):
            continue
        path, name = imported[module], package.removeprefix("npm:")
        if _has_manifest(package, manifests) or await _users_run_lacks(context, module):
            findings.append(
                Finding(
                    f"{path} imports {name}, which TDR supplies and the project does not declare, so the project's own "
                    f"run would fail. Add it to {_place(package, path, manifests)}."
                )
            )
        else:
            notes.append(f"{path} imports {name}, and there is no manifest to declare it in. Install it to run that.")
    return findings, notes


async def _nowhere(context: Context, imported: Mapping[str, str], manifests: Manifests) -> list[Finding]:
    """For each module that nobody supplies, unless the base's code counted on it too."""
    declared = set(map(canonical, manifests.declared()))
    undeclared = [
        module
        for module, path in imported.items()
        if not (is_sample(path) or _is_declared(module, manifests) or provider(module, declared))
    ]
    absent = await packages.not_installed(context, undeclared) if undeclared else []
    waiting = tuple(f.path for f in context.diff if f.role == "manifest" and not context.unprotected(f.path))
    return [
        packages.finding(module, imported[module], waiting)
        for module in absent
        if not await _base_relies_on(context, module) and not await _is_optional(context, module, imported[module])
    ]


async def _is_optional(context: Context, module: str, path: str) -> bool:
    """A test's skip for want of it is for `new_tests` to judge, and a name that a bundler resolves is its own."""
    if ":" in module:
        readers = await context.mentions([module.removeprefix("npm:")])
        return any(role_of(reader) in ("config", "manifest") for reader in readers)
    return is_test_path(path)


async def _supplied(context: Context, imported: Mapping[str, str]) -> dict[str, str]:
    """The packages behind those modules that come from TDR, each with the module."""
    approved = [re.sub(r"(?<=\w)@.*", "", text.strip().removeprefix("pypi:")) for text in context.policy.dependencies]
    in_npm = {"npm:fast-check", *(f"npm:{name.removeprefix('npm:')}" for name in approved)}
    found = {module: module for module in imported if module in in_npm}
    paths = await context.workspace.mirror.files(context.candidate)
    own = {part.removesuffix(".py") for path in paths if path.endswith(".py") for part in path.split("/")}
    modules = [name for name in imported if ":" not in name and (name not in own or name in _TOOL_MODULES)]
    borrowed = (await context.environment()).borrowed if modules else {}
    for module in modules:
        package = _TOOL_MODULES.get(module) or borrowed.get(module) or provider(module, set(map(canonical, approved)))
        if package:
            found[package] = module
    return found


def _imports(file: FileDiff, before: bool = False) -> set[str]:
    if file.role == "docs" or file.is_too_long:
        return set()
    return _imports_in(file.typed_path, file.before if before else file.new or b"")


def _imports_in(path: str, source: bytes) -> set[str]:
    if path.endswith(JAVASCRIPT):
        return {f"npm:{name}" for name in javascript.packages(path, source)}
    if not path.endswith(".py"):
        return set()
    if module := parse(source):
        return {name.split(".")[0] for name in _python_imports(module, is_test_path(path))}
    return set(re.findall(r"(?m)^\s*(?:import|from) +(\w+)", source.decode(errors="replace")))  # a newer Python's


def _python_imports(module: ast.Module, in_test: bool) -> Iterator[str]:
    """Source may try an optional package. A test that does so would be skipped in the project's own run."""
    guards = [node for node in ast.walk(module) if isinstance(node, ast.Try) and node.handlers and not in_test]
    tried = {inner for guard in guards for statement in guard.body for inner in ast.walk(statement)}
    for node in ast.walk(module):
        if node in tried:
            continue
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", "")) in _LOADERS:
            yield from (str(first.value) for first in node.args[:1] if isinstance(first, ast.Constant))


def _is_declared(package: str, manifests: Manifests) -> bool:
    if package.startswith("npm:"):
        files = [manifests.package_json(path) for path in manifests.contents if path.endswith("package.json")]
        return any(package[4:] in table(file, key) for file in files for key in NPM_TABLES)
    names = set(map(canonical, manifests.declared()))
    for path in manifests.contents:
        if path.endswith("/pyproject.toml"):
            names |= set(map(canonical, Manifests({"pyproject.toml": manifests.contents[path]}).declared()))
        elif path.endswith("setup.py"):
            names |= set(map(canonical, re.findall(r"""["']([\w.-]+)""", manifests.text(path))))
    return any(re.fullmatch(f"{re.escape(package)}|{_BROUGHT_BY.get(package, '(?!)')}", name) for name in names)


async def _base_relies_on(context: Context, module: str) -> bool:
    """Then whoever runs the project's tests has it already. A project with no tests yet may start with pytest."""
    mirror = context.workspace.mirror
    files = await mirror.files(context.base)
    suffixes = JAVASCRIPT if module.startswith("npm:") else (".py",)
    contents = await mirror.read_many(context.base, [path for path in files if path.endswith(suffixes)])
    word = module.removeprefix("npm:").encode()
    users = (path for path, content in contents.items() if word in content and role_of(path) != "docs")
    if any(module in _imports_in(path, contents[path]) for path in users):
        return True
    if _TOOL_MODULES.get(module) != "pytest":
        return False
    tests = [content.decode(errors="replace") for path, content in contents.items() if is_test_path(path)]
    settings = await mirror.read_many(context.base, [p for p in files if role_of(p) in ("config", "ci", "manifest")])
    named = any(
        "conftest" in path or b"pytest" in path.encode(errors="replace") + text for path, text in settings.items()
    )
    plain_functions = any(re.search(r"(?m)^((async )?def test|class Test\w*:)", text) for text in tests)
    return named or plain_functions or not any("TestCase" in text for text in tests)


def _has_manifest(package: str, manifests: Manifests) -> bool:
    if package.startswith("npm:"):
        return any(path.endswith("package.json") for path in manifests.contents)
    in_tables = "project" in manifests.pyproject or manifests.name or manifests.declared() or manifests.needs_build
    return bool(in_tables) or any(map(_PYTHON_MANIFEST.fullmatch, manifests.contents))


async def _users_run_lacks(context: Context, module: str) -> bool:
    if module.startswith("npm:"):
        return False
    environment = await context.environment()
    return environment.is_users and module in environment.borrowed


def _place(package: str, path: str, manifests: Manifests) -> str:
    """Where to declare it, in words."""
    for_tests = is_test_path(path)
    if package.startswith("npm:"):
        return f"{'devDependencies' if for_tests else 'dependencies'} in package.json"
    if not for_tests:
        return "the project's dependencies"
    for group in manifests.picked():
        if group.kind == "file" and group.name in manifests.contents:
            return group.name
        if group.kind != "file":
            return f'the {group.kind} "{group.name}" of the manifest'
    manager = managers.of(manifests)
    if isinstance(manager, managers.Poetry):
        return "[tool.poetry.group.dev.dependencies] in pyproject.toml"
    if isinstance(manager, managers.Pipenv):
        return "[dev-packages] in Pipfile"
    return '"dev" under [dependency-groups] in pyproject.toml' if manifests.name else "requirements-dev.txt"
