"""One module a language. `base` says what each must do."""

import importlib

from tdr.errors import EnvironmentFault
from tdr.verify.adapters.base import Adapter, Project

# The first whose `detect` answers runs the tests.
LANGUAGES = ("command", "node", "python")


def detect(project: Project) -> Adapter:
    """EnvironmentFault if the project has tests that no adapter can run."""
    for language in LANGUAGES:
        adapter: Adapter | None = importlib.import_module(f"{__name__}.{language}").detect(project)
        if adapter:
            return adapter
    raise EnvironmentFault(
        'TDR does not know how to run the tests of this repository. Set "test" in tdr.json to a command that runs '
        "them and writes JUnit XML to {report}."
    )
