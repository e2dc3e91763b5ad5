"""Source without its comments and layout, so that two versions of it can be compared."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b

from tree_sitter import Node

COMMENTS = ("comment", "line_comment", "block_comment", "html_comment")
ATTRIBUTED = "attributed"  # the type of a Shape that joins an item to the attributes before it

_LITERAL_WORDS = ("string", "heredoc", "regex")  # in a node's type
_LIST_ENDS = (b")", b"]", b"}", b">")
_BLANKS = b" \t\n\\\xef\xbb\xbf"  # with a line's continuation and the byte order mark


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What counts as mere layout in a language. By default that is white space and comments."""

    literals: tuple[str, ...] = ()  # types of node whose text counts as it is, beyond strings and regular expressions
    directive: re.Pattern[bytes] | None = None  # found in a comment that a compiler or a test runner obeys
    code_in_comments: re.Pattern[bytes] | None = None  # found in a file that has code in its comments,
    comments_with_code: tuple[bytes, ...] = (b"",)  # namely in those that start with one of these
    attribute: str = ""  # the type of node that stands before an item and belongs to it
    either_quote: bool = False  # 'a' is "a"
    optional_semicolons: bool = False
    optional_last_comma: bool = False
    carriage_return_is_text: bool = False  # the language takes it for part of a word, though its grammar does not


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
        below = b"".join(child.key for child in self.children)
        self.key = blake2b(own + below, digest_size=16).digest()

    def walk(self) -> Iterator["Shape"]:
        waiting = [self]
        while waiting:
            shape = waiting.pop()
            yield shape
            waiting += reversed(shape.children)

    def words(self) -> list[bytes]:
        return [shape.text for shape in self.walk() if not shape.children]


class ShapeReader:
    """Turns the nodes of one source into Shapes."""

    def __init__(self, layout: Layout, source: bytes) -> None:
        self._layout = layout
        self._source = source
        self._kept_comments: tuple[bytes, ...] = (b"#!",)
        if layout.code_in_comments and layout.code_in_comments.search(source):
            self._kept_comments += layout.comments_with_code

    def shape(self, node: Node) -> Shape:
        line = node.start_point.row + 1
        if not self._is_leaf(node):
            children = self._with_attributes(self._children(node))
            children = self._without_last_comma(self._without_semicolons(node, children))
            return Shape(node.type, children=tuple(children), line=line)
        text = self._source[node.start_byte : node.end_byte]
        if self._layout.either_quote and node.type == "string":
            text = b'"%b"' % text[1:-1]
        return Shape(node.type, text, line=line)

    def _is_leaf(self, node: Node) -> bool:
        if node.child_count == 0:
            return node.parent is not None  # an empty file is like one that holds only comments
        if node.type in COMMENTS or node.type in self._layout.literals:
            return True
        return any(word in node.type for word in _LITERAL_WORDS)

    def _children(self, node: Node) -> Iterator[Shape]:
        position = node.start_byte
        for child in node.children:
            yield from self._text_between(position, child.start_byte)
            position = child.end_byte
            if self._matters(child):
                yield self.shape(child)
        yield from self._text_between(position, node.end_byte)

    def _text_between(self, start: int, end: int) -> Iterator[Shape]:
        """A grammar may give some text no node."""
        text = self._source[start:end].strip(_BLANKS)
        if text:
            yield Shape("text", text)

    def _matters(self, node: Node) -> bool:
        if node.type not in COMMENTS:
            return node.type != "\n"
        comment = node.text or b""
        directive = self._layout.directive
        return comment.startswith(self._kept_comments) or bool(directive and directive.search(comment))

    def _with_attributes(self, shapes: Iterable[Shape]) -> list[Shape]:
        joined: list[Shape] = []
        attributes: list[Shape] = []
        for shape in shapes:
            if shape.type == self._layout.attribute:
                attributes.append(shape)
            elif attributes:
                joined.append(Shape(ATTRIBUTED, children=(*attributes, shape), line=attributes[0].line))
                attributes = []
            else:
                joined.append(shape)
        return joined + attributes

    def _without_semicolons(self, node: Node, children: list[Shape]) -> list[Shape]:
        if not self._layout.optional_semicolons:
            return children
        if len(children) > 1 and children[-1].text == b";":
            return children[:-1]
        if node.type == "class_body":
            return [child for child in children if child.text != b";"]
        return children

    def _without_last_comma(self, children: list[Shape]) -> list[Shape]:
        if not self._layout.optional_last_comma or len(children) < 4:
            return children
        item, comma, end = children[-3:]
        is_hole = item.text == b","  # as in `[1,,]`
        if comma.text == b"," and end.text in _LIST_ENDS and not is_hole:
            return [*children[:-2], end]
        return children
