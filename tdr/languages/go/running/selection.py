"""Which tests of which packages a run is asked for."""

import posixpath
from collections.abc import Sequence

from tdr.languages.go.running.package_run import functions_in
from tdr.languages.go.running.tool import GoPackage, GoTool, tested_with
from tdr.languages.go.syntax import tests_in
from tdr.languages.results import family, file_of, names

Selection = dict[GoPackage, set[str] | None]  # the names of its tests; None for all


def selected(selectors: Sequence[str], packages: Sequence[GoPackage], go: GoTool) -> Selection:
    """A source file stands for all the tests that are built with it."""
    sources = [package.import_path for package in packages if not set(selectors).isdisjoint(package.sources)]
    selection: Selection = {}
    for package in packages:
        asked = [_names_in(path, selectors, go) for path in package.test_files]
        if None in asked:
            selection[package] = None
        elif any(asked):
            selection[package] = set().union(*filter(None, asked))
    return selection | dict.fromkeys(tested_with(sources, packages))


def _names_in(path: str, selectors: Sequence[str], go: GoTool) -> set[str] | None:
    """None if it takes the whole package: for a file of helpers, of a suite's methods or of specs."""
    wanted = {family(selector).partition("::")[2] for selector in selectors if selector.startswith(f"{path}::")}
    is_whole = any(names(selector, path) for selector in selectors if selector == file_of(selector))
    if not wanted and not is_whole:
        return set()
    source = go.read(path)
    functions = set(functions_in(path, source))
    if not is_whole:
        return wanted if wanted <= functions else None
    has_methods = any(test.type == "method_declaration" for test in tests_in(source))
    return None if has_methods or not functions else functions


def in_modules(folders: Sequence[str], packages: Sequence[GoPackage], go: GoTool) -> Selection:
    """All of these modules of a workspace, and of those that import from them."""
    reached = {posixpath.normpath(go.tree.path / folder) for folder in folders}
    while True:
        theirs = {package.import_path for package in packages if package.module.dir in reached}
        users = {package.module.dir for package in packages if not theirs.isdisjoint(package.imports_with_tests)}
        if users <= reached:
            return {package: None for package in packages if package.module.dir in reached}
        reached |= users
