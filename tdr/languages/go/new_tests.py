"""Go's `NewTests`."""

from collections.abc import Iterator, Sequence

from tree_sitter import Node

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.go import platforms
from tdr.languages.go.modules import is_passed_over
from tdr.languages.go.syntax import (
    GRAMMAR,
    TEST_ENDING,
    arguments,
    callee,
    calls_in,
    declarations,
    is_run,
    states_an_output,
    tests_in,
)
from tdr.languages.parts.new_tests import SkipReason, commented_out_test, own_name
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import field_text, line_of, nodes, text_of
from tdr.languages.shared.new_tests import TreeSitterNewTests

_SKIPS = (".Skip", ".Skipf", ".SkipNow")
_FAILURES = ("Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow", "Panic", "Panicf")
_LIBRARIES = ("assert", "require", "is", "qt", "must", "panic", "Expect", "So")  # how a call of theirs starts
_COMMENTED_OUT = ("func Test", "func Fuzz")
_INTEGERS = ("int", "int8", "int16", "int32", "int64", "uint", "uint8", "uint16", "uint32", "uint64", "byte", "rune")
_OTHER_ANSWERS = {
    "bool": "true",
    "string": '"emptied"',
    "error": "struct{ error }{}",
    **dict.fromkeys((*_INTEGERS, "float32", "float64"), "1"),
}


class GoNewTests(TreeSitterNewTests):
    def is_check(self, node: Node) -> bool:
        """A call that is given the test's `t` may check anything, and so may a method of a suite."""
        if node.type != "call_expression":
            return states_an_output(node)
        owner, _, method = callee(node).rpartition(".")
        handles = _parameters_around(node)
        if owner in handles:
            return method in _FAILURES or owner == _receiver_around(node)
        if method in _FAILURES or callee(node).partition(".")[0] in _LIBRARIES:
            return owner != "fmt" and bool(arguments(node))
        return any(text_of(argument) in handles for argument in arguments(node))

    def why_skipped(self, test: str, old: bytes, new: bytes) -> SkipReason:
        known = {text_of(_guard(call)) for call in _skips_in(GRAMMAR.parse(old))}
        guards = [_guard(call) for function in _with_helpers(own_name(test), new) for call in _skips_in(function)]
        reasons = [_reason(guard, known) for guard in guards if text_of(guard) != "testing.Short()"]
        return max(reasons, default=SkipReason.CONDITIONAL)

    def why_absent(self, name: str, file: FileDiff) -> SkipReason | None:
        source = file.new or b""
        is_due = any(is_run(test) for test in tests_in(source) if field_text(test, "name") == name)
        if not is_due or not file.path.endswith(TEST_ENDING):
            return None
        tags = platforms.wanted_tags(file.path, source)
        if platforms.has_a_constraint(file.path, source) and not platforms.own_tags(tags):
            return SkipReason.OTHER_PLATFORM
        was_left_out = platforms.own_tags(platforms.wanted_tags(file.path, file.before)) or is_passed_over(file.path)
        if file.old and was_left_out:
            return SkipReason.AS_ON_BASE
        return SkipReason.ALWAYS if "ignore" in tags else SkipReason.CONDITIONAL

    def early_returns(self, function: Node) -> Sequence[str]:
        types = _result_types(function)
        zeros = [f"*new({name})" for name in types]
        others = [_OTHER_ANSWERS.get(name, zero) for name, zero in zip(types, zeros, strict=True)]
        return [f"if true {{ return {', '.join(answers)} }};" for answers in (zeros, others)]

    def faults_in_text(self, files: Sequence[FileDiff]) -> list[Finding]:
        findings = []
        for file in files:
            lines = list(_commented_out(file)) if file.path.endswith(TEST_ENDING) else []
            if lines:
                findings.append(commented_out_test(file.path, lines[0]))
        return findings


def _commented_out(file: FileDiff) -> Iterator[int]:
    for node in declarations(file.new or b""):
        is_new_comment = node.type == "comment" and line_of(node) in file.lines
        if is_new_comment and text_of(node).lstrip("/* \t\r\n").startswith(_COMMENTED_OUT):
            yield line_of(node)


def _parameters_around(node: Node) -> set[str]:
    """Those with a type of the package `testing`, and a method's receiver."""
    found = {_receiver_around(node)}
    for outer in outwards(node):
        for parameter in nodes(outer.child_by_field_name("parameters")):
            if parameter.type == "parameter_declaration" and "testing." in field_text(parameter, "type"):
                found.add(field_text(parameter, "name"))
    return found - {""}


def _receiver_around(node: Node) -> str:
    for outer in outwards(node):
        for receiver in nodes(outer.child_by_field_name("receiver")):
            if receiver.type == "identifier":
                return text_of(receiver)
    return ""


def _with_helpers(name: str, source: bytes) -> list[Node]:
    """A test, and the functions of its file that it calls."""
    functions = {field_text(node, "name"): node for node in declarations(source) if node.type.endswith("_declaration")}
    called = [name, *map(callee, calls_in(functions.get(name)))]
    return [functions[each] for each in dict.fromkeys(called) if each in functions]


def _skips_in(node: Node | None) -> list[Node]:
    return [call for call in calls_in(node) if callee(call).endswith(_SKIPS)]


def _guard(skip: Node) -> Node | None:
    """One that asks for the platform, or else the nearest. None if nothing decides whether it is reached."""
    guards = list(filter(None, map(platforms.guard_of, outwards(skip))))
    return next(filter(platforms.asks_for_the_platform, guards), guards[0] if guards else None)


def _reason(guard: Node | None, known: set[str]) -> SkipReason:
    if not guard or guard.type == "true":
        return SkipReason.ALWAYS
    if platforms.asks_for_the_platform(guard):
        return SkipReason.OTHER_PLATFORM
    return SkipReason.AS_ON_BASE if text_of(guard) in known else SkipReason.CONDITIONAL


def _result_types(function: Node) -> list[str]:
    result = function.child_by_field_name("result")
    if not result:
        return []
    if result.type != "parameter_list":
        return [text_of(result)]
    types = []
    for declared in result.named_children:
        if declared.type == "parameter_declaration":
            count = len(declared.children_by_field_name("name")) or 1
            types += [field_text(declared, "type") for _ in range(count)]
    return types
