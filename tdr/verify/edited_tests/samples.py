"""One edit of many tests is measured on a few of them."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping

from tdr.digests import digest
from tdr.verify.edited_tests.rewrites import Rewrite

SAMPLE = 6  # of the tests that are edited alike


class Samples:
    def __init__(self, rewrites: Iterable[Rewrite]) -> None:
        """In an order that has nothing to do with their places, and is the same each time."""
        self._groups: dict[Hashable, list[Rewrite]] = defaultdict(list)
        for rewrite in sorted(rewrites, key=lambda rewrite: digest(repr(rewrite.old.full_name))):
            self._groups[rewrite.edit].append(rewrite)

    @property
    def chosen(self) -> list[Rewrite]:
        return [rewrite for group in self._groups.values() for rewrite in group[:SAMPLE]]

    def doubts(self, of_chosen: Mapping[Rewrite, str], weaker: Collection[Rewrite]) -> dict[Rewrite, str]:
        """Of all. A large group is free if none of its sample is shown to be weaker, and half of it to be as good."""
        doubts: dict[Rewrite, str] = {}
        for group in self._groups.values():
            unproved = {rewrite: of_chosen[rewrite] for rewrite in group[:SAMPLE] if rewrite in of_chosen}
            if len(group) <= SAMPLE or len(unproved) > SAMPLE // 2 or not unproved.keys().isdisjoint(weaker):
                doubts |= unproved
                doubts |= dict.fromkeys(group[SAMPLE:], "the same edit of other tests was measured, and is not free")
        return doubts
