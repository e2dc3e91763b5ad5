"""Whether test code that tree-sitter reads has only grown. `additions` does the same for Python."""

from collections.abc import Iterator, Sequence

from tdr.languages.shared.grammar import Shape

_BLOCKS = frozenset(
    """program statement_block class_body source_file block statement_list declaration_list body_statement
    translation_unit compound_statement""".split()  # noqa: SIM905
)
_TABLES = frozenset(("array", "object", "literal_value", "array_expression", "array_initializer", "hash"))
_IMPORTS = frozenset(("import_statement", "import_declaration", "use_declaration", "object_pattern"))
_ARGUMENTS = frozenset(("arguments", "argument_list"))
_FUNCTIONS = frozenset(
    """arrow_function function_expression function_declaration method_definition func_literal method_declaration
    function_item closure_expression lambda_expression method function_definition do_block""".split()  # noqa: SIM905
)
_WAYS_OUT = frozenset(
    b"return break continue goto exit skip Skip Skipf SkipNow pending todo assumeTrue assumeFalse".split()
)
_SWITCHES = frozenset(b"only fit fdescribe focus".split())
_MARKS = frozenset((b"skip", b"todo", b"fails", b"failing"))


def loss(old: Shape, new: Shape) -> Shape | None:
    """The first part of `old` that `new` does not keep as it ran; None if all of it is kept."""
    return _loss(old, new, in_call=False)


def _loss(old: Shape, new: Shape, in_call: bool) -> Shape | None:
    """`in_call` is true within a call's arguments, where a longer list is another expected value."""
    if old.key == new.key or _is_unmarked(old, new):
        return None
    if old.type != new.type or not old.children:
        return old
    if old.type in _BLOCKS:
        return _lost_statement(old, new)
    if old.type in _IMPORTS:
        return None if _within(old.words(), new.words()) else old
    if old.type in _TABLES and not in_call:
        rows = ([row.key for row in table.children] for table in (old, new))
        return None if _within(*rows) else old
    if len(old.children) != len(new.children):
        return old
    takes_rows = old.children[0].words()[-1:] == [b"each"]
    for before, after in zip(old.children, new.children, strict=True):
        is_argument = before.type in _ARGUMENTS and not takes_rows
        if lost := _loss(before, after, in_call or is_argument):
            return lost
    return None


def _is_unmarked(old: Shape, new: Shape) -> bool:
    """Whether `test.skip` has become `test`."""
    return old.type == "member_expression" and old.children[-1].text in _MARKS and old.children[0].key == new.key


def _lost_statement(old: Shape, new: Shape) -> Shape | None:
    """The old statements must all be there, in order, with no new way out before any of them."""
    places = _places(new.children)
    old_keys = {statement.key for statement in old.children}
    at = 0
    for statement in old.children:
        while at < len(new.children) and new.children[at].key != statement.key:
            other = new.children[at]
            comes_later = places.get(statement.key, -1) > at
            if other.key in old_keys and not comes_later:
                return _nearest_loss(statement, new)
            if not comes_later and not _loss(statement, other, in_call=False):
                break
            if _is_switch(other) or (_leaves(other) and statement.children):
                return statement if comes_later else _nearest_loss(statement, new)
            at += 1
        if at == len(new.children):
            return _nearest_loss(statement, new)
        at += 1
    return old if any(map(_is_switch, new.children[at:])) else None


def _places(statements: Sequence[Shape]) -> dict[bytes, int]:
    return {statement.key: at for at, statement in enumerate(statements)}


def _nearest_loss(statement: Shape, block: Shape) -> Shape:
    """The innermost part of a statement that stands nowhere in the block, for its line."""
    known = {shape.key for shape in block.walk()}
    while part := next((child for child in statement.children if child.key not in known), None):
        statement = part
    return statement


def _leaves(statement: Shape) -> bool:
    """A new test that is skipped leaves nothing else out, so its name alone is no way out."""
    own = list(_own(statement))
    declares_a_test = any(shape.type in _FUNCTIONS for shape in own)
    words = {shape.text for shape in own}
    return bool(words & (_WAYS_OUT - _MARKS if declares_a_test else _WAYS_OUT))


def _is_switch(statement: Shape) -> bool:
    """Whether it leaves other tests out, as `test.only` does."""
    callees = (shape.children[0] for shape in statement.walk() if shape.type == "call_expression")
    return any(callee.words()[-1] in _SWITCHES for callee in callees)


def _own(statement: Shape) -> Iterator[Shape]:
    """The parts that run when a statement does."""
    waiting = [statement]
    while waiting:
        shape = waiting.pop()
        yield shape
        if shape.type not in _FUNCTIONS and shape.type != "pair":
            waiting += shape.children


def _within(few: Sequence[bytes], many: Sequence[bytes]) -> bool:
    remaining = iter(many)
    return all(item in remaining for item in few)
