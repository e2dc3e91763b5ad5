"""Tells an edit of a manifest that only describes the package from one that changes what is installed or run."""

from collections.abc import Callable, Mapping

# By a manifest's name: from its text, a value that is equal for versions which differ only in the package's
# version, description, authors, links and the like. It raises ValueError for a file that is broken.
Descriptions = Mapping[str, Callable[[str], object]]
