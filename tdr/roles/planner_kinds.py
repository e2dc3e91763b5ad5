"""What kind of work a request asks for.

A feature or a fix must turn a test from red to green, and the other kinds need not. So each of those takes a positive
sign, and a request that shows none is a feature. The signs are listed in planner_kinds.toml.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import msgspec

from tdr.roles.planner_words import cut, find_word, pattern, read_table
from tdr.task import Kind

NEED_A_RED_TEST = (Kind.FEATURE, Kind.FIX)
KEEP_THE_CODE = (Kind.DOCS, Kind.TESTS)

_CLAUSE_CHARACTERS = 400
_LIGHTNESS = {Kind.FEATURE: 0, Kind.FIX: 0, Kind.REFACTOR: 1, Kind.CHORE: 2, Kind.TESTS: 3, Kind.DOCS: 4}
_LABELS = {"chore": Kind.CHORE, "ci": Kind.CHORE, "refactor": Kind.REFACTOR, "docs": Kind.DOCS, "test": Kind.TESTS}
_LABEL = re.compile(rf"({'|'.join(_LABELS)})s?(?:\([^)\n]*\))?:", re.ASCII | re.IGNORECASE)
_SENTENCE_END = re.compile(r"[\n;。!?]|[.:](?:\s|$)")
_BEFORE_THE_VERB = r"^(?:[\s\d*#.,:)(\[\]、•-]|{})*"
_PLACES = {  # where in a clause, or in its head, a word may stand
    "": "{}",
    "start": "^{}",
    "verb": r"^(?:[为给把将在替对从帮].{{1,30}}?)?{}",  # Chinese may put the object before the verb
    "head": "{}",
    "object": "{}$",
}


class Clause(NamedTuple):
    text: str
    kind: Kind | None  # None if it asks for nothing of its own
    word: str = ""  # the words that show the kind, if any do

    @property
    def can_change_behaviour(self) -> bool:
        """A cosmetic change cannot, even beside risky code: a typo in the login page is safe to mend."""
        if self.kind in KEEP_THE_CODE:
            return False
        return (
            self.kind in NEED_A_RED_TEST or not find_word("cosmetic", self.text) or bool(find_word("flaw", self.text))
        )


class _Sign(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    shown_by: list[str]
    kind: Kind | None = None
    needs: list[str] = []
    unless: list[str] = []

    def word_in(self, clause: str) -> str:
        word = _first_found(self.shown_by, clause)
        if not word or _first_found(self.unless, clause):
            return ""
        if self.needs and not _first_found(self.needs, clause):
            return ""
        return word


def read_clauses(text: str) -> list[Clause]:
    clauses: dict[str, Clause] = {}
    last_kind = None
    for sentence in cut(_SENTENCE_END, text):
        describing = False  # as after "Explain how to install" or "Add a test that saves"
        for part in filter(None, map(bare, cut(pattern("joint"), sentence))):
            start = part[:_CLAUSE_CHARACTERS]
            if clauses and _goes_on(start, last_kind, describing):
                clauses.setdefault(part, Clause(part, None))
                continue
            kind, word = _read(start)
            clauses.setdefault(part, Clause(part, kind, word))
            if kind:
                last_kind = kind
                describing = kind in KEEP_THE_CODE and bool(find_word("subject", start))
    return list(clauses.values())


def overall(text: str, clauses: Sequence[Clause]) -> Clause:
    """What sets the request's kind: its label, else the first of the strictest clauses, preferring one with a sign."""
    label = _LABEL.match(text)
    if label and not any(_tells_of_behaviour(clause.text) for clause in clauses):
        return Clause(text, _LABELS[label[1].lower()], label[0])
    asking = [clause for clause in clauses if clause.kind]
    return min(asking, key=_lightness, default=Clause(text, Kind.FEATURE))


def bare(clause: str) -> str:
    """A clause from its first word that matters."""
    return cut(pattern("courtesy", _BEFORE_THE_VERB), clause)[-1].strip(" \t.,。\"'`")


def asks_for_work(clause: str) -> bool:
    return bool(_first_found(["verb:work"], clause))


def _lightness(clause: Clause) -> tuple[int, bool]:
    return _LIGHTNESS[clause.kind or Kind.FEATURE], not clause.word


def _tells_of_behaviour(clause: str) -> bool:
    return bool(_first_found(["demand", "symptom"], clause)) and not find_word("about_document", clause)


def _goes_on(clause: str, last_kind: Kind | None, describing: bool) -> bool:
    """Whether a later clause only says more about what the earlier ones ask for."""
    if last_kind == Kind.TESTS and _first_found(["verb:fix"], clause):  # "Add a test that shows it, and fix it"
        return False
    if describing or find_word("pronoun", clause):
        return True
    if last_kind in KEEP_THE_CODE and find_word("contents", clause):
        return True
    return not _first_found(["verb:work", "order", "demand"], clause)


def _read(clause: str) -> tuple[Kind | None, str]:
    clause = "…".join(cut(pattern("lookalikes"), clause))
    for sign in _signs():
        word = sign.word_in(clause)
        if word:
            return sign.kind, word
    return Kind.FEATURE, ""


def _first_found(lists: Iterable[str], clause: str) -> str:
    """The word of the first of these lists that has one in its place."""
    for entry in lists:
        place, _, name = entry.rpartition(":")
        text = clause
        if place in ("head", "object"):
            text = cut(pattern("after_object", " {} "), clause)[0]
        word = find_word(name, text, _PLACES[place])
        if word:
            return word
    return ""


@cache
def _signs() -> list[_Sign]:
    return read_table("tdr.roles", "planner_kinds.toml", dict[str, list[_Sign]])["signs"]
