"""Imports of packages that the project neither has nor declares, which no test notices in a line that it skips."""

import json
import sys
from collections.abc import Collection
from posixpath import splitext

from tdr.findings import Finding, Unavailable
from tdr.languages.python.environment.missing import provider
from tdr.verify.context import Context

_NODE_OWN = frozenset(
    """assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain
    events fs http http2 https inspector module net os path perf_hooks process punycode querystring readline repl stream
    string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads zlib electron vscode""".split()  # noqa: SIM905
)
# Of Pythons newer than the oldest that TDR runs on, and of type checkers.
_PYTHON_OWN = frozenset((*sys.stdlib_module_names, "annotationlib", "compression", "_typeshed", "__main__"))
_PROBE = "import importlib.util as u, json, sys; print(json.dumps([n for n in sys.argv[1:] if not u.find_spec(n)]))"


async def foreign(context: Context, modules: Collection[str]) -> list[str]:
    """Those of these top-level modules ("npm:" marks npm's) that are neither the language's own nor the project's."""
    paths = await context.workspace.mirror.files(context.candidate)
    own = {splitext(part)[0] for path in paths for part in path.split("/")}
    known = {*own, *_PYTHON_OWN, *(f"npm:{name}" for name in (*own, *_NODE_OWN))}
    return sorted(set(modules) - known)


async def not_installed(context: Context, modules: Collection[str]) -> list[str]:
    """Those that the tests' environment does not have, though the project may declare them."""
    environment = await context.environment()
    in_python = [module for module in modules if ":" not in module]
    async with environment.tree(context.candidate) as tree:
        in_npm = (module.removeprefix("npm:") for module in modules if ":" in module)
        absent = [f"npm:{name}" for name in in_npm if not (tree.path / "node_modules" / name).exists()]
        if in_python:
            argv = [str(environment.python), "-c", _PROBE, *in_python]
            result = await environment.run(argv, tree, split=True, services=False)
            if not result.ok:
                raise Unavailable(f"The new imports could not be looked up: {result.errors[-300:]}")
            absent += json.loads(result.output.splitlines()[-1])
    return [module for module in absent if ":" in module or not provider(module, environment.lacks)]


def finding(module: str, path: str, manifests: tuple[str, ...]) -> Finding:
    """While an edit of `manifests` awaits approval, so does the package."""
    return Finding(
        f"{path} imports {module.removeprefix('npm:')}, which is neither installed nor declared. "
        "Do without it, or declare it and ask for approval.",
        protected=manifests,
    )
