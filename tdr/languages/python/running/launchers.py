"""Launchers: a project's own programs that prepare something and then have unittest run the tests."""

import posixpath
from collections.abc import Mapping

from tdr.languages.python.import_scan import required_modules
from tdr.languages.python.project_command import Step

Launcher = tuple[str, ...]  # the arguments of `python`


def launcher_of(step: Step, scripts: Mapping[str, bytes]) -> Launcher:
    """Empty if the step starts none."""
    if step.folder != ".":
        return ()
    match step.words:
        case ("django-admin" | "django-admin.py", "test", *rest) | ("python", "-m", "django", "test", *rest):
            return ("-m", "django", "test", *rest)
        case ("python", script, *rest) | (script, *rest) if _launches(script, rest, scripts):
            return (posixpath.normpath(script), *rest)
    return ()


def _launches(script: str, arguments: list[str], scripts: Mapping[str, bytes]) -> bool:
    if posixpath.basename(script) == "manage.py":
        return arguments[:1] == ["test"]
    if not script.endswith(".py"):
        return False
    modules = required_modules(scripts.get(posixpath.normpath(script), b""), may_try=False)
    packages = {module.partition(".")[0] for module in modules}
    return not packages.isdisjoint(("django", "unittest")) and "pytest" not in packages
