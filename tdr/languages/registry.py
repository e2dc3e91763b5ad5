"""The languages that TDR knows."""

import functools
import importlib

from tdr.languages import others
from tdr.languages.language import Language

# Modules of this package, each with a `LANGUAGE`. Where several find a test runner, the first leads.
_MODULES = (
    "python.language",
    "javascript.language",
    "c",
    "go",
    "java",
    "ruby",
    "rust",
    "shell",
)


@functools.cache
def languages() -> tuple[Language, ...]:
    modules = [importlib.import_module(f"tdr.languages.{name}") for name in _MODULES]
    return (*(module.LANGUAGE for module in modules), *others.LANGUAGES)
