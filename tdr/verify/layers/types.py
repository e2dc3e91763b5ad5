"""New errors of the type checker that the repository has set up."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from tdr.findings import NotApplicable, Unavailable
from tdr.languages.javascript import typescript
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.paths import role_of
from tdr.languages.shared.tools import Comparisons, Tool, changed, rows, set_up, setup_text
from tdr.sandbox import ProcessResult
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage


def _read_pyright(output: str) -> list[tuple[str, int, str]]:
    errors = [each for each in json.loads(output)["generalDiagnostics"] if each["severity"] == "error"]
    return [(each["file"], each["range"]["start"]["line"] + 1, each["message"]) for each in errors]


def _read_mypy(output: str) -> list[tuple[str, int, str]]:
    found = rows(r"^(.+?):(\d+):(?:\d+:)* error: (.*)")(output)
    if "errors prevented further checking" in output:
        raise Unavailable(f"mypy stopped before it checked anything: {output.splitlines()[0]}")
    return found


def _read_by_pyright(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    """It only counts them, and "." stands for them all."""
    return ["."] if json.loads(result.output)["summary"]["filesAnalyzed"] else []


def _read_by_mypy(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    return re.findall(r"^LOG: +Parsing (.*) \(\S+\)$", result.errors, re.MULTILINE)


_PYTHON = (".py", ".pyi")
_IMPORT = re.compile(rb"^[ \t]*(?:from \S+ import (?:\([^)]*|.*)|import .*)", re.MULTILINE)
_MYPY_COMMAND = "python -m mypy --no-pretty --no-color-output --error-summary"
# Of its log, only the lines that name the project's files are kept. Its workers cannot connect in the sandbox.
_MYPY_LOGGED = f"""log=$(mktemp); MYPY_NUM_WORKERS=0 {_MYPY_COMMAND} --verbose "$@" 2>"$log"; status=$?
awk '!/^(LOG:|$)/ || (/^LOG: +Parsing / && !/site-packages/)' "$log" >&2; exit $status"""
_MYPY = Tool(
    "mypy",
    "mypy",
    _PYTHON,
    r"\.?mypy\.ini:|pyproject\.toml: \[+tool\.mypy|setup\.cfg: \[mypy",
    ("sh", "-c", _MYPY_LOGGED, "sh"),
    _read_mypy,
    shown=_MYPY_COMMAND,
    files=_read_by_mypy,
)
_PYRIGHT = Tool(
    "pyright",
    "npm:pyright",
    _PYTHON,
    r"pyrightconfig\.json:|pyproject\.toml: \[tool\.pyright",
    ("sh", "-c", "node_modules/.bin/pyright --outputjson"),  # not Python's wrapper, which downloads it
    _read_pyright,
    files=_read_by_pyright,
)


async def check(context: Context) -> LayerReport:
    tools, results = await set_up(context, (_MYPY, _PYRIGHT)), Comparisons(context)
    for tool in tools:
        await results.add(tool, await _mypy_paths(context) if tool is _MYPY else None)
    due = changed(context, _PYTHON) if tools else []
    also_read = frozenset(file.path for file in due if "." in results.files and file.path == file.typed_path)
    if await typescript.check(context, results):
        due += changed(context, JAVASCRIPT)
    if not due:
        raise NotApplicable("the repository has no type checker set up for the files that changed")
    return results.report(due, also_read)


async def _mypy_paths(context: Context) -> list[str] | None:
    """None if its settings name the files."""
    named = r"^(\.?mypy\.ini|pyproject\.toml|setup\.cfg): (?:\[(?:tool\.)?mypy\]\n(?:\1: (?!\[).*\n)*?\1: )"
    by_settings = re.search(rf"{named}(files|packages|modules) *=", await setup_text(context), re.MULTILINE)
    if by_settings:
        return None
    paths, targets = await _affected(context), await _own_targets(context)
    return [path for path in paths if not targets or any(_is_under(path, target) for target in targets)]


async def _own_targets(context: Context) -> set[str]:
    """The paths that the project's own commands give mypy, as in `mypy src`. Empty if one gives it the whole tree."""
    commands = re.findall(r"^[^#\n]*?[\s\"'/]mypy[\"',]*[ \t]([^#\n]*)", await setup_text(context), re.MULTILINE)
    words = {posixpath.normpath(word) for command in commands for word in re.findall(r"[\w./-]+", command)}
    files = [path for path in await context.workspace.mirror.files(context.base) if path.endswith(_PYTHON)]
    return set() if "." in words else {word for word in words if any(_is_under(path, word) for path in files)}


def _is_under(path: str, target: str) -> bool:
    return path == target or path.startswith(f"{target}/")


async def _affected(context: Context) -> list[str]:
    """The changed sources, and the others that name one. A stub stands for its module."""
    own = {file.path for file in context.diff if file.role == "source" and file.path.endswith(_PYTHON)}
    names = {posixpath.basename(re.sub(r"(/__init__)?\.pyi?$", "", path)).encode() for path in own}
    tops = set(map(_top_folder, own))
    files = await context.workspace.mirror.files(context.candidate)
    sources = [path for path in files if path.endswith(".py") and role_of(path) == "source"]
    uses = Counter(map(posixpath.basename, sources))

    def is_checkable(path: str) -> bool:
        """mypy refuses two modules of one name, as in `examples/*/app.py`."""
        top = _top_folder(path)
        return top in tops or f"{top}/__init__.py" in files or uses[posixpath.basename(path)] == 1

    def is_affected(path: str, text: bytes) -> bool:
        if _top_folder(path) not in tops:
            return any(names.intersection(re.findall(rb"\w+", line)) for line in _IMPORT.findall(text))
        return any(name in text for name in names)

    texts = await context.workspace.mirror.read_many(context.candidate, filter(is_checkable, sources))
    paths = own.union(path for path, text in texts.items() if is_affected(path, text))
    return sorted({f"{path}i" if f"{path}i" in files else path for path in paths})


def _top_folder(path: str) -> str:
    return path.rpartition("/")[0].partition("/")[0]


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
