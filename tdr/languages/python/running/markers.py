"""The files that say how a Python project's tests are run."""

from tdr.languages.python import project_command

PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml")
MARKERS = ("package.json", "manage.py", *PYTEST_SETTINGS, *project_command.FILES)
