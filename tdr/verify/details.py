"""What the layers `coverage` and `mutation` keep in their `details`, for those who read the evidence."""

from collections.abc import Mapping
from typing import Self

import msgspec
from msgspec import UNSET, UnsetType

from tdr.documents import Json


class _Details(msgspec.Struct, frozen=True):
    @classmethod
    def read(cls, details: Mapping[str, object]) -> Self:
        """A layer that did not run has empty details, which give the defaults."""
        return msgspec.convert(details, cls)

    def stored(self) -> Json:
        details: Json = msgspec.to_builtins(self)
        return details


class CoverageDetails(_Details, frozen=True):
    uncovered: dict[str, list[int]] = {}  # by path: the changed lines that no passing test runs


class ListedMutant(msgspec.Struct, frozen=True):
    id: str
    path: str
    line: int
    diff: str


class DismissedMutant(ListedMutant, frozen=True):
    reason: str  # why no input can tell it from the code


class MutationDetails(_Details, frozen=True):
    survivors: list[ListedMutant] = []
    equivalent: list[DismissedMutant] = []
    kills: dict[str, int] = {}  # by the kind of test: "example" or "property"
    controls: dict[str, str] = {}  # how each control ended
    decided_by_dismissal: bool | UnsetType = UNSET  # the layer would fail if the `equivalent` ones counted
    added: list[ListedMutant] | UnsetType = UNSET  # for a change of tests: the kills that the base's tests lack
