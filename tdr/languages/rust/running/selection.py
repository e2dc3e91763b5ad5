"""Which of the targets and tests a request needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from tdr.languages.results import family, file_of
from tdr.languages.rust.running.ids import EXAMPLE
from tdr.languages.rust.workspace import CargoPackage, CargoTarget

_MOST_FILTERS = 200


@dataclass(frozen=True)
class CargoSelection:
    targets: list[CargoTarget]  # whose tests may run
    options: tuple[str, ...] = ()  # that choose them; with none, the examples run too
    filters: tuple[str, ...] = ()  # parts of the names of the tests to run; with none, all run


def selection_of(select: Sequence[str], packages: Sequence[CargoPackage]) -> CargoSelection:
    """Any target may hold a file as a module, so only the first files of integration tests narrow it to those."""
    targets = _tested_in(packages)
    names = [family(selector).partition("::")[2] for selector in select]
    if not select or any(name.startswith(EXAMPLE) for name in names):
        return CargoSelection(targets)
    chosen = _integration_tests(set(map(file_of, select)), targets)
    if chosen:
        same_names = [target for target in targets if target.kind == "test" and target.name in chosen]
        return CargoSelection(same_names, tuple(f"--test={name}" for name in chosen), _filters(names, same_names))
    if all(names):
        return CargoSelection(targets, ("--tests",), _filters(names, targets))
    return CargoSelection(targets)


def _tested_in(packages: Sequence[CargoPackage]) -> list[CargoTarget]:
    return [target for package in packages for target in package.targets if target.is_tested]


def _integration_tests(files: set[str], targets: list[CargoTarget]) -> list[str]:
    """Their names, if each of the files is the first of one that needs no feature."""
    names = {target.root: target.name for target in targets if target.kind == "test" and not target.needs_features}
    return sorted({names[file] for file in files}) if files <= names.keys() else []


def _filters(names: list[str], targets: list[CargoTarget]) -> tuple[str, ...]:
    """A program with a harness of its own may take no such arguments."""
    can_filter = all(target.has_harness for target in targets) and len(names) <= _MOST_FILTERS
    return tuple(names) if can_filter and all(names) else ()
