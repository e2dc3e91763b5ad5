"""What a file is for, by its path alone. This is the one place that decides what a test file is.

The globs here hold in any repository, and each language adds its own: see `Files`.
"""

import functools
import posixpath
from typing import Literal

from tdr.languages.identify import is_code, language_of
from tdr.languages.language import Language
from tdr.languages.path_globs import PathGlobs
from tdr.languages.registry import languages

Role = Literal["settings", "ci", "manifest", "config", "test", "docs", "source"]

_DOCS_FOLDER = "/{doc,docs,documentation}"
# Names of folders, as `_folder_names` gives them. Each set adds to those that `_holds_fixtures` knows.
_DATA_FOLDERS = {"data", "sample", "samples"}
_TEST_FOLDERS = {"test", "tests", "spec", "specs", "example", "examples", "sample", "samples"}
_SAMPLE_FOLDERS = _DATA_FOLDERS | {"example", "examples", "resources", "templates", "cases"}
_GLOBS = {
    "settings": ("/tdr.json", "/.tdr/**", "/config/{tdr,models}.json"),
    "ci": (
        "/.github/{workflows,actions}/**",
        "/.{ci,circleci,buildkite,woodpecker}/**",
        "/Jenkinsfile",
        "/.gitmodules",
        "/{.gitlab-ci,.travis,azure-pipelines,bitbucket-pipelines,.drone,appveyor,.appveyor}.{yml,yaml}",
    ),
    "config": (".pre-commit-config.yaml", ".secrets.baseline", "{GNUm,M,m}akefile", "{J,j}ustfile"),
    "tests": (
        "{test,tests,testdata,test_data}/**",
        "*_test.+([[:word:]])",
        "*.{snap,golden,expected}",
        "*.approved.+([[:word:]])",
    ),
    "tests_at_root": (
        "/{testing,fixtures,snapshots,golden,goldens,expected,e2e}/**",
        "/spec/*/**",
        "/spec/!(*.@(yml|yaml|json|txt|md|proto|xml|csv))",  # those are specifications
    ),
    "shipped": ("src/main/**",),  # whatever its name, nothing here is a test
    "test_modules": ("*_test.+([[:word:]])",),
    "suite_names": ("*[._]{test,spec}.+([[:word:]])",),
    "not_built": ("/{test,tests,doc,docs,example,examples}/**",),
    "upkeep": ("/{script,scripts,tools,tooling,hack,ci,dev}/**",),
    "runner_settings": ("*.{ini,toml,json}", "[Mm]akefile", "*.{config,setup}.+([[:word:]])", ".+([[:word:]])"),
    "generated": ("*.min.css", "*[._]generated.+([[:word:]])", "*(_)generated*(_)/**"),
    "loose_json": (".*", ".*/**", "{tdr,models,devcontainer}*"),
    # What to skip, who owns what, lock files, and a build's copy of the README.
    "file_lists": (
        *(".*ignore", ".gitattributes", "CODEOWNERS", ".secrets.baseline", "PKG-INFO"),
        *("*.lock{,b,file}", "*[.-]lock.{json,yaml,yml,txt,hcl}", "pylock*.toml"),
    ),
    "samples": ("{*(_)fixtures*(_),testdata,test_data,templates}/**", "{test,tests}/data/**"),
    "docs": (
        "*.{md,markdown,rst,adoc}",
        "llms{,-full}.txt",
        "/CITATION.cff",
        "/{mkdocs,.readthedocs}.{yml,yaml}",
        "{README,LICENSE,LICENCE,COPYING,CHANGES,CHANGELOG,NOTICE,NEWS}{,.txt,.[a-z][a-z]-[A-Z][A-Z]}",
        "{AUTHORS,CONTRIBUTING,CONTRIBUTORS}{,.txt,.[a-z][a-z]-[A-Z][A-Z]}",
        "{newsfragments,changelog.d,ISSUE_TEMPLATE}/*",
        "{news,changes,changelog}/*([[:word:]+-])[0-9]*([[:word:]-]).[a-z.][a-z.][a-z.][a-z.]+([a-z.])",  # 12.bugfix
        "/{.github,assets,image,images}/**/*.{png,jpg,jpeg,gif,svg}",
        f"{_DOCS_FOLDER}/**/{{_+([[:word:]]),example,examples,snippets}}/**",
    ),
    "docs_folder": (f"{_DOCS_FOLDER}/**",),
}


@functools.lru_cache(maxsize=1 << 16)
def role_of(path: str) -> Role:
    if _matches("settings", path):
        return "settings"
    if _matches("ci", path):
        return "ci"
    if _matches("manifests", path):
        return "manifest"
    if _matches("config", path):
        return "config"
    if is_test_path(path):
        return "test"
    return "docs" if _is_document(path) else "source"


def is_test_path(path: str) -> bool:
    """Whether it is a test, or a helper, fixture or snapshot of tests."""
    if _matches("tests_at_root", path) or _matches("test_helpers", path):
        return True
    return _matches("tests", path) and not _matches("shipped", path)


def is_test_code(path: str) -> bool:
    """Whether it is a program that holds or helps tests."""
    return is_code(path) and is_test_path(path)


def is_test_module(path: str) -> bool:
    """Whether it is named as a file of tests, so that a runner collects it. Helpers and data are not."""
    return is_code(path) and _matches("test_modules", path)


def is_run_unasked(path: str) -> bool:
    """Whether a runner that is given no paths takes it for a file of tests."""
    return is_test_module(path) or _matches("run_unasked", path)


def shows_a_suite(path: str) -> bool:
    """Whether this test code shows that its language has a suite of its own, beside the leading language's.

    It could also be a sample that the leading language's tests read. So only the plainest names count if the language
    lists `suite_names`, or if TDR could not run its tests.
    """
    language = language_of(path)
    if not language:
        return False
    if language.runners and not language.files.suite_names:
        return not is_sample(path)
    return is_test_module(path) and _matches("suite_names", path) and not language.files.standalone


def numbered(path: str, number: int) -> str:
    """The path with a number in its stem, as late as leaves it the name of a file of tests."""
    name = posixpath.basename(path)
    start = len(path) - len(name)
    end = start + len(name.partition(".")[0])
    choices = [f"{path[:place]}_{number}{path[place:]}" for place in range(end, start - 1, -1)]
    return next(filter(is_test_module, choices), choices[0])


def is_named_for_tests(path: str) -> bool:
    """Whether it is a module whose name starts as a test's does, such as `testing.py`, wherever it stands."""
    return is_test_module(path) and posixpath.basename(path).startswith("test")


def is_misnamed_test_module(path: str) -> bool:
    """Whether its name nearly is that of a file of tests."""
    return _matches("misnamed_test_modules", path)


def may_be_meant_as_tests(path: str) -> bool:
    """Whether it is code with "test" or "spec" anywhere in its name, even if no runner would collect it."""
    name = posixpath.basename(path)
    return is_code(path) and ("test" in name or "spec" in name)


def may_hold_tests(path: str) -> bool:
    """Whether a runner that is given this path could find tests in it, whatever it is named."""
    return is_code(path) and not _matches("scaffolding", path)


def is_test_setup(path: str) -> bool:
    """Whether it is code that a runner loads unasked, and that so acts on the tests around it."""
    return _matches("test_helpers", path)


def is_runner_settings(path: str) -> bool:
    """Whether it is the kind of configuration that a project needs for its first test."""
    return _matches("runner_settings", path) or is_test_setup(path)


def is_generated(path: str) -> bool:
    """Whether its name says that a tool writes it."""
    return _matches("generated", path)


def is_outside_the_build(path: str) -> bool:
    """Whether it is in the top folder of the tests, the docs or the examples."""
    return _matches("not_built", path)


def is_for_upkeep(path: str) -> bool:
    """Whether it is in a top folder of the scripts by which a project is built, checked or released."""
    return _matches("upkeep", path)


def is_compiled(path: str) -> bool:
    return _matches("compiled", path)


def is_loose_json(path: str) -> bool:
    """Whether it is a JSON file whose reader takes comments, or fills it in first."""
    return path.endswith(".json") and _matches("loose_json", path)


def is_file_list(path: str) -> bool:
    """Whether it names other files without needing them."""
    return _matches("file_lists", path)


def is_fixture(path: str) -> bool:
    """Whether it is data for tests, even if it is named as a test."""
    return any(map(_holds_fixtures, _folder_names(path)))


def is_sample(path: str) -> bool:
    """Whether it is a fixture or a template, and so may be broken on purpose.

    Checks pass over such a file, so only the plainest names count: fewer than for `is_fixture`.
    """
    return _matches("samples", path)


def is_among_tests(path: str) -> bool:
    """Whether it lies with tests or examples, which may read it."""
    return is_test_path(path) or is_fixture(path) or not _TEST_FOLDERS.isdisjoint(_folder_names(path))


def is_in_data_folder(path: str) -> bool:
    return is_fixture(path) or not _DATA_FOLDERS.isdisjoint(_folder_names(path))


def sample_folder(path: str) -> str:
    """The outermost folder above it whose name says that it holds data or examples, with a closing "/"; or empty."""
    for depth, name in enumerate(_folder_names(path), 1):
        if _holds_fixtures(name) or name in _SAMPLE_FOLDERS:
            return "/".join(path.split("/")[:depth]) + "/"
    return ""


def _holds_fixtures(folder_name: str) -> bool:
    return folder_name.endswith(("fixture", "fixtures", "testdata")) or folder_name == "test_data"


def _folder_names(path: str) -> list[str]:
    """From the outermost, in lower case and without underscores around them."""
    return [name.lower().strip("_") for name in path.split("/")[:-1]]


def _is_document(path: str) -> bool:
    if _matches("docs", path):
        return True
    if not _matches("docs_folder", path):
        return False
    language = language_of(path)
    return not (language and language.files.imported_from_docs)


def _matches(table: str, path: str) -> bool:
    return _globs(table).match(path)


@functools.cache
def _globs(table: str) -> PathGlobs:
    """A table of `_GLOBS`, joined by each language's field of the same name."""
    globs = list(_GLOBS.get(table, ()))
    for language in languages():
        globs += _own_globs(language, table)
    return PathGlobs(globs)


def _own_globs(language: Language, table: str) -> tuple[str, ...]:
    if table == "tests" and language.runners and not language.files.tests:
        return language.files.test_modules  # what its own runner collects is a test, wherever it lies
    return getattr(language.files, table, ())
