"""Source read by tree-sitter. Each language gives its own `Grammar`."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from posixpath import splitext

from tree_sitter import Language, Node, Parser

from tdr.encoding import decode
from tdr.languages.identify import MAX_SOURCE_BYTES, language_of, typed_path
from tdr.languages.parts.syntax import Complexity, FunctionBody, Syntax
from tdr.languages.shared.shapes import COMMENTS, Layout, Shape, ShapeReader

_BLANK_ALL_BUT_LINE_ENDS = bytes(byte if byte in b"\r\n" else ord(" ") for byte in range(256))


@dataclass(frozen=True, kw_only=True, eq=False)
class Grammar:
    """A tree-sitter grammar, and what its types of node mean."""

    load: Callable[[], object]  # the `language` function of its package
    layout: Layout = field(default_factory=Layout)
    named_functions: tuple[str, ...] = ()  # these have the fields `name` and `body`
    other_functions: tuple[str, ...] = ()
    branches: tuple[str, ...] = ()  # each adds a path through its function. With none, complexity is not measured
    test_name: Callable[[Node], str] | None = None  # the name of the test that a node defines; empty for other nodes

    @functools.cached_property
    def _language(self) -> Language:
        return Language(self.load())

    def parse(self, source: bytes) -> Node | None:
        """The syntax tree, which may hold errors. None if the source is too long."""
        if len(source) > MAX_SOURCE_BYTES:
            return None
        return Parser(self._language).parse(source).root_node


class TreeSitterSyntax(Syntax):
    def __init__(self, grammars: Mapping[str, Grammar]) -> None:
        """`grammars` is by suffix. A file of the language with another suffix is not parsed."""
        self._grammars = grammars

    def parse(self, path: str, source: bytes) -> Node | None:
        grammar = self.grammar_for(path, source)
        return grammar.parse(source) if grammar else None

    def shape(self, path: str, source: bytes) -> Shape | None:
        """None if the source does not parse."""
        grammar = self.grammar_for(path, source)
        return _shape(grammar, source) if grammar else None

    def meaning(self, path: str, source: bytes) -> object | None:
        shape = self.shape(path, source)
        return shape and shape.key

    def without_comments(self, path: str, source: bytes) -> str:
        kept = bytearray(source)
        for comment in filter(is_comment, nodes(self.parse(path, source))):
            place = slice(comment.start_byte, comment.end_byte)
            kept[place] = source[place].translate(_BLANK_ALL_BUT_LINE_ENDS)
        return decode(bytes(kept))

    def functions(self, path: str, source: bytes) -> list[FunctionBody]:
        grammar = self.grammar_for(path, source)
        if not grammar:
            return []
        found = []
        for node in nodes(grammar.parse(source)):
            body = node.child_by_field_name("body")
            if body and node.type in grammar.named_functions:
                is_empty = all(map(is_comment, body.named_children))
                found.append(FunctionBody(field_text(node, "name"), line_of(node), is_empty))
        return found

    def complexities(self, path: str, source: bytes) -> list[Complexity] | None:
        grammar = self.grammar_for(path, source)
        if not grammar or not grammar.branches:
            return None
        root = grammar.parse(source)
        if not root or root.has_error:
            return None
        kinds = grammar.named_functions + grammar.other_functions
        found = []
        for node in nodes(root):
            if node.type in kinds:
                branches = sum(part.type in grammar.branches for part in nodes(node, skipping=kinds))
                found.append(Complexity(field_text(node, "name"), line_of(node), 1 + branches))
        return found

    def grammar_for(self, path: str, source: bytes) -> Grammar | None:
        _, suffix = splitext(typed_path(path, source))
        return self._grammars.get(suffix)


@functools.lru_cache(maxsize=64)
def _shape(grammar: Grammar, source: bytes) -> Shape | None:
    if grammar.layout.carriage_return_is_text and b"\r" in source:
        return None
    source = source.replace(b"\r\n", b"\n")
    root = grammar.parse(source)
    if not root or root.has_error:
        return None
    try:
        return ShapeReader(grammar.layout, source).shape(root)
    except RecursionError:
        return None


def read(path: str, source: bytes) -> Node | None:
    """The syntax tree by the grammar of the file's language. None if it has none, or the source is too long."""
    language = language_of(path, source)
    if language and isinstance(language.syntax, TreeSitterSyntax):
        return language.syntax.parse(path, source)
    return None


def nodes(root: Node | None, skipping: tuple[str, ...] = ()) -> Iterator[Node]:
    """The node and all below it, in the order of the source. Below it, those of the `skipping` types are left out."""
    waiting = [root] if root else []
    while waiting:
        node = waiting.pop()
        yield node
        waiting += (child for child in reversed(node.children) if child.type not in skipping)


def literals_in(root: Node | None) -> frozenset[str | float]:
    """The whole numbers and quoted strings of a tree, by what all grammars have in common."""
    found: set[str | float] = set()
    for node in nodes(root):
        if "string" in node.type:
            found.add(text_of(node).strip("\"'`"))
        elif not node.child_count and text_of(node).isdecimal():
            found.add(float(text_of(node)))
    return frozenset(found)


def written_above(node: Node, attribute: str) -> list[Node]:
    """The comments, and the nodes of the type `attribute`, that stand right before a node."""
    found: list[Node] = []
    above = node.prev_named_sibling
    while above and (is_comment(above) or above.type == attribute):
        found.append(above)
        above = above.prev_named_sibling
    return found[::-1]


def text_of(node: Node | None) -> str:
    return decode(node.text or b"") if node else ""


def field_text(node: Node, name: str) -> str:
    """The text of one of its fields; empty if it has none."""
    return text_of(node.child_by_field_name(name))


def line_of(node: Node) -> int:
    return node.start_point.row + 1


def is_comment(node: Node) -> bool:
    return node.type in COMMENTS
