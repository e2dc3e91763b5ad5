"""What a Django project's files say about its tests."""

import ast
from collections.abc import Iterable
from itertools import pairwise
from posixpath import basename

from tdr.languages.parts.runner import Listing
from tdr.languages.python.project_command import Step
from tdr.languages.python.project_command.settings import added_options, has_pytest_setting
from tdr.languages.python.project_command.steps import Scope
from tdr.languages.python.project_command.tox import find_tox
from tdr.languages.python.running.markers import USUAL_DJANGO_SETTINGS, pytest_settings
from tdr.languages.python.syntax import parse

DJANGO_SETTINGS = "DJANGO_SETTINGS_MODULE"


def has_pytest_plugin(listing: Listing) -> bool:
    """Whether the project uses pytest-django."""
    is_declared = any(b"pytest-django" in content for content in listing.markers.values())
    return is_declared or pytest_is_told(listing)


def settings_module(listing: Listing, call: Step) -> str:
    """The one that tox or the project's scripts name. Empty if the call, or pytest's own settings, name one."""
    if pytest_is_told(listing) or DJANGO_SETTINGS in {*listing.settings.env, *dict(call.variables)}:
        return ""
    named = _named_by_tox(listing)
    for script in ("runtests.py", "manage.py"):
        module = parse(listing.markers.get(script, b""))
        if module:
            named += _settings_modules_in(module)
    return named[0] if named else ""


def usual_call(listing: Listing) -> Step | None:
    """For a Django app whose tests have settings in the usual place, and nothing else that could load them."""
    has_conftest = any(basename(path) == "conftest.py" for path in listing.paths)
    is_named = DJANGO_SETTINGS in listing.settings.env or settings_module(listing, Step("pytest", ()))
    if has_conftest or is_named or pytest_is_told(listing):
        return None
    for path in USUAL_DJANGO_SETTINGS:
        if _assigns(listing.markers.get(path, b""), "INSTALLED_APPS"):
            module = path.removesuffix(".py").replace("/", ".")
            return Step("unittest", ("python", "-m", "django", "test"), variables=((DJANGO_SETTINGS, module),))
    return None


def _assigns(source: bytes, name: str) -> bool:
    module = parse(source)
    statements = module.body if module else []
    targets = [target for each in statements if isinstance(each, ast.Assign) for target in each.targets]
    return name in map(ast.unparse, targets)


def pytest_is_told(listing: Listing) -> bool:
    """Whether its own settings name Django's."""
    files = pytest_settings(listing)
    by_option = any(word.partition("=")[0] == "--ds" for word in added_options(files))
    return by_option or has_pytest_setting(files, DJANGO_SETTINGS)


def _named_by_tox(listing: Listing) -> list[str]:
    tox = find_tox(Scope(listing.paths, listing.markers))
    pairs = [line.partition("=") for line in tox.variables] if tox else []
    return [value.strip() for name, _, value in pairs if name.strip() == DJANGO_SETTINGS and "{" not in value]


def _settings_modules_in(module: ast.Module) -> list[str]:
    """What a script gives the variable, by `environ.setdefault` or by assignment, in the order of its lines."""
    found = []
    for node in ast.walk(module):
        for key, value in _keys_and_values(node):
            if isinstance(key, ast.Constant) and key.value == DJANGO_SETTINGS:
                found.append((key.lineno, _first_choice(value)))
    return [name for _, name in sorted(found) if name]


def _keys_and_values(node: ast.AST) -> Iterable[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Call(args=parts) | ast.Tuple(elts=parts):
            return pairwise(parts)
        case ast.Assign(targets=targets, value=value):
            return [(target.slice, value) for target in targets if isinstance(target, ast.Subscript)]
    return []


def _first_choice(value: ast.expr) -> str:
    """The string itself, or `a` of `a if testing else b`. Empty if it is computed."""
    match value:
        case ast.Constant(str(text)):
            return text
        case ast.IfExp(body=first):
            return _first_choice(first)
    return ""
