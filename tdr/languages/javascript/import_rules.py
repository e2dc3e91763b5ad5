"""Where a JavaScript file's imports come from: Node, the project's packages, TDR's tools, or nowhere."""

from collections.abc import Collection, Sequence

from tdr.languages.change import Change
from tdr.languages.environments.tables import TextFiles
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.modules.imports import packages
from tdr.languages.javascript.package_json import PREFIX, declared, package_folders, split_requirement
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.paths import is_test_path, role_of

TEST_TOOLS = frozenset({"fast-check"})  # that TDR supplies
_BUILT_IN = frozenset(
    """assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain
    events fs http http2 https inspector module net os path perf_hooks process punycode querystring readline repl stream
    string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads zlib electron vscode""".split()  # noqa: SIM905
)


class NpmImportRules:
    """A module has the name of its package."""

    suffixes = JAVASCRIPT

    def imported(self, path: str, source: bytes) -> set[str]:
        return packages(path, source)

    def is_built_in(self, module: str) -> bool:
        return module in _BUILT_IN

    async def supplied(
        self, modules: Collection[str], approved: Sequence[str], change: Change, code: CodeRunner
    ) -> dict[str, str]:
        approved_names = {split_requirement(text.strip().removeprefix(PREFIX))[0] for text in approved}
        return {module: module for module in modules if module in TEST_TOOLS | approved_names}

    def is_declared(self, package: str, manifests: TextFiles) -> bool:
        return any(dependency.name == package for dependency in declared(manifests))

    async def absent(
        self, modules: Collection[str], manifests: TextFiles, change: Change, code: CodeRunner
    ) -> list[str]:
        environment = await code.environment()
        async with environment.tree(change.candidate) as tree:
            return [module for module in modules if not (tree.path / "node_modules" / module).exists()]

    async def is_optional(self, module: str, path: str, change: Change) -> bool:
        """A name that a bundler's settings resolve is its own."""
        return any(role_of(reader) in ("config", "manifest") for reader in await change.mentions([module]))

    async def is_assumed(self, module: str, change: Change) -> bool:
        return False

    async def where_to_declare(self, module: str, path: str, manifests: TextFiles, code: CodeRunner) -> str:
        if not package_folders(manifests):
            return ""
        if is_test_path(path):
            return "devDependencies in package.json"
        return "dependencies in package.json"
