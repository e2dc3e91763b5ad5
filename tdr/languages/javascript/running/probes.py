"""Putting into a source file a call before each statement, which records that its line ran."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from tdr.languages.shared.grammar import line_of, nodes

_LISTS = ("program", "statement_block", "switch_case", "switch_default")  # these hold statements side by side
_NEVER_RUN = ("ambient_declaration", "ERROR")
_DECLARATIONS = ("lexical_declaration", "variable_declaration", "class_declaration", "abstract_class_declaration")
_NO_WORK = ("import_statement", "empty_statement", "statement_block")
_NO_TYPE_CHECK = "// @ts-nocheck\n"
# In the oldest syntax, for any compiler. A process that a test starts with no variables has to load the recorder.
_RECORD = """
function {name}(line) {{
  var own = globalThis.process, file = {file};
  if (own && !own.tdrRan && own.getBuiltinModule) own.getBuiltinModule("module").createRequire(file)(file);
  if (own && own.tdrRan) own.tdrRan("{number} " + line);
}}
"""


@dataclass(frozen=True)
class Probe:
    node: Node  # a statement, or the expression that is an arrow function's body
    opening: str  # with {} for the call
    closing: str = ""

    @property
    def line(self) -> int:
        return line_of(self.node)


def probes_in(root: Node | None) -> Iterator[Probe]:
    """In the order of the source."""
    for node in nodes(root, skipping=_NEVER_RUN):
        parent = node.parent
        if not parent:
            continue
        if parent.type == "arrow_function" and node == parent.child_by_field_name("body") and node.type not in _LISTS:
            yield Probe(node, "({}, ", ")")
        elif _does_work(node) and parent.type in _LISTS:
            yield Probe(node, "{}; ")
        elif _does_work(node) and _is_a_lone_body(node, parent):
            yield Probe(node, "{{ {}; ", " }")


def with_probes(source: bytes, root: Node, number: int, recorder: Path) -> bytes:
    """`number` stands for the file in what the `recorder` writes."""
    name = f"__tdr{number}"
    first = next((node for node in root.children if node.type != "hash_bang_line"), root)
    openings = [(first.start_byte, _NO_TYPE_CHECK)]
    closings = []
    for probe in probes_in(root):
        openings.append((probe.node.start_byte, probe.opening.format(f"{name}({probe.line})")))
        closings.append((probe.node.end_byte, probe.closing))
    parts, done = [], 0
    for place, text in sorted([*reversed(closings), *openings], key=lambda insertion: insertion[0]):
        parts += [source[done:place], text.encode()]
        done = place
    record = _RECORD.format(name=name, number=number, file=json.dumps(str(recorder)))
    return b"".join([*parts, source[done:], record.encode()])


def _does_work(node: Node) -> bool:
    """Whether it is a statement that does something when it is reached. A function or a type is only defined."""
    if node.type == "export_statement":
        declaration = node.child_by_field_name("declaration")
        return bool(node.child_by_field_name("value")) or bool(declaration and declaration.type in _DECLARATIONS)
    if node.type == "expression_statement":
        return node.children[0].type not in ("string", "internal_module")  # "use strict", and a namespace
    is_statement = node.type.endswith("_statement") or node.type in _DECLARATIONS
    return is_statement and node.type not in _NO_WORK


def _is_a_lone_body(node: Node, parent: Node) -> bool:
    """Of an `if`, an `else` or a loop, with no braces."""
    bodies = (parent.child_by_field_name("consequence"), parent.child_by_field_name("body"))
    return parent.type == "else_clause" or (node in bodies and parent.type != "labeled_statement")
