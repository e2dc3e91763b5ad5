"""Whether new test code could change how old tests run, though it leaves their text alone."""

import ast
import sys
from collections.abc import Collection

from tdr.languages.python.syntax import Definition, Function, Import, imports, last_name, names_in

# In a module's own assignment, these act on the whole run.
_ACTS_ON_IMPORT = {"pytest_plugins", "update", "__enter__"}
# Anywhere, these can patch something and leave it so.
_PATCHING_CALLS = ("setattr", "exec")
_PATCHING_NAMES = ("start", "__dict__")
_HARMLESS_PACKAGES = {*sys.stdlib_module_names, "pytest"}


def affects_other_tests(old: ast.Module, new: ast.Module) -> bool:
    """Whether a new statement acts when the file is imported, or patches something for good."""
    known = {ast.dump(node) for node in ast.walk(old) if isinstance(node, ast.stmt)}
    if any(_acts_on_import(statement) for statement in new.body if ast.dump(statement) not in known):
        return True
    imported = imports(new).keys()
    for statement in ast.walk(new):
        is_simple = isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr | ast.Delete)
        if is_simple and ast.dump(statement) not in known and _patches(statement, imported):
            return True
    return False


def _acts_on_import(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return any(last_name(node) in _ACTS_ON_IMPORT for node in ast.walk(statement))
    if isinstance(statement, ast.If):
        return ast.unparse(statement.test) != "__name__ == '__main__'"
    return not isinstance(statement, Import | Definition)


def _patches(statement: ast.AST, imported: Collection[str]) -> bool:
    for node in ast.walk(statement):
        if last_name(node) in _PATCHING_NAMES:
            return True
        if isinstance(node, ast.Call) and ast.unparse(node.func) in _PATCHING_CALLS:
            return True
        is_written = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
        if is_written and not names_in(node).isdisjoint(imported):
            return True
    return False


def only_appends(old: ast.Module, new: ast.Module) -> bool:
    """Whether the old statements are followed by plain tests, which import nothing that could act on them."""
    before, after = _without_imports(old), _without_imports(new)
    kept, appended = after[: len(before)], after[len(before) :]
    if list(map(ast.dump, before)) != list(map(ast.dump, kept)):
        return False
    added_modules = _imported_modules(new) - _imported_modules(old)
    added_packages = {module.partition(".")[0] for module in added_modules}
    return added_packages <= _HARMLESS_PACKAGES and all(map(_is_plain_test, appended))


def _without_imports(module: ast.Module) -> list[ast.stmt]:
    return [statement for statement in module.body if not isinstance(statement, Import)]


def _imported_modules(module: ast.Module) -> set[str]:
    return {name.rpartition(".")[0] or name for name in imports(module).values()}


def _is_plain_test(statement: ast.stmt) -> bool:
    if not isinstance(statement, Function):
        return False
    return statement.name.startswith("test") and "fixture" not in map(last_name, statement.decorator_list)
