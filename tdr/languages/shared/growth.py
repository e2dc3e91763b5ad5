"""Whether test code that tree-sitter reads has only grown.

Old code is kept if every statement of it is still there, in order, with no new way out or stand-in before it.
A block may gain statements, an import names, a table of cases rows, and a test's plan checks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tdr.languages.shared.sequences import is_subsequence
from tdr.languages.shared.shapes import Shape

_WAYS_OUT = frozenset((b"return", b"break", b"continue", b"goto", b"exit", b"skip", b"Skip", b"pending", b"todo"))
_MARKS = frozenset((b"skip", b"todo", b"fails", b"failing"))  # as in `test.skip("name", ...)`
_ASSIGNMENTS = ("assignment_expression", "assignment_statement", "variable_declarator", "short_var_declaration")


@dataclass(frozen=True, kw_only=True)
class GrowthRules:
    """A language's types of node, and the words of its test runners."""

    blocks: tuple[str, ...]  # these hold statements
    functions: tuple[str, ...]  # their code does not run where it stands
    tables: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    skips: tuple[bytes, ...] = ()  # words that end a test early, beyond `return`, `skip` and the like
    focus_calls: tuple[bytes, ...] = ()  # a test declared with one of these leaves the others out
    table_calls: tuple[bytes, ...] = ()  # their argument is a table of cases
    stub_calls: tuple[bytes, ...] = ()  # these replace the code under test
    plan_calls: tuple[bytes, ...] = ()  # their argument says how many checks a test must make

    def has_grown(self, old: Shape, new: Shape, in_call: bool = False) -> bool:
        """`in_call` is true within a call's arguments, where a longer list is another expected value."""
        if old.key == new.key or _is_unmarked(old, new) or self._plans_more(old, new):
            return True
        if old.type != new.type or not old.children:
            return False
        if old.type in self.blocks:
            return self._keeps_statements(old, new)
        if old.type in self.imports:
            return is_subsequence(old.words(), new.words())
        if old.type in self.tables and not in_call:
            return is_subsequence(_keys(old), _keys(new))
        return self._keeps_parts(old, new, in_call)

    def _plans_more(self, old: Shape, new: Shape) -> bool:
        if old.type != "call_expression" or new.type != old.type or old.children[0].key != new.children[0].key:
            return False
        if old.children[0].words()[-1] not in self.plan_calls:
            return False
        before, after = (b"".join(call.children[-1].words()[1:-1]) for call in (old, new))
        return before.isdigit() and after.isdigit() and int(before) < int(after)

    def _keeps_parts(self, old: Shape, new: Shape, in_call: bool) -> bool:
        if len(old.children) != len(new.children):
            return False
        takes_a_table = old.children[0].words()[-1] in self.table_calls
        for before, after in zip(old.children, new.children, strict=True):
            is_argument = before.type in self.arguments and not takes_a_table
            if not self.has_grown(before, after, in_call or is_argument):
                return False
        return True

    def _keeps_statements(self, old: Shape, new: Shape) -> bool:
        old_keys = set(_keys(old))
        last_place = {key: place for place, key in enumerate(_keys(new))}
        remaining = enumerate(new.children)
        for place, statement in enumerate(old.children):
            if not self._is_reached(old.children[place:], remaining, last_place.get(statement.key, -1), old_keys):
                return False
        return not any(self._focuses(other) for _, other in remaining)

    def _is_reached(
        self, rest: Sequence[Shape], remaining: Iterator[tuple[int, Shape]], last_place: int, old_keys: set[bytes]
    ) -> bool:
        """Reads the new statements up to the one that keeps the first of `rest`. False if none does, or it is bypassed.

        `last_place` is where it last stands unchanged among them. Before that, no other is taken for its new version.
        """
        statement = rest[0]
        for place, other in remaining:
            if other.key == statement.key:
                return True
            if place > last_place:
                if other.key in old_keys:
                    return False
                if self.has_grown(statement, other):
                    return True
            if self._bypasses(other, statement) or self._stands_in(other, rest):
                return False
        return False

    def _bypasses(self, added: Shape, statement: Shape) -> bool:
        """Whether a new statement could keep an old one, which follows it, from running."""
        is_bracket = not statement.children
        return self._focuses(added) or (self._leaves(added) and not is_bracket)

    def _stands_in(self, added: Shape, rest: Sequence[Shape]) -> bool:
        """Whether a new statement puts something else in the place of what the old ones after it would see."""
        calls = (part for part in self._running_parts(added) if part.type == "call_expression")
        if any(call.children[0].words()[-1] in self.stub_calls for call in calls):
            return True
        written = {name.text for name in self._assigned(added)}
        for statement in rest:
            if not written:
                break
            assigned = self._assigned(statement)
            read = (part for part in self._running_parts(statement) if part.type == "identifier")
            if any(part.text in written and part not in assigned for part in read):
                return True
            written -= {name.text for name in assigned}
        return False

    def _assigned(self, statement: Shape) -> list[Shape]:
        """The variables that it sets or declares."""
        assignments = (part for part in self._running_parts(statement) if part.type in _ASSIGNMENTS)
        targets = [part.children[0] for part in assignments]
        listed = [name for target in targets if target.type == "expression_list" for name in target.children]
        return [name for name in (*targets, *listed) if name.type == "identifier"]

    def _leaves(self, statement: Shape) -> bool:
        parts = list(self._running_parts(statement))
        ways_out = _WAYS_OUT.union(self.skips)
        if any(part.type in self.functions for part in parts):
            ways_out -= _MARKS  # a new test that is skipped leaves no other out
        return any(part.text in ways_out for part in parts)

    def _focuses(self, statement: Shape) -> bool:
        callees = (part.children[0] for part in statement.walk() if part.type == "call_expression")
        return any(callee.words()[-1] in self.focus_calls for callee in callees)

    def _running_parts(self, statement: Shape) -> Iterator[Shape]:
        """The parts that run when a statement does, less options such as `{ skip: false }`."""
        waiting = [statement]
        while waiting:
            shape = waiting.pop()
            yield shape
            if shape.type not in self.functions and shape.type != "pair":
                waiting += shape.children


def _keys(shape: Shape) -> list[bytes]:
    return [child.key for child in shape.children]


def _is_unmarked(old: Shape, new: Shape) -> bool:
    """Whether `test.skip` has become `test`."""
    return old.type == "member_expression" and old.children[-1].text in _MARKS and old.children[0].key == new.key
