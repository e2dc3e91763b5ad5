"""Options of any build backend, by their names, whether pyproject.toml, setup.cfg or setup.py sets them."""

import ast
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles, nested_strings, table_at
from tdr.languages.path_globs import PathGlobs
from tdr.languages.paths import is_outside_the_build, role_of
from tdr.languages.python.files import PYTHON
from tdr.languages.python.syntax import last_name, parse

_NATIVE_SOURCES = PathGlobs(("*.{c,cc,cpp,cxx,h,hh,hpp,hxx,inc,inl,ipp,tcc,pyx,pxd,pxi,rs,f,f90,F,F90}{,.in,.tp}",))
_BUILD_SCRIPTS = PathGlobs(
    ("/{setup.py,setup.cfg,pyproject.toml}", "*build*.py", "{CMakeLists.txt,*.cmake,meson*,Cargo.toml,Cargo.lock}")
)
_COMPILING_BACKENDS = ("maturin", "mesonpy", "scikit-build", "cffi")
_SOURCE_FOLDER_OPTIONS = ("where", "from", "python-source", "module-root")
_VERSION_FILE_OPTIONS = ("write-to", "version-file", "versionfile", "versionfile-source")
_FOLDER = re.compile(r"\w[\w./-]*")

_Option = tuple[str, Any]


def is_native_source(path: str) -> bool:
    """Whether a compiled extension may be built from it."""
    return _NATIVE_SOURCES.match(path) and not is_outside_the_build(path)


def build_inputs(paths: Collection[str]) -> list[str]:
    """Such sources, the scripts that compile them, and whatever else lies by one, since it may be included."""
    sources = set(filter(is_native_source, paths))
    folders = set(map(posixpath.dirname, sources))
    scripts = [path for path in paths if _BUILD_SCRIPTS.match(path) and not is_outside_the_build(path)]
    beside = [path for path in paths if posixpath.dirname(path) in folders and _may_be_included(path)]
    return sorted(sources.union(scripts, beside))


def _may_be_included(path: str) -> bool:
    return role_of(path) == "source" and not path.endswith(PYTHON)


def has_compiling_backend(pyproject: Json) -> bool:
    names = [*nested_strings(table_at(pyproject, "build-system")), *table_at(pyproject, "tool")]
    return any(name.replace("_", "-").startswith(_COMPILING_BACKENDS) for name in names)


def makes_files(pyproject: Json) -> bool:
    """Whether the build compiles or generates something."""
    if has_compiling_backend(pyproject) or table_at(pyproject, "tool", "poetry").get("build"):
        return True
    hatch = [name for name, _ in _in_data(table_at(pyproject, "tool", "hatch", "build"))]
    return "hooks" in hatch or "ext-modules" in table_at(pyproject, "tool", "setuptools")


def source_folders(files: TextFiles) -> list[str]:
    """Those in which the backend is told to look for packages."""
    folders: list[str] = []
    for name, value in _options(files):
        if name in _SOURCE_FOLDER_OPTIONS:
            folders += nested_strings(value)
        elif name == "package-dir" and isinstance(value, str):  # setup.cfg's "= src"
            folders.append(value.strip().partition("\n")[0].partition("=")[2].strip())
        elif name == "package-dir":
            folders += nested_strings(table_at(value).get(""))
    return list(filter(_FOLDER.fullmatch, folders))


def version_files(files: TextFiles) -> list[str]:
    """The modules that the build writes the version to."""
    values = [value for name, value in _options(files) if name in _VERSION_FILE_OPTIONS]
    return [path for path in nested_strings(values) if path.endswith(".py")]


def files_named(files: TextFiles) -> list[str]:
    """The values of options such as `file`, with which a build takes dependencies from elsewhere."""
    return list(nested_strings([value for name, value in _options(files) if name.endswith("file")]))


def python_requires(files: TextFiles) -> str:
    values = [value for name, value in _options(files) if name == "python-requires"]
    return "".join(next(nested_strings(values), "").splitlines())


def name_for_setuptools(files: TextFiles) -> str:
    """As setup.cfg, or the call of `setup` in setup.py, gives it. Empty if it is computed."""
    module = parse(files.contents.get("setup.py", b""))
    nodes = list(ast.walk(module)) if module else []
    calls = [node for node in nodes if isinstance(node, ast.Call) and last_name(node.func) == "setup"]
    for node in (*(keyword for call in calls for keyword in call.keywords), *nodes):
        for option, value in _named_values(node):
            if option.lower() == "name" and isinstance(value, ast.Constant):
                return str(value.value)
    return files.ini("setup.cfg").get("metadata", {}).get("name", "")


def paths_named(pyproject: Json) -> set[str]:
    """The folders of dependencies that are given by their path."""
    values = [value for name, value in _in_data(pyproject) if name == "path"]
    return set(map(posixpath.normpath, nested_strings(values)))


def _options(files: TextFiles) -> Iterator[_Option]:
    yield from _in_data(files.toml("pyproject.toml"))
    yield from _in_data(files.ini("setup.cfg"))
    module = parse(files.contents.get("setup.py", b""))
    if module:
        for node in ast.walk(module):
            for name, value in _named_values(node):
                with suppress(ValueError, TypeError):  # it is computed
                    yield _normal(name), ast.literal_eval(value)


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.keyword(arg=str(name), value=value) | ast.Assign(targets=[ast.Name(id=name)], value=value):
            yield name, value
        case ast.Dict(keys=keys, values=values):
            for key, value in zip(keys, values, strict=True):
                if isinstance(key, ast.Constant):
                    yield str(key.value), value


def _in_data(data: Any) -> Iterator[_Option]:
    if isinstance(data, list):
        for item in data:
            yield from _in_data(item)
    for name, value in table_at(data).items():
        yield _normal(name), value
        yield from _in_data(value)


def _normal(name: str) -> str:
    return name.replace("_", "-")
