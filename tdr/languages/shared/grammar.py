"""Languages other than Python, read by tree-sitter."""

import functools
import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from posixpath import splitext

from tree_sitter import Language, Node, Parser

from tdr.languages.identify import MAX_SOURCE_BYTES, typed_path

# By suffix: the package that has the grammar, and its function.
_GRAMMARS = {
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), ("javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    **dict.fromkeys((".sh", ".bash"), ("bash", "language")),
    **dict.fromkeys((".c", ".h"), ("c", "language")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".java": ("java", "language"),
    ".rb": ("ruby", "language"),
    ".rs": ("rust", "language"),
}
_LITERAL = re.compile(r"string|heredoc|regex|jsx_text|preproc_arg|char(acter)?_literal|rune_literal")
# Comments that a compiler, a loader or a test runner obeys.
_DIRECTIVE = re.compile(
    rb"#!|//go:|//export |// \+build|/// *<|// *(Unordered o|O)utput:|# *(frozen_string_literal|(en)?coding):|"
    rb".*@(ts-|jsx|jest-|vitest-|vite-|flow\b)",
    re.DOTALL,
)
_LIST_ENDS = (b")", b"]", b"}", b">")


@dataclass(eq=False, slots=True)
class Shape:
    """A piece of source without its comments and layout. Two pieces with one `key` mean the same."""

    type: str
    text: bytes = b""  # of a leaf
    children: tuple["Shape", ...] = ()
    line: int = 0
    key: bytes = field(init=False)

    def __post_init__(self) -> None:
        own = b"%b\0%d\0%b" % (self.type.encode(), len(self.text), self.text)
        self.key = blake2b(own + b"".join(child.key for child in self.children), digest_size=16).digest()

    def walk(self) -> Iterator["Shape"]:
        waiting = [self]
        while waiting:
            shape = waiting.pop()
            yield shape
            waiting += reversed(shape.children)

    def words(self) -> list[bytes]:
        return [shape.text for shape in self.walk() if not shape.children]


@functools.cache
def _language(package: str, function: str) -> Language:
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)())


def read(path: str, source: bytes) -> Node | None:
    """The syntax tree, which may hold errors. None if there is no grammar for the suffix, or the source is too long."""
    grammar = _GRAMMARS.get(splitext(typed_path(path, source))[1])
    if not grammar or len(source) > MAX_SOURCE_BYTES:
        return None
    return Parser(_language(*grammar)).parse(source).root_node


def nodes(root: Node) -> Iterator[Node]:
    """The node and all below it, in the order of the source."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def is_comment(node: Node) -> bool:
    return node.type in ("comment", "line_comment", "block_comment", "html_comment")


def uncommented(path: str, source: bytes) -> str:
    """The source with its comments blanked; lines keep their numbers. With no grammar, all of it."""
    root = read(path, source)
    kept = bytearray(source)
    for node in filter(is_comment, nodes(root) if root else ()):
        kept[node.start_byte : node.end_byte] = re.sub(rb"[^\r\n]", b" ", node.text or b"")
    return kept.decode("utf-8-sig", errors="replace")


@functools.lru_cache(maxsize=64)
def shape_of(path: str, source: bytes) -> Shape | None:
    """None if there is no grammar, or it cannot read this source."""
    grammar, _ = _GRAMMARS.get(splitext(path)[1], ("", ""))
    if grammar == "bash" and b"\r" in source:  # to a shell that is part of a word; to the grammar it is layout
        return None
    source = source.replace(b"\r\n", b"\n")
    root = read(path, source)
    if not root or root.has_error:
        return None
    try:
        return _Reader(grammar, source).shape(root)
    except RecursionError:
        return None


def _with_attributes(shapes: Iterator[Shape]) -> list[Shape]:
    """Rust's grammar puts `#[test]` beside its item. Here the two are one "attributed" piece."""
    joined: list[Shape] = []
    attributes: list[Shape] = []
    for shape in shapes:
        if shape.type == "attribute_item":
            attributes.append(shape)
        elif attributes:
            joined.append(Shape("attributed", b"", (*attributes, shape), attributes[0].line))
            attributes = []
        else:
            joined.append(shape)
    return joined + attributes


class _Reader:
    def __init__(self, grammar: str, source: bytes) -> None:
        self.source = source
        self.is_script = grammar in ("javascript", "typescript")
        self.drops_commas = self.is_script or grammar in ("go", "java")  # in Rust, `(a,)` is not `(a)`
        # Examples in Go and Rust are tests, and cgo compiles the comment above its import.
        self.keeps_comments = grammar == "go" and bool(re.search(rb'import "C"|// *(Unordered o|O)utput:', source))
        self.keeps_doc_comments = grammar == "rust" and b"```" in source

    def shape(self, node: Node) -> Shape:
        line, text = node.start_point.row + 1, self.source[node.start_byte : node.end_byte]
        if self.is_script and node.type == "string":
            return Shape(node.type, b'"%b"' % text[1:-1], line=line)
        if _LITERAL.search(node.type) or is_comment(node) or not (node.child_count or node.parent is None):
            return Shape(node.type, text, line=line)
        children = _with_attributes(self._children(node))
        return Shape(node.type, b"", tuple(self._without_closing_marks(node, children)), line)

    def _children(self, node: Node) -> Iterator[Shape]:
        """Also any text between them that the grammar gives no node."""
        at = node.start_byte
        for child in (*node.children, None):
            gap = self.source[at : child.start_byte if child else node.end_byte].strip(b" \t\n\\\xef\xbb\xbf")
            if gap:
                yield Shape("text", gap)
            if child:
                at = child.end_byte
                if child.type != "\n" and (not is_comment(child) or self._matters(child.text or b"")):
                    yield self.shape(child)

    def _matters(self, comment: bytes) -> bool:
        is_example = self.keeps_doc_comments and comment.startswith((b"///", b"//!", b"/**", b"/*!"))
        return self.keeps_comments or is_example or bool(_DIRECTIVE.match(comment))

    def _without_closing_marks(self, node: Node, children: list[Shape]) -> list[Shape]:
        """Formatters add and remove a statement's semicolon and a list's last comma."""
        if self.is_script and children[1:] and children[-1].text == b";":
            return children[:-1]
        if self.is_script and node.type == "class_body":
            return [child for child in children if child.text != b";"]
        ends_with_comma = len(children) > 3 and children[-2].text == b"," and children[-1].text in _LIST_ENDS
        if self.drops_commas and ends_with_comma and children[-3].text != b",":  # two commas leave a hole
            return [*children[:-2], children[-1]]
        return children
