"""Rust's tests also live in source files: in items marked `#[test]`, and in the examples of doc comments."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, takewhile
from operator import eq

from tree_sitter import Node

from tdr.encoding import encode
from tdr.languages.diff import FileDiff
from tdr.languages.paths import is_test_path
from tdr.languages.rust.conditions import is_test_code
from tdr.languages.rust.syntax import GRAMMAR, SYNTAX, TEST_ATTRIBUTES, arguments_in, macro_name
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import Grammar, nodes, text_of
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.outlines import OutlineReader, Parts, enclosed
from tdr.languages.shared.shapes import ATTRIBUTED, Shape

_GROWTH = GrowthRules(
    blocks=("source_file", "block", "declaration_list"),
    functions=("function_item", "closure_expression"),
    tables=("array_expression",),
    imports=("use_declaration",),
    arguments=("arguments",),
)

_OPERANDS = {"assert": 1, "assert_eq": 2, "assert_ne": 2}  # the arguments before the message
_HELPERS = ("function_item", "macro_definition", "const_item", "static_item")
_CLOSING = frozenset((b"}", b";"))
_DEFINING = frozenset((b"fn", b"const", b"static", b"use", b"mod", b"struct", b"enum", b"impl"))  # for the whole block
_DOC_MARKS = ("///", "//!")
_FENCE = "```"
_EXAMPLES_NOT_RUN = {"text", "ignore", "sh", "shell", "bash", "console", "toml", "json"}


@dataclass(frozen=True)
class _Example:
    """One in a doc comment."""

    tags: frozenset[str]  # after its fence, such as `should_panic`
    code: str  # with its hidden lines

    @cached_property
    def function(self) -> Shape | None:
        """With its code as the body. None if that does not parse."""
        file = SYNTAX.shape("example.rs", encode(f"fn example() {{\n{self.code}\n}}"))
        return file.children[0] if file and len(file.children) == 1 else None


class _RustOutline(OutlineReader):
    def test_name(self, statement: Node) -> str:
        """Also for a macro among tests that is given a name first, as in `check!(empty, "", 0);`."""
        call = statement.children[0] if statement.type == "expression_statement" else statement
        is_an_item = statement.parent is not None and statement.parent.type in ("source_file", "declaration_list")
        if not macro_name(call) or not is_an_item:
            return super().test_name(statement)
        first = call.children[-1].children[1:3]
        is_named = [token.type for token in first] in (["identifier", ","], ["identifier", ":"])
        is_among_tests = is_test_path(self._path) or any(map(is_test_code, outwards(statement)))
        return text_of(first[0]) if is_named and is_among_tests else ""

    def respelt(self, node: Node) -> Parts | None:
        """An assertion, less its message. The commas of generics and closures look like those between arguments."""
        name = macro_name(node.parent) if node.parent and node.type == "token_tree" else ""
        count = _OPERANDS.get(name)
        arguments = arguments_in(node) if count else []
        if not count or len(arguments) <= count or "string" not in arguments[count][0].type:
            return None
        operands = [token for argument in arguments[:count] for token in argument]
        if any(token.type in ("<", "|") for token in operands):
            return None
        return enclosed(node.children[0], *operands, node.children[-1])


class RustOldTests(TreeSitterOldTests):
    def __init__(self) -> None:
        super().__init__(SYNTAX, _GROWTH)

    def rewritten_by_name(self, file: FileDiff, names: Collection[str]) -> str:
        """The syntax shows every test of a source file, so `rewritten_in_source` has judged them."""
        return ""

    def outline_reader(self, path: str, source: bytes, grammar: Grammar) -> OutlineReader:
        return _RustOutline(path, source, grammar, self.rules)

    def tests_in(self, file: Shape) -> Iterator[Shape]:
        return _test_items(file, in_test_module=False)

    def extends(self, old: Shape, new: Shape) -> bool:
        """A test may gain statements only at its end, since an earlier one could rebind what it checks."""
        if old.type in self.rules.imports:
            return super().extends(old, new)
        before, after = old.words(), new.words()
        kept = len(list(takewhile(bool, map(eq, before, after))))
        closing = before[kept:]
        added = after[kept : len(after) - len(closing)]
        may_shadow = old.type != "mod_item" and not _DEFINING.isdisjoint(added)
        if after[kept:] != added + closing or not _CLOSING.issuperset(closing) or may_shadow:
            return False
        if old.type == "macro_definition":  # its body is only words to the grammar
            return bool(closing) and _starts_a_statement(before[:kept], added)
        return super().extends(old, new)

    def rewritten_in_source(self, file: FileDiff, files: Sequence[FileDiff]) -> str:
        lost = super().rewritten_in_source(file, files)
        if lost or file.is_removed_from(files):
            return lost
        hiding = _hiding_names(self.old_tests_of(file), self.new_tests_of(files))
        if hiding:
            return f"defines `{min(hiding).decode()}` among its tests, which hides the one that they used"
        before = _examples(file.old_text)
        if not before:
            return ""
        after = {example for other in files if other.language is file.language for example in _examples(other.new_text)}
        is_kept = all(any(self._keeps(old, new) for new in after) for old in before - after)
        return "" if is_kept else "changes or removes a doctest"

    def _keeps(self, old: _Example, new: _Example) -> bool:
        """Comments and layout may differ. One with tags may not grow, as a further line could be the one that fails."""
        before, after = old.function, new.function
        if old.tags != new.tags or not before or not after:
            return False
        return before.key == after.key or (not old.tags and self.extends(before, after))


def _starts_a_statement(before: list[bytes], added: list[bytes]) -> bool:
    """A semicolon would drop the value of the last expression, which only an assertion does not have."""
    if before[-1:] == [b";"]:
        return True
    last = list(takewhile(lambda word: word not in (b";", b"{"), reversed(before)))
    return added[:1] == [b";"] and bool(last) and last[-1].startswith(b"assert")


def _test_items(module: Shape, in_test_module: bool) -> Iterator[Shape]:
    """Each test, and each other item of a module of tests."""
    for item in module.children:
        *attributes, bare = item.children if item.type == ATTRIBUTED else (item,)
        is_marked = any(map(_marks_a_test, attributes))
        if bare.type == "mod_item":
            if is_marked:
                yield from attributes
            yield from _test_items(bare.children[-1], in_test_module or is_marked)
        elif is_marked or (in_test_module and item.children):
            yield item


def _marks_a_test(attribute: Shape) -> bool:
    words = attribute.words()
    return not TEST_ATTRIBUTES.isdisjoint(words) and b"not ( test" not in b" ".join(words)


def _hiding_names(before: list[Shape], after: list[Shape]) -> set[bytes]:
    """The new helpers among the tests that have the name of something which the old tests use."""
    used = {word for test in before for word in test.words()}
    return used.intersection(_helper_names(after) - _helper_names(before))


def _helper_names(items: list[Shape]) -> Counter[bytes]:
    names = Counter[bytes]()
    for item in items:
        if item.type in _HELPERS:
            identifiers = [child.text for child in item.children if child.type == "identifier"]
            names.update(identifiers[:1])
    return names


def _examples(text: str) -> set[_Example]:
    """Those that are run."""
    examples = [_example(block) for comment in _doc_comments(text) for block in _fenced(comment)]
    return {example for example in examples if _EXAMPLES_NOT_RUN.isdisjoint(example.tags)}


def _example(block: str) -> _Example:
    fence, *lines = block.split("\n")
    tags = frozenset(fence.replace(",", " ").split())
    code = [line.removeprefix("# ") for line in lines if line not in ("", "#")]
    return _Example(frozenset() if tags == {"rust"} else tags, "\n".join(" ".join(line.split()) for line in code))


def _doc_comments(text: str) -> Iterator[list[str]]:
    """The lines of each, without their marks. In a file that does not parse, every line with a mark counts."""
    lines = {row: line.strip() for row, line in enumerate(text.split("\n")) if line.strip()}
    rows = {row for row, line in lines.items() if line.startswith(_DOC_MARKS)}
    root = GRAMMAR.parse(encode(text))
    if root and not root.has_error:
        rows &= {node.start_point.row for node in nodes(root) if node.type == "line_comment"}
    for is_comment, group in groupby(lines, rows.__contains__):
        if is_comment:
            yield [lines[row][len("///") :].lstrip() for row in group]


def _fenced(lines: list[str]) -> Iterator[str]:
    """Each block of code in Markdown, starting with what follows its opening fence."""
    fences = [index for index, line in enumerate(lines) if line.startswith(_FENCE)]
    for opening, closing in zip(fences[::2], fences[1::2], strict=False):
        yield "\n".join(lines[opening:closing]).removeprefix(_FENCE)
