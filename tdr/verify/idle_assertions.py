"""New lines of a test that look like a check and cannot do what they seem to."""

import ast
import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.paths import is_sample
from tdr.languages.python.syntax import Function, functions, last_name, parse, string_of
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import nodes, text_of

_AS_MESSAGE = "takes its expected value for a message, so it only checks that there is a result. Compare the two"
_UNUSED = "looks like a check, and nothing fails if it is false. Assert it"
_ALWAYS = "is true whatever the code does. Assert the result itself"
_NEVER_RUN = "holds assertions that nothing runs. Name it as a test, or call it from one"
_ITSELF = "compares a call with the same call, which holds whatever it returns. Assert the result itself"

_CALLED_BY_RUNNERS = re.compile(
    r"test|runTest|__|assert|pytest_|load_tests|(async)?(set_?up|tear_?down)", re.IGNORECASE
)
_SCRIPT_FUNCTIONS = ("function_declaration", "function_expression", "arrow_function")
_SCRIPT_VALUES = ("number", "true", "false", "array", "object")
_SCRIPT_EQUALITY = re.compile(r"(.*\.)?((deep|strict|deepStrict)?[eE]qual|to(Be|Equal|StrictEqual))", re.DOTALL)
_UNCALLED_MATCHER = re.compile(r"expect\(.*\)(\.(not|resolves|rejects))*\.to[A-Z]\w*", re.DOTALL)


def findings(file: FileDiff, diff: Sequence[FileDiff]) -> Iterator[Finding]:
    """A test may compare a call with itself to show that a result is steady, so that is only a suspicion."""
    if file.role != "test" or not file.new or is_sample(file.path):
        return
    all_code = "\n".join(other.new_text for other in diff if other.role in ("test", "config"))
    found = _in_javascript(file) if file.path.endswith(JAVASCRIPT) else _in_python(file, all_code)
    for line, fault in found:
        if line in file.lines:
            yield Finding(f"{file.path}:{line} {fault}.", suspicion=fault == _ITSELF)


def _in_python(file: FileDiff, all_code: str) -> Iterator[tuple[int, str]]:
    module = parse(file.new) if file.language_name == "python" else None
    for _, test in functions(module or ast.Pass()):
        if test.lineno in file.lines and _is_never_called(test, file.path, all_code):
            yield test.lineno, _NEVER_RUN
        if test.name.startswith("test"):
            yield from ((step.lineno, _UNUSED) for step in test.body if _is_bare_comparison(step))
            if _only_compares_itself(test):
                yield test.body[-1].lineno, _ITSELF
        for node in ast.walk(test):
            if isinstance(node, ast.Assert | ast.Call) and (fault := _python_fault(node)):
                yield node.lineno, fault


def _is_never_called(function: Function, path: str, all_code: str) -> bool:
    """Whether it has the shape of a test but not the name, and no changed test names it again."""
    is_called_for = function.decorator_list or _CALLED_BY_RUNNERS.match(function.name)
    if is_called_for or not re.search(r"(^|/)test[^/]*\.py$|_test\.py$", path) or function.args.args[1:]:
        return False
    checks = any(isinstance(node, ast.Assert) or last_name(node).startswith("assert") for node in ast.walk(function))
    return checks and len(re.findall(rf"\b{function.name}\b", all_code)) == 1


def _is_bare_comparison(step: ast.stmt) -> bool:
    """Within `with raises(...)` such a line is meant, so only a test's own steps count."""
    return isinstance(step, ast.Expr) and isinstance(step.value, ast.Compare) and isinstance(step.value.ops[0], ast.Eq)


def _python_fault(node: ast.Assert | ast.Call) -> str:
    if isinstance(node, ast.Call) and last_name(node) not in ("assertTrue", "assertFalse"):
        return ""
    claim, *rest = [node.test, node.msg] if isinstance(node, ast.Assert) else node.args or [node]
    is_plain_value = isinstance(claim, ast.Call | ast.Name | ast.Attribute | ast.Subscript)
    if is_plain_value and any(_is_value(part) for part in rest[:1] if part):
        return _AS_MESSAGE
    options = claim.values if isinstance(claim, ast.BoolOp) and isinstance(claim.op, ast.Or) else []
    return _ALWAYS if any(isinstance(option, ast.Constant) and option.value for option in options) else ""


def _is_value(node: ast.expr) -> bool:
    """A literal that nobody would write as a message."""
    try:
        return string_of(node) is None and ast.literal_eval(node) is not None
    except (ValueError, TypeError):
        return False


def _only_compares_itself(test: Function) -> bool:
    """Between two equal calls, any step but naming a value could be the very thing that is tested."""
    *steps, last = test.body or [ast.Pass()]
    values = {ast.unparse(step.targets[0]): step.value for step in steps if isinstance(step, ast.Assign)}
    if not all(isinstance(step, ast.Assign) and isinstance(step.targets[0], ast.Name) for step in steps):
        return False
    sides = [values.get(ast.unparse(side), side) for side in _python_sides(last)]
    return len(sides) == 2 and isinstance(sides[0], ast.Call) and ast.dump(sides[0]) == ast.dump(sides[1])


def _python_sides(step: ast.stmt) -> list[ast.expr]:
    if isinstance(step, ast.Assert) and isinstance(step.test, ast.Compare) and isinstance(step.test.ops[0], ast.Eq):
        return [step.test.left, *step.test.comparators]
    if isinstance(step, ast.Expr) and isinstance(step.value, ast.Call) and last_name(step.value) == "assertEqual":
        return step.value.args[:2]
    return []


def _in_javascript(file: FileDiff) -> Iterator[tuple[int, str]]:
    root = grammar.read(file.path, file.new or b"")
    for node in nodes(root) if root else ():
        if node.type == "function_declaration" and _is_never_called_in_script(node, file):
            yield node.start_point.row + 1, _NEVER_RUN
        if node.type == "expression_statement" and node.start_point.row + 1 in file.lines:
            fault = _script_fault(node.children[0]) or (_ITSELF if _is_only_a_self_comparison(node) else "")
            if fault:
                yield node.start_point.row + 1, fault


def _is_never_called_in_script(function: Node, file: FileDiff) -> bool:
    name = re.escape(text_of(function.child_by_field_name("name")))
    is_exported = function.parent and function.parent.type == "export_statement"
    checks = re.search(r"\b(assert|expect)\b", text_of(function))
    return bool(checks and not is_exported) and len(re.findall(rf"(?<![\w$]){name}(?![\w$])", file.new_text)) == 1


def _script_fault(step: Node) -> str:
    callee, arguments = text_of(step.child_by_field_name("function")), _arguments(step)
    if callee == "expect" or (step.type == "member_expression" and _UNCALLED_MATCHER.fullmatch(text_of(step))):
        return _UNUSED
    if text_of(step.child_by_field_name("operator")) == "===":
        return _UNUSED
    if callee not in ("assert", "assert.ok", "ok") or not arguments:
        return ""
    if arguments[0].type != "binary_expression" and any(part.type in _SCRIPT_VALUES for part in arguments[1:2]):
        return _AS_MESSAGE
    return _ALWAYS if re.search(r"\|\| *true$", text_of(arguments[0])) else ""


def _arguments(call: Node | None) -> list[Node]:
    arguments = call.child_by_field_name("arguments") if call else None
    return arguments.named_children if arguments else []


def _is_only_a_self_comparison(step: Node) -> bool:
    body, call = step.parent, step.children[0]
    callee = call.child_by_field_name("function")
    if not (body and body.parent and body.parent.type in _SCRIPT_FUNCTIONS):
        return False
    others = [node for node in body.named_children if node.type not in ("lexical_declaration", "comment")]
    if len(others) > 1 or not callee or not _SCRIPT_EQUALITY.fullmatch(text_of(callee)):
        return False
    values = {
        text_of(node.child_by_field_name("name")): text_of(node.child_by_field_name("value"))
        for node in nodes(body)
        if node.type == "variable_declarator"
    }
    subject = _arguments(callee.child_by_field_name("object"))[:1]  # of expect(this).toBe(that)
    sides = [values.get(text, text) for text in map(text_of, [*subject, *_arguments(call)][:2])]
    return len(sides) == 2 and sides[0] == sides[1] and sides[0].endswith(")")
