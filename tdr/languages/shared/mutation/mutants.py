"""The mutants of one source file."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from tdr.encoding import decode
from tdr.languages.environments.store import digest_of_parts
from tdr.languages.parts.mutator import MutantTrial
from tdr.languages.shared.functions import body_around, starting_with
from tdr.languages.shared.grammar import Grammar, line_of, text_of
from tdr.languages.shared.mutation.operators import MutationRules, Replacement, replacements

_DIFF_LINES = 8  # of each side


@dataclass(frozen=True)
class FileMutant:
    trial: MutantTrial  # "uncovered" until it is tried
    original: bytes
    replacement: Replacement
    body: Node | None  # of the function that holds it

    @property
    def source(self) -> bytes:
        node = self.replacement.node
        return self.original[: node.start_byte] + self.replacement.text.encode() + self.original[node.end_byte :]

    def with_first_statement(self, statement: str) -> bytes:
        """The original, in which its function starts with this."""
        return starting_with(self.original, {self.body: statement} if self.body else {})


def mutants_of(
    path: str, source: bytes, lines: Collection[int], grammar: Grammar, rules: MutationRules
) -> Iterator[FileMutant]:
    """Those on the given lines. An id stays the same while its line's text does."""
    rows = source.split(b"\n")
    seen: Counter[tuple[bytes, str, str]] = Counter()
    for node in _open_nodes(grammar.parse(source), rules):
        for replacement in replacements(node, rules):
            line = line_of(replacement.node)
            fault = (rows[line - 1].strip(), text_of(replacement.node), replacement.text)
            seen[fault] += 1
            if line in lines:
                name = digest_of_parts(path, fault, seen[fault])[:10]
                trial = MutantTrial(name, path, line, _diff(rows, replacement), "uncovered")
                yield FileMutant(trial, source, replacement, body_around(node, grammar))


def diff_of(left: str, old: str, new: str, right: str) -> str:
    """Of a replacement that has `left` and `right` beside it on its lines."""
    rows = []
    for sign, middle in (("-", old), ("+", new)):
        rows += [sign + row for row in f"{left}{middle}{right}".splitlines()[:_DIFF_LINES]]
    return "\n".join(rows)


def _diff(rows: list[bytes], replacement: Replacement) -> str:
    start, end = replacement.node.start_point, replacement.node.end_point
    left, right = rows[start.row][: start.column], rows[end.row][end.column :]
    return diff_of(decode(left), text_of(replacement.node), replacement.text, decode(right))


def _open_nodes(root: Node | None, rules: MutationRules) -> Iterator[Node]:
    """In the order of the source, less what is exempt."""
    waiting = [root] if root else []
    while waiting:
        node = waiting.pop()
        if not rules.is_exempt(node):
            yield node
            waiting += reversed(node.children)
