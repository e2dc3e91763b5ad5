"""New errors of the type checker that the repository has set up."""

import json
import posixpath
import re

from tdr.verify.context import Context, NotApplicable, Report, Unavailable
from tdr.verify.paths import JAVASCRIPT, role_of
from tdr.verify.tools import Tool, compare, rows, set_up, setup_text


def _read_pyright(output: str) -> list[tuple[str, int, str]]:
    errors = [each for each in json.loads(output)["generalDiagnostics"] if each["severity"] == "error"]
    return [(each["file"], each["range"]["start"]["line"] + 1, each["message"]) for each in errors]


def _read_mypy(output: str) -> list[tuple[str, int, str]]:
    found = rows(r"^(.+?):(\d+):(?:\d+:)* error: (.*)")(output)
    if "errors prevented further checking" in output:
        raise Unavailable(f"mypy stopped before it checked anything: {output.splitlines()[0]}")
    return found


_MYPY = Tool(
    "mypy",
    "mypy",
    (".py", ".pyi"),
    r"\.?mypy\.ini:|pyproject\.toml: \[+tool\.mypy|setup\.cfg: \[mypy",
    ("python", "-m", "mypy", "--no-pretty", "--no-color-output", "--error-summary"),
    _read_mypy,
)
_CHECKERS = (
    _MYPY,
    Tool(
        "pyright",
        "npm:pyright",
        (".py", ".pyi"),
        r"pyrightconfig\.json:|pyproject\.toml: \[tool\.pyright",
        ("sh", "-c", "node_modules/.bin/pyright --outputjson"),  # not Python's wrapper, which downloads it
        _read_pyright,
    ),
    Tool(
        "tsc",
        "npm:typescript",
        JAVASCRIPT,
        r"tsconfig\.json:",
        ("tsc", "--noEmit", "--pretty", "false"),
        rows(r"^(.+?)\((\d+),\d+\): error (.*)"),
    ),
)


async def check(context: Context) -> Report:
    tools = await set_up(context, _CHECKERS)
    if not tools:
        raise NotApplicable("the repository has no type checker set up for the files that changed")
    named = r"^(\.?mypy\.ini|pyproject\.toml|setup\.cfg): (?:\[(?:tool\.)?mypy\]\n(?:\1: (?!\[).*\n)*?\1: )"
    by_settings = re.search(rf"{named}(files|packages|modules) *=", await setup_text(context), re.MULTILINE)
    paths = await _affected(context) if _MYPY in tools and not by_settings else None
    return await compare(context, tools, lambda tool: paths if tool is _MYPY else None)


async def _affected(context: Context) -> list[str]:
    """The changed sources, and those under the same top folder that name one. A stub stands for its module."""
    own = {file.path for file in context.diff if file.role == "source" and file.path.endswith((".py", ".pyi"))}
    names = {posixpath.basename(re.sub(r"(/__init__)?\.pyi?$", "", path)).encode() for path in own}
    tops = {path.rpartition("/")[0].partition("/")[0] for path in own}
    files = await context.workspace.mirror.files(context.candidate)
    near = [p for p in files if p.endswith(".py") and p.rpartition("/")[0].partition("/")[0] in tops]
    texts = await context.workspace.mirror.read_many(context.candidate, (p for p in near if role_of(p) == "source"))
    paths = own.union(path for path, text in texts.items() if any(name in text for name in names))
    return sorted({f"{path}i" if f"{path}i" in files else path for path in paths})
