"""A file of tests that tree-sitter reads, cut into pieces."""

import functools
import posixpath
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from tree_sitter import Node

from tdr.languages.outline import DIRECTIVE, ROW, CodePiece, PieceKind, Statement, Token, TokenKind
from tdr.languages.shared.grammar import Grammar, is_comment, line_of, nodes, text_of, written_above
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.shapes import Shape, ShapeReader

# Each of these is a part of a node's type, which grammars name much alike.
_VALUES = ("string", "number", "int_literal", "integer", "float", "char_literal", "rune", "regex", "true", "false")
_DECLARATIONS = ("declaration", "_item", "definition", "export")
_OPERATIONS = ("binary_expression", "token_tree")
_IMPORT_LISTS = ("named_imports", "object_pattern", "use_list", "import_spec_list")
_AMBIGUOUS_SIGNS = ("<", ">", "in", "||")  # they also enclose types, and start loops and closures
_NEXT = Token(TokenKind.SIGN, ";")  # stands between statements
_OPEN, _CLOSE = Token(TokenKind.SIGN, "(:"), Token(TokenKind.SIGN, ":)")
_EMPTY = "empty_statement"  # a lone semicolon
_SEPARATORS = (",", ";", "\n")

Parts = Sequence[Node | Token]


class OutlineReader:
    """For one file. A language whose tests are calls overrides `test_name` and `title`."""

    def __init__(self, path: str, source: bytes, grammar: Grammar, rules: GrowthRules) -> None:
        self._path = path
        self._grammar = grammar
        self._rules = rules
        self._root = grammar.parse(source)
        self._shapes = ShapeReader(grammar.layout, source)

    def test_name(self, statement: Node) -> str:
        """Empty if it defines no test."""
        return self._grammar.test_name(statement) if self._grammar.test_name else ""

    def title(self, statement: Node) -> Node | None:
        """What names a test, or a group of tests."""
        return statement.child_by_field_name("name")

    def is_import(self, statement: Node) -> bool:
        return statement.type in self._rules.imports

    def respelt(self, node: Node) -> Parts | None:
        """What stands for a node, so that spellings which mean the same are read alike. None leaves it as it is."""
        return None

    def pieces(self) -> list[CodePiece] | None:
        """None if the file does not parse."""
        if not self._root or self._root.has_error:
            return None
        return list(self._pieces_in(self._root, (), range(1, self._root.end_point.row + 2)))

    def _pieces_in(self, block: Node, groups: tuple[str, ...], scope: range) -> Iterator[CodePiece]:
        for node in block.named_children:
            is_a_remark = is_comment(node) and not self._is_obeyed(node)
            if is_a_remark or node.type in (self._grammar.layout.attribute, _EMPTY):
                continue
            whole = self._with_attributes(node)
            lines = range(line_of(whole[0]), node.end_point.row + 2)
            piece = functools.partial(CodePiece, path=self._path, groups=groups, scope=scope, lines=lines)
            shape = functools.partial(self._shape, whole)  # seldom needed
            title, test_name = self.title(node), self.test_name(node)
            inner = [] if test_name else list(self._blocks_with_tests(node))
            if test_name:
                statements = self._statements(whole, leaving_out=[title])
                yield piece(kind=PieceKind.TEST, names=(test_name,), statements=statements, syntax=shape)
            elif inner:
                head = self._statements(whole, leaving_out=[title, *inner])
                yield piece(kind=PieceKind.SETUP, statements=head, lines=_head(lines, inner[0]), scope=lines)
                for body in inner:
                    yield from self._pieces_in(body, (*groups, _value(title)), lines)
            else:
                for kind, names, statements in self._other_pieces(whole):
                    yield piece(kind=kind, names=names, statements=statements, syntax=shape)

    def _other_pieces(self, whole: list[Node]) -> Iterator[tuple[PieceKind, tuple[str, ...], tuple[Statement, ...]]]:
        """An import gives one for each item of its list, so that a test rests only on the names that it uses."""
        node = whole[-1]
        if not self.is_import(node):
            names = _declared_names(node)
            yield PieceKind.HELPER if names else PieceKind.SETUP, names, self._statements(whole, ())
            return
        for tokens in self._imports(node):
            names = _imported_names(tokens)
            origin = tuple(Token(TokenKind.NAME, token.text) for token in tokens)
            yield PieceKind.IMPORT if names else PieceKind.SETUP, names, (origin,)

    def _imports(self, node: Node) -> list[list[Token]]:
        listing = next((each for each in nodes(node) if each.type in _IMPORT_LISTS), None)
        around = list(self._tokens(node, [listing]))
        items = [item for item in listing.named_children if not is_comment(item)] if listing else []
        return [[*around, *self._tokens(item, ())] for item in items] or [around]

    def _is_obeyed(self, comment: Node) -> bool:
        layout, text = self._grammar.layout, comment.text or b""
        return any(pattern.search(text) for pattern in (layout.directive, layout.code_in_comments) if pattern)

    def _with_attributes(self, node: Node) -> list[Node]:
        above = written_above(node, self._grammar.layout.attribute)
        return [*(each for each in above if not is_comment(each)), node]

    def _blocks_with_tests(self, node: Node) -> Iterator[Node]:
        """The outermost."""
        for child in node.named_children:
            if child.type not in self._rules.blocks:
                yield from self._blocks_with_tests(child)
            elif any(map(self.test_name, nodes(child))):
                yield child

    def _shape(self, whole: Sequence[Node]) -> list[Shape]:
        """Of its attributes, and last of itself."""
        return [self._shapes.shape(node) for node in whole]

    def _statements(self, whole: Sequence[Node], leaving_out: Collection[Node | None]) -> tuple[Statement, ...]:
        tokens = [token for node in whole for token in (*self._tokens(node, leaving_out), _NEXT)]
        groups = groupby(tokens, lambda token: token is _NEXT)
        return tuple(_with_calls(list(group)) for is_gap, group in groups if not is_gap)

    def _tokens(self, root: Node, leaving_out: Collection[Node | None]) -> Iterator[Token]:
        left_out = {node.id for node in leaving_out if node}
        waiting: list[Node | Token] = [root]
        while waiting:
            node = waiting.pop()
            if isinstance(node, Token):
                yield node
            elif node.id not in left_out and node.type not in _SEPARATORS:
                waiting += reversed(self._parts(node))

    def _parts(self, node: Node) -> Parts:
        respelt = self.respelt(node)
        if respelt is not None:
            return respelt
        if is_comment(node):
            if node.parent == self._root:
                return [DIRECTIVE, Token(TokenKind.VALUE, "_".join(text_of(node).split()))]
            is_code = self._grammar.layout.code_in_comments and self._is_obeyed(node.parent or node)
            return [Token(TokenKind.VALUE, text_of(node))] if is_code else []
        if node.is_named and _is_a_value(node.type):
            return [Token(TokenKind.SIGN, node.type), Token(TokenKind.VALUE, _value(node))]
        if not node.child_count:
            return [_leaf(node)]
        parts: Parts = node.children
        if node.type in self._rules.blocks:
            parts = [part for child in node.children for part in (child, _NEXT)]
        elif node.type in self._rules.tables:
            parts = _as_rows(node.children)
        return enclosed(*parts)


def enclosed(*parts: Node | Token) -> Parts:
    """As the children of one node, since the same words in another tree mean something else."""
    return [_OPEN, *parts, _CLOSE]


def _as_rows(children: Sequence[Node]) -> list[Node | Token]:
    parts: list[Node | Token] = []
    for child in children:
        if child.is_named and not is_comment(child):
            parts.append(ROW)
        parts.append(child)
    return parts


@functools.cache
def _is_a_value(node_type: str) -> bool:
    return any(word in node_type for word in _VALUES)


def _head(lines: range, body: Node) -> range:
    return range(lines.start, line_of(body) + 1)


def _value(node: Node | None) -> str:
    text = text_of(node)
    return text[1:-1] if text.startswith(("'", '"', "`")) else text


def _leaf(node: Node) -> Token:
    if node.is_named:
        return Token(TokenKind.NAME, text_of(node))
    if node.type in _AMBIGUOUS_SIGNS and node.parent and node.parent.type not in _OPERATIONS:
        return Token(TokenKind.SIGN, f"{node.parent.type}:{node.type}")
    return Token(TokenKind.SIGN, node.type)


def _with_calls(tokens: list[Token]) -> Statement:
    """A name is called if a bracket or a macro's mark comes next, or if a dot or an attribute's mark is before it."""
    written = [place for place, token in enumerate(tokens) if token is not _OPEN and token is not _CLOSE]
    texts = ["", *(tokens[place].text for place in written), ""]
    for before, place, after in zip(texts, written, texts[2:], strict=False):
        is_called = before in (".", "@") or after in ("(", "!", ":") or texts[1] == "#"
        if tokens[place].kind is TokenKind.NAME and is_called:
            tokens[place] = Token(TokenKind.CALL, tokens[place].text)
    return tuple(tokens)


def _declared_names(statement: Node) -> tuple[str, ...]:
    """By the nearest fields `name`, as in `export const a = 1, b = 2`."""
    if not any(word in statement.type for word in _DECLARATIONS):
        return ()
    level = [statement]
    for _ in range(3):
        found = [node.child_by_field_name("name") for node in level]
        names = [text_of(leaf) for name in found for leaf in nodes(name) if leaf.is_named and not leaf.child_count]
        if names:
            return tuple(names)
        level = [child for node in level for child in node.named_children]
    return ()


def _imported_names(tokens: Sequence[Token]) -> tuple[str, ...]:
    """All that it might bind: its names, or else the last part of its package's path. None if it binds any."""
    if Token(TokenKind.SIGN, "*") in tokens:
        return ()
    names = [token.text for token in tokens if token.kind is TokenKind.NAME]
    paths = [token.text for token in tokens if token.kind is TokenKind.VALUE and not token.text.startswith(".")]
    return tuple(names or map(posixpath.basename, paths))
