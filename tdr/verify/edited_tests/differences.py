"""Which pieces of old test code are kept in the new, as they were or with more in them."""

from collections.abc import Collection, Sequence

from tdr.languages.edited_tests import has_grown
from tdr.languages.outline import CodePiece, PieceKind
from tdr.languages.paths import is_test_setup
from tdr.verify.edited_tests.suite_text import Reach


def only_grows(old: Reach, new: Reach) -> bool:
    """New helpers may serve new statements. They may not take the place of anything that the old ones used."""
    was, now = differences(old, new)
    if was or not now:
        return not was
    used = {name for piece in old for name in (*piece.mentions, *piece.names)}
    return all(piece.kind is not PieceKind.SETUP and used.isdisjoint(piece.names) for piece in now)


def differences(old: Sequence[CodePiece], new: Sequence[CodePiece]) -> tuple[list[CodePiece], list[CodePiece]]:
    """The old pieces that no new one keeps, and the new ones that keep none. Setup must keep its order too."""
    unmatched = dict.fromkeys(new)
    lost = []
    last_setup = 0
    for piece in old:
        keeper = _keeper(piece, unmatched)
        is_setup = piece.kind is PieceKind.SETUP
        if not keeper or (is_setup and keeper.lines.start < last_setup):
            lost.append(piece)
            continue
        del unmatched[keeper]
        if is_setup:
            last_setup = keeper.lines.start
    return lost, list(unmatched)


def _keeper(piece: CodePiece, others: Collection[CodePiece]) -> CodePiece | None:
    """In a file that a runner loads by itself, one more line or row can act on every test, so nothing may grow."""
    if piece in others:
        return piece
    likes = [other for other in others if other.names == piece.names and other.kind is piece.kind]
    same = next((other for other in likes if other.tokens == piece.tokens), None)
    if same or is_test_setup(piece.path):
        return same
    return next((other for other in likes if has_grown(piece, other)), None)


def altered_helpers(old: Sequence[CodePiece], new: Sequence[CodePiece]) -> dict[CodePiece, CodePiece]:
    """Each new version with its old one, even if it has only grown."""
    before = {piece.full_name: piece for piece in old if piece.kind is PieceKind.HELPER}
    namesakes = {piece: before[piece.full_name] for piece in new if piece.full_name in before}
    return {piece: earlier for piece, earlier in namesakes.items() if piece.tokens != earlier.tokens}
