"""Which folders are Python projects."""

import functools
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from tdr.encoding import encode
from tdr.languages.environments.tables import TextFiles, nested_strings, strings
from tdr.languages.parts.roots import ProjectRoots
from tdr.languages.python.environment import build_settings
from tdr.languages.python.environment.manifests import PACKAGE_FILES, PythonManifests
from tdr.languages.python.environment.siblings import folders_in_requirement_files, used_siblings
from tdr.languages.python.import_scan import skim_modules

_INIT = "__init__.py"
_INI_SECTIONS = {"pytest.ini": "pytest", ".pytest.ini": "pytest", "tox.ini": "pytest", "setup.cfg": "tool:pytest"}


class PythonRoots(ProjectRoots):
    markers = (*PACKAGE_FILES, "Pipfile", "*requirements*.txt")
    reads = (*_INI_SECTIONS, _INIT)
    needs_tests = True
    import_roots = (".", "src")
    import_line = r"^[[:space:]]*(from|import) .*"

    def imported(self, line: str) -> Iterable[str]:
        return _imported_in(line.strip())

    def is_root(self, folder: TextFiles) -> bool:
        """Not if its files only set up tools."""
        project = _at(folder, ".")
        return _is_a_package(project) or any(path.endswith((".txt", "Pipfile")) for path in project.contents)

    def includes(self, folder: TextFiles, inner: str) -> bool:
        """Also where the outer folder is set up to install for the inner one's tests, and to run them."""
        outer, project = _at(folder, "."), _at(folder, inner)
        if _is_in_uv_workspace(outer, inner):
            return True
        if _INIT in project.contents and not _is_a_package(project):  # a subpackage, with further requirements
            return self.is_root(outer)
        searched = _pytest_paths(outer, "testpaths")
        if any(_overlap(path, inner) for path in (*searched, *_pytest_paths(outer, "pythonpath"))):
            return self.is_root(outer) or not project.declared()
        if searched or not self.is_root(outer):
            return False
        installed = build_settings.paths_named(outer.pyproject) | folders_in_requirement_files(outer)
        return inner in installed and not project.says_what_tests_need

    def uses(self, folder: TextFiles, others: Mapping[str, TextFiles]) -> Iterable[str]:
        return used_siblings(folder, others)


@functools.lru_cache(maxsize=1 << 14)
def _imported_in(line: str) -> list[str]:
    return [name.replace(".", "/") for name in skim_modules(encode(line))]


def _at(folder: TextFiles, inner: str) -> PythonManifests:
    """The files that lie in just that folder."""
    paths = [path for path in folder.contents if (posixpath.dirname(path) or ".") == inner]
    return PythonManifests({posixpath.basename(path): folder.contents[path] for path in paths})


def _is_a_package(project: PythonManifests) -> bool:
    has_tables = project.pyproject.keys() & {"project", "dependency-groups"} or project.tool().keys() & {"poetry", "uv"}
    return bool(has_tables or project.package_name or "setuptools" in project.text("setup.py"))


def _is_in_uv_workspace(outer: PythonManifests, inner: str) -> bool:
    def is_among(key: str) -> bool:
        globs = strings(outer.tool("uv", "workspace").get(key))
        return any(PurePosixPath("/", inner).match(f"/{posixpath.normpath(glob)}") for glob in globs)

    return is_among("members") and not is_among("exclude")


def _pytest_paths(project: PythonManifests, option: str) -> list[str]:
    values = [project.tool("pytest").get(option), project.tool("pytest", "ini_options").get(option)]
    values += [project.ini(path).get(section, {}).get(option) for path, section in _INI_SECTIONS.items()]
    return [posixpath.normpath(word) for text in nested_strings(values) for word in text.split()]


def _overlap(glob: str, folder: str) -> bool:
    """Whether one lies in the other. The top folder itself does not count."""
    pairs = zip(glob.split("/"), folder.split("/"), strict=False)
    return all(PurePosixPath(name).match(pattern) for pattern, name in pairs if pattern != ".") and glob != "."
