"""The languages that TDR knows."""

import functools
import importlib
from collections.abc import Callable, Iterable

from tdr.languages import others
from tdr.languages.language import Files, Language

# Modules of this package, each with a `LANGUAGE`. Where several find a test runner, the first leads.
_MODULES = (
    "python.language",
    "javascript.language",
    "c",
    "go.language",
    "java.language",
    "ruby",
    "rust.language",
    "shell",
)


@functools.cache
def languages() -> tuple[Language, ...]:
    modules = [importlib.import_module(f"tdr.languages.{name}") for name in _MODULES]
    return (*(module.LANGUAGE for module in modules), *others.LANGUAGES)


def from_every_language(field: Callable[[Files], Iterable[str]]) -> tuple[str, ...]:
    """The values of one field of `Files`, in the order of the languages."""
    return tuple(value for language in languages() for value in field(language.files))
