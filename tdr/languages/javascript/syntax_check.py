"""Which program says whether a JavaScript or TypeScript file parses."""

import re
import shutil
from collections.abc import Sequence

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.javascript.files import JAVASCRIPT, PLAIN_JAVASCRIPT
from tdr.languages.shared import grammar
from tdr.languages.shared.check_tool import CheckTool
from tdr.languages.shared.syntax_check import syntax_check

_NEEDS_COMPILER = {"jsx_element", "jsx_self_closing_element", "decorator"}
_MODULE_LINE = re.compile(r"""^(import|export)( +\w| *[{*"'])""", re.MULTILINE)  # for a file that does not parse

_NODE_ERROR = r":(?P<line>\d+)\n(?:.*\n){1,4}?(?P<message>SyntaxError: .*)"
_AS_SCRIPT = syntax_check("node --check", 'node --check "$file"', _NODE_ERROR)
# Given a module by its path, in a package with no "type", Node finds no error.
_AS_MODULE = syntax_check("node --check", 'node --input-type=module --check <"$file"', _NODE_ERROR)
_ESBUILD = syntax_check(
    "esbuild",
    'esbuild "$file" --loader:.js=jsx --log-level=error --color=false --outfile=/dev/null',
    r"\[ERROR\] (?P<message>.*)\s+.*:(?P<line>\d+):\d+:",
    package="npm:esbuild",
)


def plan_syntax_checks(files: Sequence[FileDiff]) -> tuple[frozenset[str], dict[CheckTool, list[str]]]:
    """The paths that are known to parse, and for each tool those that it must try.

    What Node cannot run as it is goes to tree-sitter. That misreads some valid code, so esbuild has the last word.
    """
    parsed = set()
    paths_by_tool: dict[CheckTool, list[str]] = {}
    for file in files:
        root = grammar.read(file.typed_path, file.new or b"")
        if root is None:
            continue
        tool = _tool_for(file, root)
        if tool is _ESBUILD and not root.has_error:
            parsed.add(file.path)
        elif tool and shutil.which("node"):
            paths_by_tool.setdefault(tool, []).append(file.path)
    return frozenset(parsed), paths_by_tool


def _tool_for(file: FileDiff, root: Node) -> CheckTool | None:
    if not file.typed_path.endswith(PLAIN_JAVASCRIPT):
        return _ESBUILD if file.path.endswith(JAVASCRIPT) else None  # esbuild goes by the suffix
    if "@flow" in file.new_text:
        return None  # only Babel reads Flow's types
    if any(node.type in _NEEDS_COMPILER for node in grammar.nodes(root)):
        return _ESBUILD
    if _is_module(file, root):
        return _AS_MODULE
    return _AS_SCRIPT


def _is_module(file: FileDiff, root: Node) -> bool:
    if file.path.endswith(".cjs"):
        return False
    if root.has_error:
        return bool(_MODULE_LINE.search(file.new_text))
    return any(node.type in ("import_statement", "export_statement") for node in root.children)
