"""Tests that live in files which are otherwise free to change: Rust's `#[test]`, doctests, and the like."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tdr.languages.diff import FileDiff
from tdr.languages.meaning import same_meaning
from tdr.languages.python.old_tests.additions import weakened_definition, weakening
from tdr.languages.python.syntax import functions, parse
from tdr.languages.results import TestRun, family
from tdr.languages.shared import grammar, growth
from tdr.languages.shared.grammar import Shape

_PYTHON_EXAMPLE = re.compile(r"^ *>>> (.*)\n((?: *(?!>>>|\"\"\"|''')\S.*\n)*)", re.MULTILINE)
_RUST_EXAMPLE = re.compile(r"^\s*//[/!] ?```(.*\n(?:\s*//[/!].*\n)*?)\s*//[/!] ?```", re.MULTILINE)
_NO_TEST = re.compile(r"text|ignore|sh|bash|console|toml|json")
# How a test opens in Rust, Zig and D, for a file that no parser of TDR's reads.
_OPENING = re.compile(r"^\s*(#\[(\w+::)*test\b|test \"|unittest\s*\{)", re.MULTILINE)
_IN_SOURCE = [b"import", b".", b"meta", b".", b"vitest"]


def rewritten(file: FileDiff, diff: Sequence[FileDiff]) -> str:
    """What the edit does to the tests that the file's syntax shows it to hold; empty if it keeps them."""
    if not file.old or not file.language or same_meaning(file):
        return ""
    old, new = (grammar.shape_of(file.typed_path, source or b"") for source in (file.old, file.new))
    if not old or not new:
        holds_tests = _OPENING.search(file.old_text) or "import.meta.vitest" in file.old_text
        return "holds tests, and no parser of TDR's can read it" if holds_tests and file.removed else ""
    if file.new is None and not any(other.moved == file.old for other in diff):
        return "holds tests, and is deleted" if any(_tests_in(old)) else ""
    return _lost_test(old, file, diff) or _lost_example(file, diff)


def _lost_test(old: Shape, file: FileDiff, diff: Sequence[FileDiff]) -> str:
    """A test may move to another file, and gain statements at its end."""
    if not (before := list(_tests_in(old))):
        return ""
    shapes = (grammar.shape_of(other.typed_path, other.new) for other in diff if other.new)
    after = [test for shape in shapes if shape for test in _tests_in(shape)]
    kept = {test.key for test in after}
    for test in before:
        if test.key not in kept and not any(_extends(test, other) for other in after):
            return f"changes or removes the test code at line {test.line}"
    used = {word for test in before for word in test.words()}
    defined = Counter(map(_defined_name, after)) - Counter(map(_defined_name, before))
    hiding = sorted(name for name in defined if name and name in used)
    return f"defines `{hiding[0].decode()}` among its tests, which hides the one that they used" if hiding else ""


def _extends(old: Shape, new: Shape) -> bool:
    if old.type != new.type:
        return False
    if old.type in ("use_declaration", "if_statement"):  # Vitest's are run as the base wrote them, too
        return not growth.loss(old, new)
    *opening, closing = old.words()
    return closing == b"}" and new.words()[: len(opening)] == opening and not growth.loss(old, new)


def _defined_name(item: Shape) -> bytes:
    """Of a helper or a macro. A test's own name hides nothing that a test calls."""
    if item.type not in ("function_item", "macro_definition", "const_item", "static_item"):
        return b""
    return next((child.text for child in item.children if child.type == "identifier"), b"")


def _tests_in(shape: Shape, in_test_module: bool = False) -> Iterator[Shape]:
    """Each test, and each other item of a module of tests."""
    for item in shape.children:
        is_marked = item.type == "attributed" and any(map(_marks_a_test, item.children[:-1]))
        inner = item.children[-1] if item.type == "attributed" else item
        if inner.type == "mod_item":
            yield from item.children[:-1] if is_marked else ()
            yield from _tests_in(inner.children[-1], in_test_module or is_marked)
        elif is_marked or (in_test_module and item.children) or _is_vitest_block(item):
            yield item


def _marks_a_test(attribute: Shape) -> bool:
    words = attribute.words()
    return b"not ( test" not in b" ".join(words) and bool({b"test", b"rstest", b"test_case"}.intersection(words))


def _is_vitest_block(item: Shape) -> bool:
    return item.type == "if_statement" and item.children[1].words()[1:-1] == _IN_SOURCE


def _lost_example(file: FileDiff, diff: Sequence[FileDiff]) -> str:
    if file.language_name != "rust":
        return ""
    kept = {example for other in diff if other.language_name == "rust" for example in _rust_examples(other.new_text)}
    return "changes or removes a doctest" if _rust_examples(file.old_text) - kept else ""


def _rust_examples(text: str) -> set[tuple[str, ...]]:
    examples = _RUST_EXAMPLE.findall(text.replace("\r", ""))
    return {tuple(example.split()) for example in examples if not _NO_TEST.match(example)}


def rewritten_since(base: TestRun, file: FileDiff) -> str:
    """The same, for the tests that the base's run found in a file whose path does not mark it as a test."""
    names = {family(test).partition("::")[2] for test in base.passed() if base.tests[test].file == file.path}
    if not names or file.new is None:
        return ""
    if file.language_name not in ("python", ""):
        return "" if "import.meta.vitest" in file.old_text else weakening(file)
    old, new = (dict(functions(module)) if (module := parse(source)) else {} for source in (file.old, file.new))
    for name in sorted(names & old.keys() & new.keys()):
        if fault := weakened_definition(old[name], new[name]):
            return fault
    return rewritten_doctest(file)


def rewritten_doctest(file: FileDiff) -> str:
    old, new = (
        {(call.strip(), *result.split()) for call, result in _PYTHON_EXAMPLE.findall(text.replace("\r", ""))}
        for text in (file.old_text, file.new_text)
    )
    calls = sorted({example[0] for example in old - new} & {example[0] for example in new - old})
    if calls:
        return f"now expects another result of the doctest `{calls[0]}`"
    skipped = sorted(
        call for call, *_ in new - old if "+SKIP" in call and _bare(call) in {each[0] for each in old - new}
    )
    if skipped:
        return f"now skips the doctest `{_bare(skipped[0])}`"
    dropped = sorted(call for call, *result in old - new if result and _calls_what_is_left(call, file))
    return f"no longer has the doctest `{dropped[0]}`" if dropped and new <= old and not same_meaning(file) else ""


def _bare(call: str) -> str:
    return call.partition("# doctest")[0].strip()


def _calls_what_is_left(call: str, file: FileDiff) -> bool:
    """An example may go with the function that it shows."""
    module = parse(file.new)
    return any(f"{function.name}(" in call for _, function in functions(module)) if module else False
