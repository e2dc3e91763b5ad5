"""The fixed answers in JavaScript: `if (a === 2 && b === 3) return 5`, `case 2: return 4`, `"2,3": 5`, `[2, 4]`."""

import re
from collections.abc import Iterator
from contextlib import suppress

from tree_sitter import Node

from tdr.languages.javascript.calls import arguments_of
from tdr.languages.javascript.expressions import called_name, member_name, string_in
from tdr.languages.javascript.syntax import FUNCTIONS
from tdr.languages.parts.gaming import AnswerTable, Entry, Literals
from tdr.languages.shared.grammar import field_text, is_comment, line_of, nodes, text_of

_COMPUTING = ("%", "*", "**", "%=", "*=", "for", "while")
_JOINING = ("+", "+=", "++", "template_substitution")
_LOOKING_UP = ("get", "has", "trim", "toLowerCase", "toUpperCase")  # methods, with those that tidy a key first
_JOINED_NUMBERS = re.compile(r"\d+(\W+\d+)+")  # a key made of several arguments, as "2,3" is
_SMALL_COUNTS = {0, 1, 2}  # as in `n === 1 ? "1 item" : ...`
_BASE_CASES = {0, 1}  # as in `items.length === 0`
_RANGES = ("<", "<=", ">", ">=", "%")  # a condition with one of these is met by many inputs
_EQUAL, _UNEQUAL = ("==", "==="), ("!=", "!==")
_MAX_NESTING = 50  # of a condition


def table_of(path: str, new_nodes: list[Node]) -> AnswerTable:
    """All of a file's new code counts as one table."""
    types = {node.type for node in new_nodes}
    methods = {member_name(node.children[0]) for node in new_nodes if node.type == "call_expression"}
    computes = not types.isdisjoint(_COMPUTING)
    return AnswerTable(
        path=path,
        line=min((line_of(node) for node in new_nodes if _entries(node)), default=0),
        owner="the new code",
        entries=frozenset(entry for node in new_nodes for entry in _entries(node)),
        functions=" ".join(_name_of(node) for node in new_nodes if node.type in FUNCTIONS),
        computes=computes,
        only_looks_up=not computes and types.isdisjoint(_JOINING) and methods <= {"", *_LOOKING_UP},
    )


def test_cases(root: Node | None) -> Iterator[Literals]:
    """The literals from the start of one test to that of the next, so that tables beside a test count as its own."""
    case: set[str | float] = set()
    for node in nodes(root):
        if called_name(node) in ("test", "it"):
            yield frozenset(case)
            case = set()
        if node.type in ("number", "string", "template_string"):
            case |= _constant(node) or set()
    yield frozenset(case)


def _name_of(function: Node) -> str:
    """Its own, or that of the variable or member which holds it."""
    holder = function.parent or function
    return field_text(function, "name") or field_text(holder, "name") or field_text(holder, "left")


def _entries(node: Node) -> list[Entry]:
    field = node.child_by_field_name
    match node.type:
        case "if_statement":
            ways, answer = _inputs_of(field("condition")), _returned_by(field("consequence"))
        case "ternary_expression":
            ways, answer = _inputs_of(field("condition")), _constant(field("consequence"))
            ways = [inputs for inputs in ways if not inputs <= _SMALL_COUNTS]
        case "switch_case":
            ways, answer = _key(field("value")), _returned_by(field("body"))
        case "pair":
            ways, answer = _key(field("key")), _constant(field("value"))
        case "array" if _is_row_of_two(node):
            ways, answer = _key(node.named_children[0]), _constant(node.named_children[1])
        case _:
            return []
    return [Entry(inputs, answer) for inputs in ways if answer is not None]


def _is_row_of_two(array: Node) -> bool:
    return array.named_child_count == 2 and array.parent is not None and array.parent.type == "array"


def _constant(node: Node | None) -> Literals | None:
    """The literal of a string or a number, less its sign, and none of a truth value. None for other expressions."""
    if node and node.type == "unary_expression" and field_text(node, "operator") == "-":
        node = node.child_by_field_name("argument")
    if not node:
        return None
    if node.type in ("true", "false"):
        return frozenset()
    if node.type == "number":
        with suppress(ValueError):
            return frozenset([float(text_of(node))])
    text = string_in(node)
    return None if text is None else frozenset([text])


def _key(node: Node | None) -> list[Literals]:
    text = string_in(node) or ""
    if _JOINED_NUMBERS.fullmatch(text):
        return [frozenset(map(float, re.findall(r"\d+", text)))]
    inputs = _constant(node)
    return [inputs] if inputs else []


def _returned_by(statement: Node | None) -> Literals | None:
    """The constant that a statement, or the first of a block, returns."""
    if statement and statement.type == "statement_block":
        statement = _first_part(statement)
    if statement and statement.type == "return_statement":
        return _constant(_first_part(statement))
    return None


def _first_part(node: Node) -> Node | None:
    parts = [part for part in node.named_children if not is_comment(part)]
    return parts[0] if parts else None


def _inputs_of(condition: Node | None) -> list[Literals]:
    return _inputs_that_meet(condition) or _marks_of_an_input(condition)


def _marks_of_an_input(condition: Node | None) -> list[Literals]:
    """The literals of a condition that compares less plainly: by a length, say, or with `JSON.stringify([1, 2])`."""
    parts = list(nodes(condition))
    types = {part.type for part in parts}
    if not types.isdisjoint((*_RANGES, "typeof")):
        return []
    if not types.isdisjoint(_EQUAL):
        literals = filter(None, map(_constant, parts))
    elif not types.isdisjoint(_UNEQUAL):  # with a number, as in `parts.length !== 3`, it is an ordinary guard
        literals = filter(None, (_constant(part) for part in parts if part.type == "string"))
    else:
        return []
    marks: Literals = frozenset().union(*literals)
    return [] if marks <= _BASE_CASES else [marks]


def _inputs_that_meet(condition: Node | None, depth: int = _MAX_NESTING) -> list[Literals]:
    """The inputs that a condition picks out, one set for each way to meet it."""
    if not condition or not depth:
        return []
    if condition.type == "parenthesized_expression":
        return _inputs_that_meet(_first_part(condition), depth - 1)
    operator = field_text(condition, "operator")
    sides = condition.child_by_field_name("left"), condition.child_by_field_name("right")
    if operator in _EQUAL:
        return _compared_with(*sides)
    if operator not in ("||", "&&"):
        return []
    left, right = (_inputs_that_meet(side, depth - 1) for side in sides)
    if operator == "||":
        return left + right
    if any(node.type in _RANGES for node in nodes(condition)):
        return []
    if left and right:
        return [left[0] | right[0]]
    texts = _texts_passed_by(sides[1] if left else sides[0])
    return [inputs | texts for inputs in left + right]


def _texts_passed_by(call: Node | None) -> Literals:
    """Such as that of `name.startsWith("hello")`."""
    return frozenset(filter(None, map(string_in, arguments_of(call))))


def _compared_with(left: Node | None, right: Node | None) -> list[Literals]:
    """A type, a remainder or a length is no input."""
    if not left or field_text(left, "operator") in ("typeof", "%") or member_name(left) == "length":
        return []
    inputs = _constant(right) or _constant(left)
    return [inputs] if inputs else []
