"""The files that say how a Python project's tests are run."""

from tdr.languages.parts.runner import Listing
from tdr.languages.python import project_command

PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml")
_REQUIREMENTS = (
    *(f"requirements{name}.txt" for name in ("", "-dev", "_dev", "-test", "_test", "/dev", "/local", "/test")),
    *("dev-requirements.txt", "test-requirements.txt", "Pipfile"),
)
USUAL_DJANGO_SETTINGS = ("tests/settings.py", "tests/test_settings.py", "test_settings.py")
MARKERS = (
    *("package.json", "manage.py"),
    *(*_REQUIREMENTS, *PYTEST_SETTINGS, *USUAL_DJANGO_SETTINGS, *project_command.FILES),
)


def pytest_settings(listing: Listing) -> dict[str, bytes]:
    return {path: listing.markers[path] for path in PYTEST_SETTINGS if path in listing.markers}
