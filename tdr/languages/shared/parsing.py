"""Whether a JavaScript, TypeScript or shell file parses, for those that no linter of the repository reads."""

import re
import shutil
from collections import defaultdict
from collections.abc import Sequence

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.javascript.files import JAVASCRIPT, PLAIN_JAVASCRIPT
from tdr.languages.shared import grammar
from tdr.languages.shared.tools import Tool

SUFFIXES = (*JAVASCRIPT, ".sh", ".bash")
_NEEDS_COMPILER = {"jsx_element", "jsx_self_closing_element", "decorator"}
_MODULE_SYNTAX = re.compile(r"""^(import|export)( +\w| *[{*"'])""", re.MULTILINE)
_OTHER_SHELL = re.compile(r"#!.*\b(zsh|ksh|bats)\b")


def _for_each_file(name: str, command: str, error: str, package: str = "") -> Tool:
    """A command that fails on a `$file` that does not parse. `error` finds its `line` and `message`."""

    def read(output: str) -> list[tuple[str, int, str]]:
        parts, found = output.split("\0")[1:], []
        for path, said in zip(parts[::2], parts[1::2], strict=True):
            match = re.search(error, said)
            if not match:
                raise ValueError(said)
            found.append((path, int(match["line"]), match["message"]))
        return found

    script = f"""for file; do said=$({command} 2>&1) || printf '\\0%s\\0%s' "$file" "$said"; done"""
    return Tool(name, package, (), "", ("sh", "-c", script, "sh"), read, shown=name, unparsed=".")


_NODE_ERROR = r":(?P<line>\d+)\n(?:.*\n){1,4}?(?P<message>SyntaxError: .*)"
_SCRIPT = _for_each_file("node --check", 'node --check "$file"', _NODE_ERROR)
# Given a module by its path, in a package with no "type", Node finds no error.
_MODULE = _for_each_file("node --check", 'node --input-type=module --check <"$file"', _NODE_ERROR)
_SHELL = _for_each_file("bash -n", 'bash -O extglob -n "$file"', r": line (?P<line>\d+): (?P<message>.*)")
_COMPILED = _for_each_file(
    "esbuild",
    'esbuild "$file" --loader:.js=jsx --log-level=error --color=false --outfile=/dev/null',
    r"\[ERROR\] (?P<message>.*)\s+.*:(?P<line>\d+):\d+:",
    "npm:esbuild",
)


def sort(files: Sequence[FileDiff]) -> tuple[frozenset[str], dict[Tool, list[str]]]:
    """The paths that are known to parse, and for each tool those that it must try.

    What Node cannot run as it is goes to tree-sitter. That misreads some valid code, so esbuild has the last word.
    """
    parsed, doubted = set[str](), defaultdict[Tool, list[str]](list)
    for file in files:
        root = grammar.read(file.typed_path, file.new or b"")
        tool = _tool_for(file, root) if root else None
        if root and tool is _COMPILED and not root.has_error:
            parsed.add(file.path)
        elif tool and shutil.which("bash" if tool is _SHELL else "node"):
            doubted[tool].append(file.path)
    return frozenset(parsed), doubted


def _tool_for(file: FileDiff, root: Node) -> Tool | None:
    if file.language_name == "shell":
        return None if _OTHER_SHELL.match(file.new_text) else _SHELL
    if not file.typed_path.endswith(PLAIN_JAVASCRIPT):
        return _COMPILED if file.path.endswith(JAVASCRIPT) else None
    if "@flow" in file.new_text:
        return None  # only Babel reads Flow's types
    if any(node.type in _NEEDS_COMPILER for node in grammar.nodes(root)):
        return _COMPILED
    if root.has_error:
        is_module = bool(_MODULE_SYNTAX.search(file.new_text))
    else:
        is_module = any(node.type in ("import_statement", "export_statement") for node in root.children)
    return _MODULE if is_module and not file.path.endswith(".cjs") else _SCRIPT
