"""See `tdr.languages.edited_tests`."""

from tdr.languages.edited_tests import rewritten_doctest, rewritten_since

__all__ = ["rewritten_doctest", "rewritten_since"]
