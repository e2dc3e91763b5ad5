"""Where a project's next file of tests goes, going by the tests that it has."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from tdr.languages.identify import language_of
from tdr.languages.language import Language
from tdr.languages.parts.guidance import Guidance
from tdr.languages.path_globs import PathGlobs
from tdr.languages.paths import (
    is_run_unasked,
    is_sample,
    is_test_module,
    is_test_path,
    may_hold_tests,
    role_of,
    sample_folder,
)

# The name of a file of tests: what it is about, between the marks that a runner knows it by.
_TEST_NAME = re.compile(r"(?P<start>test[_-])?(?P<subject>.+?)(?P<end>([._-](tests?|spec)|Tests?)?\.\w+)")
_NO_SUBJECT = ("test", "tests")


@dataclass(frozen=True)
class TestPlaces:
    """Every path is from the project's root. A package is a folder with a manifest, or the root."""

    language: Language
    paths: Collection[str]
    about: Sequence[str] = ()  # the files that the work is about, the surest first. They need not exist

    @cached_property
    def example(self) -> str:
        """The file of tests that is nearest to the work; empty if there is none."""
        return max(self._tests, key=self._nearness, default="")

    @property
    def manifest(self) -> str:
        """That of the package which the work is in; empty if there is none."""
        return self._manifests.get(self._package_of(self._subject), "")

    def new_test(self, guidance: Guidance) -> str:
        """A path with `{name}` in it."""
        package = self._package_of(self._subject)
        folder, name = posixpath.split(guidance.test_path)
        if guidance.test_folder and self._subject:
            folder = guidance.test_folder(posixpath.relpath(self._subject, package or "."))
        elif self.example and self._holds_the_work(self.example):
            return posixpath.join(escaped(self._folder_like_example()), _name_like(self.example) or name)
        return posixpath.join(escaped(posixpath.join(package, folder)), name)

    @cached_property
    def _code(self) -> list[str]:
        """The outermost first, and examples last."""
        own = [path for path in self.paths if language_of(path) is self.language and not is_sample(path)]
        return sorted(own, key=lambda path: (bool(sample_folder(path)), path.count("/"), path))

    @cached_property
    def _tests(self) -> list[str]:
        """Those that are named as tests, or else those that lie where tests do."""
        tests = [path for path in self._code if may_hold_tests(path) and (is_test_path(path) or is_run_unasked(path))]
        return list(filter(is_test_module, tests)) or tests

    @cached_property
    def _subject(self) -> str:
        """The one file that stands for the work."""
        named = [path for path in self.about if language_of(path) is self.language]
        sources = [path for path in self._code if role_of(path) == "source"]
        return next(iter([*named, *self._tests, *sources]), "")

    @cached_property
    def _manifests(self) -> dict[str, str]:
        """By package."""
        if not self.language.roots:
            return {}
        markers = filter(PathGlobs(self.language.roots.markers).match, sorted(self.paths, reverse=True))
        return {posixpath.dirname(path): path for path in markers if not is_test_path(path)}

    def _package_of(self, path: str) -> str:
        above = (folder.as_posix() for folder in PurePosixPath(path).parents)
        return next(filter(self._manifests.__contains__, above), "")

    def _holds_the_work(self, test: str) -> bool:
        """Whether the package of a test does. Another's runner and libraries may be different."""
        return self._package_of(test) in ("", self._package_of(self._subject))

    def _nearness(self, test: str) -> tuple[int, ...]:
        folders, wanted = posixpath.dirname(test), posixpath.dirname(self._subject)
        shared_start = PurePosixPath(posixpath.commonpath([folders, wanted])).parts
        shared_names = set(folders.split("/")) & set(wanted.split("/"))
        is_its_test = _subject_of(test) == _subject_of(self._subject)
        return self._holds_the_work(test), len(shared_start), is_its_test, len(shared_names)

    def _folder_like_example(self) -> str:
        """Where tests lie beside their sources, so does the new one."""
        folder = posixpath.dirname(self.example)
        beside = [path for path in self._code if posixpath.dirname(path) == folder and role_of(path) == "source"]
        if _subject_of(self.example) in map(_subject_of, beside):
            return posixpath.dirname(self._subject)
        return folder


def _subject_of(path: str) -> str:
    found = _TEST_NAME.fullmatch(posixpath.basename(path))
    return found["subject"] if found else ""


def _name_like(example: str) -> str:
    """Empty if the example's name is no pattern, or if a name like it would not be a test's."""
    folder, name = posixpath.split(example)
    found = _TEST_NAME.fullmatch(name)
    if not found or found["subject"] in _NO_SUBJECT:
        return ""
    pattern = f"{found['start'] or ''}{{name}}{found['end']}"
    other = posixpath.join(folder, pattern.format(name="other"))
    return pattern if is_test_path(other) and is_test_module(other) == is_test_module(example) else ""


def escaped(folder: str) -> str:
    """For a path that is yet to be given its `{name}`."""
    return folder.replace("{", "{{").replace("}", "}}")
