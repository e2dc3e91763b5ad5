"""Where a Python file's imports come from: the language, the project's packages, TDR's tools, or nowhere."""

import ast
import asyncio
import json
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from tdr.encoding import decode
from tdr.findings import Unavailable
from tdr.languages.change import Change
from tdr.languages.environments.tables import TextFiles
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.path_globs import PathGlobs
from tdr.languages.paths import is_test_path, role_of
from tdr.languages.python.dependencies.setup_py import parse_setup, strings_in
from tdr.languages.python.environment import managers
from tdr.languages.python.environment.language_environment import python_in
from tdr.languages.python.environment.manifests import PythonManifests
from tdr.languages.python.environment.missing import package_providing
from tdr.languages.python.environment.versions import PREFIX, canonical_name, requirement_lines
from tdr.languages.python.import_scan import required_modules
from tdr.languages.python.syntax import Function, parse_afresh

# With those of Pythons newer than the oldest that TDR runs on, and of type checkers.
_BUILT_IN = frozenset((*sys.stdlib_module_names, "annotationlib", "compression", "_typeshed", "__main__"))
_TOOL_OF_MODULE = {"pytest": "pytest", "_pytest": "pytest", "coverage": "coverage", "hypothesis": "hypothesis"}
# Only its own tool runs such a file, so that tool is there.
_TOOL_OF_SCRIPT = {"noxfile.py": "nox", "setup.py": "setuptools", "hatch_build.py": "hatchling"}
_BROUGHT_BY = {
    "pytest": ("pytest-*",),
    "coverage": ("pytest-cov", "coveralls"),
    "hypothesis": ("hypothesis-*", "schemathesis"),
}
_PLAIN_MANIFESTS = PathGlobs(("setup.py", "Pipfile", "*requirements*.{txt,in}", "requirements/**"))
_PRINT_ABSENT = """import importlib.util, json, sys
print(json.dumps([name for name in sys.argv[1:] if not importlib.util.find_spec(name)]))"""
_MAY_OPEN_A_TEST = ("\ndef test", "\nasync def test", "\nclass Test")  # a file with none of these needs no parse


class PythonImportRules:
    suffixes = (".py",)

    def imported(self, path: str, source: bytes) -> set[str]:
        """Source may try an optional package. A test that does so would be skipped in the project's own run."""
        modules = {name.partition(".")[0] for name in required_modules(source, may_try=not is_test_path(path))}
        return modules - {_TOOL_OF_SCRIPT.get(path, "")}

    def is_built_in(self, module: str) -> bool:
        return module in _BUILT_IN

    async def supplied(
        self, modules: Collection[str], approved: Sequence[str], change: Change, code: CodeRunner
    ) -> dict[str, str]:
        own = _own_names(await change.mirror.files(change.candidate))
        foreign = [module for module in modules if module not in own or module in _TOOL_OF_MODULE]
        if not foreign:
            return {}
        tools = {**python_in(await code.environment()).borrowed, **_TOOL_OF_MODULE}
        approved_names = {canonical_name(text.strip().removeprefix(PREFIX)) for text in approved}
        found = {}
        for module in foreign:
            package = tools.get(module) or package_providing(module, approved_names)
            if package:
                found[package] = module
        return found

    def is_declared(self, package: str, manifests: TextFiles) -> bool:
        names = _declared_anywhere(manifests)
        bringers = _BROUGHT_BY.get(package, ())
        return package in names or any(fnmatchcase(name, bringer) for name in names for bringer in bringers)

    async def absent(
        self, modules: Collection[str], manifests: TextFiles, change: Change, code: CodeRunner
    ) -> list[str]:
        declared = set(map(canonical_name, await asyncio.to_thread(PythonManifests(manifests.contents).declared)))
        undeclared = [module for module in modules if not package_providing(module, declared)]
        if not undeclared:
            return []
        environment = await code.environment()
        async with environment.tree(change.candidate) as tree:
            argv = [str(python_in(environment).interpreter), "-c", _PRINT_ABSENT, *undeclared]
            result = await environment.run(argv, tree, split=True, services=False)
        if not result.ok:
            raise Unavailable(f"The new imports could not be looked up: {result.errors[-300:]}")
        absent = json.loads(result.output.splitlines()[-1])
        return [module for module in absent if not package_providing(module, environment.lacks)]

    async def is_optional(self, module: str, path: str, change: Change) -> bool:
        """A test's skip for want of it is for the layer `new_tests` to judge."""
        return is_test_path(path)

    async def is_assumed(self, module: str, change: Change) -> bool:
        """pytest is, unless the tests are all unittest's and nothing names it. A first test may start with it."""
        if _TOOL_OF_MODULE.get(module) != "pytest":
            return False
        files = await change.mirror.files(change.base)
        settings = [path for path in files if role_of(path) in ("config", "ci", "manifest")]
        for path, content in (await change.mirror.read_many(change.base, settings)).items():
            if "conftest" in path or "pytest" in path or b"pytest" in content:
                return True
        tests = [path for path in files if path.endswith(".py") and is_test_path(path)]
        contents = await change.mirror.read_many(change.base, tests)
        return not await asyncio.to_thread(_is_only_unittest, contents.values())

    async def where_to_declare(self, module: str, path: str, manifests: TextFiles, code: CodeRunner) -> str:
        project = PythonManifests(manifests.contents)
        if not _has_manifest(project):
            python = python_in(await code.environment())
            users_run_lacks_it = python.is_users and module in python.borrowed
            if not users_run_lacks_it:
                return ""
        if is_test_path(path):
            return _place_for_tests(project)
        return "the project's dependencies"


def _own_names(paths: Iterable[str]) -> set[str]:
    modules = [path.removesuffix(".py") for path in paths if path.endswith(".py")]
    return {part for module in modules for part in module.split("/")}


def _declared_anywhere(manifests: TextFiles) -> set[str]:
    """Also by the projects in subfolders. Any string in a setup.py counts, since it may compute its lists."""
    lines = PythonManifests(manifests.contents).declared()
    for path, content in manifests.contents.items():
        if path.endswith("/pyproject.toml"):
            lines += PythonManifests({"pyproject.toml": content}).declared()
        elif path.endswith("setup.py"):
            with suppress(ValueError):
                lines += requirement_lines("\n".join(strings_in(parse_setup(content))))
    return set(map(canonical_name, lines))


def _is_only_unittest(tests: Collection[bytes]) -> bool:
    return any(b"TestCase" in source for source in tests) and not any(map(_has_pytest_style, tests))


def _has_pytest_style(source: bytes) -> bool:
    """Whether it has a test that unittest would not run: a function, or a class with no base."""
    text = f"\n{decode(source)}"
    if not any(opening in text for opening in _MAY_OPEN_A_TEST):
        return False
    module = parse_afresh(source)
    if not module:
        return "\ndef test" in text
    functions = [node.name for node in module.body if isinstance(node, Function)]
    classes = [node.name for node in module.body if isinstance(node, ast.ClassDef) and not node.bases]
    return any(name.startswith("test") for name in functions) or any(name.startswith("Test") for name in classes)


def _has_manifest(project: PythonManifests) -> bool:
    if "project" in project.pyproject or project.name or project.needs_build or project.declared():
        return True
    return any(map(_PLAIN_MANIFESTS.match, project.contents))


def _place_for_tests(project: PythonManifests) -> str:
    for group in project.development_groups():
        if group.kind != "file":
            return f'the {group.kind} "{group.name}" of the manifest'
        if group.name in project.contents:
            return group.name
    manager = managers.manager_for(project)
    if isinstance(manager, managers.Poetry):
        return "[tool.poetry.group.dev.dependencies] in pyproject.toml"
    if isinstance(manager, managers.Pipenv):
        return "[dev-packages] in Pipfile"
    if project.name:
        return '"dev" under [dependency-groups] in pyproject.toml'
    return "requirements-dev.txt"
