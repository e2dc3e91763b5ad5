"""What an edit does to the tests that a file had, in any language."""

from tdr.languages.diff import FileDiff
from tdr.languages.python.old_tests.additions import has_effects, only_appends, weakening
from tdr.verify.embedded_tests import rewritten_doctest, rewritten_since

__all__ = ["affects_other_tests", "only_appends", "rewritten_doctest", "rewritten_since", "weakening"]


def affects_other_tests(file: FileDiff) -> bool:
    return file.path.endswith(".py") and has_effects(file)
