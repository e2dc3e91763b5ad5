"""One module a language. `base` says what each must do."""

import importlib
import re
from collections.abc import Collection
from dataclasses import replace
from posixpath import splitext

from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.mixed import Both, Unknown, runs
from tdr.languages.parts.runner import ProjectFiles, TestRunner
from tdr.languages.paths import is_test_code

# The first whose `detect` answers runs the tests.
LANGUAGES = ("custom.runner", "javascript.running", "python.running.runner")


def detect(project: ProjectFiles, touched: Collection[str] = ()) -> TestRunner:
    """The project's adapter, joined by a second if the `touched` paths are in another language that has tests."""
    tests = sorted(filter(is_test_code, project.paths))
    first = _first(project) or Unknown(tests[0] if tests else "this repository's")
    languages = {_language(path) for path in touched if not path.endswith((*runs(first), ".sh"))}
    others = [path for path in tests if _language(path) in languages and re.search(r"[._](test|spec)\.\w+$", path)]
    if not others or not first.suffixes or project.settings.test:
        return first
    second = _first(replace(project, paths=[path for path in project.paths if not path.endswith(runs(first))]))
    left = [path for path in others if not (second and path.endswith(runs(second)))]
    return Both(first, second) if second and not left else Unknown(left[0])


def _first(project: ProjectFiles) -> TestRunner | None:
    found = (importlib.import_module(f"tdr.languages.{language}").detect(project) for language in LANGUAGES)
    return next(filter(None, found), None)


def _language(path: str) -> str:
    return ".js" if path.endswith(JAVASCRIPT) else splitext(path)[1]
