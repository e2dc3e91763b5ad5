"""Which old tests a change rewrites, and what takes the place of each. Nothing here runs anything."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from posixpath import splitext

from tdr.languages.edited_tests import shares_names
from tdr.languages.identify import is_code
from tdr.languages.outline import CodePiece, PieceKind, TokenKind
from tdr.languages.paths import is_test_path, is_test_setup
from tdr.verify.edited_tests.demands import demands_of, is_named_as_a_check, loss
from tdr.verify.edited_tests.differences import altered_helpers, differences, only_grows
from tdr.verify.edited_tests.suite_text import Reach, SuiteText, fingerprint
from tdr.verify.edited_tests.words import is_demand

_MAX_SUCCESSORS = 20  # of one test that is split
_ALIKE = 0.6  # the share of its words that a renamed test keeps, to be shown as its new version


@dataclass(frozen=True, kw_only=True, eq=False)
class Rewrite:
    """An old test whose code, or whose helpers' code, is not as it was."""

    old: CodePiece  # the test; or, of code that is judged apart from any old test, its first piece
    successors: Sequence[CodePiece] = ()  # the tests that take its place
    was: Sequence[CodePiece] = ()  # the pieces that are altered or gone,
    now: Sequence[CodePiece] = ()  # and those that have come
    is_same: bool = False  # only names, places, messages or the spelling of a skip differ
    loss: str = ""  # what reading already shows to be lost, in words

    @property
    def paths(self) -> set[str]:
        """Those whose edits rewrite it."""
        return {piece.path for piece in (*self.was, *self.now)}

    @cached_property
    def edit(self) -> Hashable:
        """Equal for tests that are edited alike: the same words go and come, in the same helpers."""
        old, new = (Counter(token for piece in side for token in piece.tokens) for side in (self.was, self.now))
        helpers = frozenset(piece.names for piece in (*self.was, *self.now) if piece.kind is not PieceKind.TEST)
        return frozenset(old - new), frozenset(new - old), helpers

    @property
    def only_moves_imports(self) -> bool:
        """Whether it only takes from elsewhere what it tests."""
        return all(map(_imports_code_under_test, (*self.was, *self.now)))


class Rewrites:
    def __init__(self, old: SuiteText, new: SuiteText, altered_names: Collection[str] = ()) -> None:
        """`altered_names` are the words on the lines of source that the change alters."""
        self._altered_names = altered_names
        self._old = old
        self._new = new
        self._namesakes = _namesakes(old.tests, new.tests)
        paired = set(self._namesakes.values())
        self._newcomers = [test for test in new.tests if test not in paired]

    def in_files(self, paths: Collection[str]) -> list[Rewrite]:
        """Those that the edits of these files make."""
        found = [*filter(None, map(self._of_test, self._old.tests)), *self._shadowed()]
        found += filter(None, map(self._outside_tests, paths))
        return [rewrite for rewrite in found if not rewrite.paths.isdisjoint(paths)]

    def _of_test(self, test: CodePiece) -> Rewrite | None:
        reach = self._old.reaches[test]
        namesake = self._namesakes.get(test)
        if namesake and only_grows(reach, self._new.reaches[namesake]):
            return None
        twin = self._twin(test, namesake)
        successors = [twin] if twin else self._successors(test, namesake)
        if not successors:
            return Rewrite(old=test, was=[test], loss="it is gone")
        pieces = dict.fromkeys(piece for successor in successors for piece in self._new.reaches[successor])
        was, now = differences(reach, list(pieces))
        if not namesake and test not in was:
            was.append(test)
        lost = self._loss(test, successors)
        return Rewrite(old=test, successors=successors, was=was, now=now, is_same=bool(twin), loss=lost)

    def _loss(self, test: CodePiece, successors: Sequence[CodePiece]) -> str:
        old, new = demands_of([self._old.reaches[test]]), demands_of(self._new.reaches[each] for each in successors)
        is_the_same_test = list(successors) == [self._namesakes.get(test)]
        return loss(old, new, is_the_same_test, self._altered_names)

    def _twin(self, test: CodePiece, namesake: CodePiece | None) -> CodePiece | None:
        """A test that is this one but for names. Each is the twin of one alone."""
        wanted = _essence(self._old, test)
        if namesake:
            return namesake if _essence(self._new, namesake) == wanted else None
        twins = self._newcomers_by_essence[wanted]
        return twins.pop(0) if twins else None

    @cached_property
    def _newcomers_by_essence(self) -> dict[object, list[CodePiece]]:
        by_essence = defaultdict(list)
        for test in self._newcomers:
            by_essence[_essence(self._new, test)].append(test)
        return by_essence

    def _successors(self, test: CodePiece, namesake: CodePiece | None) -> list[CodePiece]:
        """New tests count only if they make up for all that is lost, or if one of them is much like the old."""
        chosen: list[CodePiece] = []
        for heir in islice(self._heirs(test, namesake), _MAX_SUCCESSORS):
            chosen.append(heir)
            if not self._loss(test, chosen):
                return chosen
        mentions = set(test.mentions)
        is_alike = chosen and len(mentions.intersection(chosen[0].mentions)) > _ALIKE * len(mentions)
        return chosen[:1] if namesake or is_alike else []

    def _heirs(self, test: CodePiece, namesake: CodePiece | None) -> Iterator[CodePiece]:
        """Its namesake. Then the new tests, each time the one that has most of the values and calls still missing."""
        missing = _contents(self._old.reaches[test])
        if namesake:
            yield namesake
            missing -= _contents(self._new.reaches[namesake])
        while True:
            shared = {other: len(missing & contents) for other, contents in self._contents_of_newcomers.items()}
            if not any(shared.values()):
                return
            best = max(shared, key=shared.__getitem__)
            yield best
            missing -= self._contents_of_newcomers[best]

    @cached_property
    def _contents_of_newcomers(self) -> dict[CodePiece, set[str]]:
        return {test: _contents(self._new.reaches[test]) for test in self._newcomers}

    def shared_helpers(self, path: str) -> Rewrite | None:
        """The altered helpers of a file on which new checks rest. The successors are the tests that hold those."""
        altered = altered_helpers(self._old.files[path], self._new.files[path])
        as_they_were = {after for before, after in self._namesakes.items() if before.tokens == after.tokens}
        others = [test for test in self._new.tests if test not in as_they_were]
        users = [test for test in others if not altered.keys().isdisjoint(self._new.reaches[test])]
        if not users:
            return None
        was = list(altered.values())
        return Rewrite(old=was[0], successors=users, was=was, now=list(altered))

    def _shadowed(self) -> Iterator[Rewrite]:
        """A second function of one name hides the first. A second test with one title hides nothing."""
        by_name = {test.full_name: test for test in self._old.tests}
        for test in self._newcomers:
            if test.full_name in by_name and test.names[0].isidentifier():
                yield Rewrite(old=by_name[test.full_name], now=[test], loss="another test has its name")

    def _outside_tests(self, path: str) -> Rewrite | None:
        """The file's code that no test is seen to use, such as hooks for the whole suite and checks of types."""
        old, new = self._old.files.get(path, ()), self._new.files.get(path, ())
        unused = set(filter(self._is_unexplained, old))
        names = {name for piece in unused for name in (*piece.names, *piece.mentions)}
        was, now = differences(old, new)
        was = [piece for piece in was if piece in unused or self._serves(piece, names, self._old)]
        now = [piece for piece in now if self._acts_unasked(piece) or self._serves(piece, names, self._new)]
        if not was and not now:
            return None
        return Rewrite(old=[*was, *now][0], was=was, now=now, loss="no test shows what it does")

    def _is_unexplained(self, piece: CodePiece) -> bool:
        """Of an old piece: no test rests on it, and it may do something all the same."""
        is_unused = piece not in self._old.reached and piece.kind is not PieceKind.IMPORT
        return is_unused and not self._is_dead_and_gone(piece)

    @staticmethod
    def _serves(piece: CodePiece, names: set[str], text: SuiteText) -> bool:
        """Whether it binds one of the names, and is not a helper that is judged with the tests which use it."""
        is_judged = piece in text.reached and piece.kind is not PieceKind.IMPORT
        return not is_judged and not names.isdisjoint(piece.names)

    def _acts_unasked(self, piece: CodePiece) -> bool:
        """Of a new piece. A runner may use any definition of a file that it loads by itself."""
        if piece in self._new.reached:
            return False
        return piece.kind is PieceKind.SETUP or (piece.kind is PieceKind.HELPER and is_test_setup(piece.path))

    def _is_dead_and_gone(self, piece: CodePiece) -> bool:
        """A helper beside tests that nothing used. Where files share their names, a runner may call one by its name."""
        path = piece.path
        is_beside_tests = any(other.kind is PieceKind.TEST for other in self._old.files[path])
        is_gone = all(other.names != piece.names for other in self._new.files.get(path, ()))
        return piece.kind is PieceKind.HELPER and is_beside_tests and is_gone and not shares_names(path)


def _namesakes(old: Sequence[CodePiece], new: Sequence[CodePiece]) -> dict[CodePiece, CodePiece]:
    """Tests that share a name are paired with their likes first, and then in their order."""
    waiting = defaultdict(list)
    for test in new:
        waiting[test.full_name].append(test)
    pairs: dict[CodePiece, CodePiece] = {}
    for must_be_alike in (True, False):
        for test in (test for test in old if test not in pairs):
            others = waiting[test.full_name]
            other = next((other for other in others if not must_be_alike or other.tokens == test.tokens), None)
            if other:
                pairs[test] = other
                others.remove(other)
    return pairs


def _imports_code_under_test(piece: CodePiece) -> bool:
    """Not a check, nor a file of cases: another of those may run the same lines and demand less."""
    paths = [mention.lstrip("./") for mention in piece.mentions if "/" in mention]
    is_data = any(is_test_path(path) or (splitext(path)[1] and not is_code(path)) for path in paths)
    return piece.kind is PieceKind.IMPORT and not is_data and not any(map(is_named_as_a_check, piece.names))


def _essence(text: SuiteText, test: CodePiece) -> object:
    return fingerprint(text.reach(test, is_demand), is_demand)


def _contents(reach: Reach) -> set[str]:
    tokens = (token for piece in reach for token in piece.tokens)
    return {token.text for token in tokens if token.kind in (TokenKind.VALUE, TokenKind.CALL)}
