"""Checking TypeScript. `tsc` succeeds on files that it never read, so it is always asked which it did read."""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

from tdr.findings import Unavailable
from tdr.languages.javascript.files import JAVASCRIPT, PLAIN_JAVASCRIPT
from tdr.languages.javascript.running.package import Package
from tdr.languages.paths import is_test_path
from tdr.languages.shared.tools import Comparison, Comparisons, Tool, changed, compare
from tdr.sandbox import ProcessResult
from tdr.text import one_line, plain
from tdr.verify.context import Context

_SCRIPT_NAME = re.compile(r"tsc|(check|lint|test)[:-]?(types?|ts|tsc)|types?([:-]?check)?|typing|check")
_CHECKER = re.compile(r"\b(vue-)?tsc\b")
_ERROR = re.compile(r"^(?:(.+?)(?:\((\d+),\d+\):|:(\d+):\d+ -) )?error (TS\d+: .*)", re.MULTILINE)
_NO_FILES = re.compile(r"TS1800[23]:")
# After an error of syntax or in its settings, tsc checks no types at all.
_SYNTAX = re.compile(r"TS(100\d|101[0-2]|1109|1110|112[4-8]|113[1-8]|1146|116[01]|1185|143[45]|17002|17008):")
_LIST_FILES = "--import=data:text/javascript,/tsc([.]js)*$/.test(process.argv[1])&&process.argv.push('--listFiles')"


def _read_errors(output: str) -> list[tuple[str, int, str]]:
    found = _ERROR.findall(plain(output))
    return [(path or "tsconfig.json", int(line or pretty or 1), message) for path, line, pretty, message in found]


def _read_files(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    return [line for line in result.output.splitlines() if line.startswith("/") and "/node_modules/" not in line]


def _tool(command: str, shown: str) -> Tool:
    argv = ("sh", "-c", command)
    statuses = (0, 1, 2)
    return Tool(
        "tsc", "npm:typescript", JAVASCRIPT, "", argv, _read_errors, shown=shown, statuses=statuses, files=_read_files
    )


def _tsc(folder: str, *arguments: str, before: str = "") -> Tool:
    """With the folder's own compiler, if it has one."""
    shown = shlex.join(["tsc", *arguments])
    own = shlex.quote(posixpath.join(folder, "node_modules/.bin"))
    return _tool(f'{before}PATH="$PWD"/{own}:"$PATH" {shown} --listFiles --pretty false', shown)


async def check(context: Context, results: Comparisons) -> bool:
    """Runs the project's own script, then its settings, until each changed file was read. False if it has neither."""
    files = changed(context, JAVASCRIPT)
    if not files:
        return False
    mirror = context.workspace.mirror
    old, new = await mirror.files(context.base), await mirror.files(context.candidate)
    configs = {path for path in old if posixpath.basename(path) == "tsconfig.json" and not is_test_path(path)}
    configs = {path for path in configs if path in new or not context.unprotected(path)}
    nearest = {file.path: _nearest(file.path, configs) for file in files}
    script = await _own_script(context)
    if not script and not any(nearest.values()):
        return False

    def unread() -> list[str]:
        return [path for path, config in nearest.items() if config and path not in results.files]

    if script:
        await _run(context, results, script)
    for config in sorted(configs, key=lambda path: (path.count("/"), path)):
        is_root = config == "tsconfig.json"
        missed = [path for path in unread() if is_root or nearest[path] == config]
        if script and results.files:  # it has spoken for deleted files and plain JavaScript
            missed = [path for path in missed if path in new and not path.endswith(PLAIN_JAVASCRIPT)]
        if missed:
            await _run(context, results, _project(config, await mirror.read(context.candidate, config) or b""))
    sources = {file.path for file in context.sources(*JAVASCRIPT) if not file.path.endswith(PLAIN_JAVASCRIPT)}
    for config in sorted({nearest[path] for path in unread() if path in sources}):
        left_out = [path for path in unread() if path in sources and nearest[path] == config]
        if not results.faults and not any(each.new for each in results.done):
            await _run(context, results, _left_out(config, left_out), doubtful=True)
    return True


def _nearest(path: str, configs: Collection[str]) -> str:
    while path:
        path = posixpath.dirname(path)
        if (config := posixpath.join(path, "tsconfig.json")) in configs:
            return config
    return ""


async def _own_script(context: Context) -> Tool | None:
    """The first script that is named as a type check and runs `tsc`, in both commits."""
    names: list[set[str]] = []
    for commit in (context.base, context.candidate):
        package = Package.read(await context.workspace.mirror.read(commit, "package.json") or b"", ())
        names.append({name for name in package.scripts if _only_checks_types(package, name)})
    name = min(names[0] & names[1], default="")
    shown = f"npm run {name}"
    return _tool(f'NODE_OPTIONS="$NODE_OPTIONS {_LIST_FILES}" {shown} --silent', shown) if name else None


def _only_checks_types(package: Package, name: str) -> bool:
    """Not one that also lints or tests, or that needs another package manager: its failure could not be read."""
    if not _SCRIPT_NAME.fullmatch(name):
        return False
    script = package.reached(name)
    return bool(_CHECKER.search(script)) and not re.search(r"lint|prettier|biome|vitest|--test|pnpm|yarn|watch", script)


def _project(config: str, content: bytes) -> Tool:
    """Only `--build` follows references. What it emits goes into a disposable tree."""
    folder = posixpath.dirname(config)
    if re.search(rb'"references"\s*:\s*\[\s*[^\s\]]', content):
        return _tsc(folder, "--build", f"./{config}", "--force")
    return _tsc(folder, "--project", f"./{config}", "--noEmit")


def _left_out(config: str, paths: list[str]) -> Tool:
    """Sources that no settings include, under the options of the nearest. The base may lack some of them."""
    folder = posixpath.dirname(config)
    settings = {
        "extends": "./tsconfig.json",
        "compilerOptions": {"noEmit": True, "composite": False, "rootDir": "/", "skipLibCheck": True},
        "files": [],
        "exclude": [],
        "include": [posixpath.relpath(path, folder or ".") for path in paths],
    }
    own = posixpath.join(folder, "tsconfig.left-out.json")
    write = f"printf %s {shlex.quote(json.dumps(settings))} >{shlex.quote(f'./{own}')} && "
    cure = f" {config} leaves this file out, so it was checked by itself."
    return replace(_tsc(folder, "--project", f"./{own}", before=write), cure=cure)


async def _run(context: Context, results: Comparisons, tool: Tool, doubtful: bool = False) -> None:
    try:
        comparison = _without_empty_projects(await compare(context, tool, None))
        _require_types_checked(comparison)
        results.done.append(replace(comparison, doubtful=doubtful))
    except Unavailable as fault:
        results.faults.append(fault)


def _without_empty_projects(comparison: Comparison) -> Comparison:
    """Settings with no files are no fault of the change, and the next step checks what they leave out."""
    return replace(comparison, old=[each for each in comparison.old if not _NO_FILES.match(each.message)])


def _require_types_checked(comparison: Comparison) -> None:
    old = comparison.old
    if old and not comparison.new and all(each.path.endswith(".json") or _SYNTAX.match(each.message) for each in old):
        raise Unavailable(
            f"tsc stops before it checks any type, on the base too: {old[0].path}:{old[0].line}: "
            f'{one_line(old[0].message, 300)}\nMend that, or list the layer under "waive".'
        )
