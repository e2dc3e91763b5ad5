"""Reading a project's own test command. Nothing here is run."""

import pytest

from tdr.languages.detection import find_projects
from tdr.languages.parts.runner import Listing
from tdr.languages.python.project_command import find_command
from tdr.settings import Settings

PATHS = ["src/shop/__init__.py", "tests/test_shop.py", "api/tests/test_api.py", "manage.py"]
MAKEFILE = """\
PYTHON := $(shell which python3)
VERSION := $(shell git describe)
export LANG = C
ifeq ($(shell whoami),root)
SUDO = sudo
endif
ifdef CI
FLAGS = -x
else
FLAGS ?= -q
endif

.PHONY: test lint
test: export TZ=UTC
test: .venv lint  ## Run the tests
\t@echo "Testing"
\t$(PYTHON) -m coverage run --source=shop \\
\t\t-m pytest $(FLAGS) $(ARGS)
\t-rm -f .coverage
\t$(MAKE) api
\tcoverage report

api:
\tcd api && PYTHONPATH=$(CURDIR)/src:$$PYTHONPATH .venv/bin/pytest

lint:
\tuv run --group dev ruff check .

.venv:
\t[ -d .venv ] || python -m venv .venv
"""
SCRIPT = (
    '#!/usr/bin/env bash\nset -euo pipefail\ncd "$(dirname "$0")/.."\nZONE=${ZONE:-UTC}\nTZ="$ZONE" exec pytest "$@"\n'
)
TOX = """\
[testenv]
changedir = .tox
setenv =
    TZ = {env:TZ:UTC}
    COVERAGE_FILE = {toxworkdir}/.coverage
    django: MODE = web
commands =
    {envpython} -W error -m pytest --doctest-modules \\
        {env_site_packages_dir}/shop {posargs:tests}
    lint: flake8
"""
JUSTFILE = 'export TZ := "UTC"\nflags := "-q"\n\ntest *args: check\n    @pytest {{flags}} {{ args }}\n\ncheck:\n  ./c\n'
PDM = (
    '[tool.pdm.scripts]\nunit = {cmd = "pytest {args:tests}", env = {TZ = "UTC"}}\ntest = {composite = ["unit", "./c"]}'
)
POE = '[tool.poe.tasks]\nunit = "pytest -q"\ntest = {sequence = ["unit", {shell = "./c"}], env = {TZ = "UTC"}}'
HATCH = (
    '[tool.hatch.envs.default]\nenv-vars = {TZ = "UTC"}\nscripts = {unit = "pytest {args}", test = ["unit -q", "./c"]}'
)
TOX_TOML = (
    '[tool.tox.env_run_base]\nset_env = {TZ = "UTC"}\ncommands = [["pytest", {replace = "posargs", default = ["a"]}]]'
)


@pytest.mark.parametrize(
    ("files", "steps"),
    [
        (
            {"Makefile": MAKEFILE},
            [
                "linter: LANG=C TZ=UTC ruff check .",
                "pytest: LANG=C TZ=UTC python -m pytest -q",
                "pytest: cd api && LANG=C PYTHONPATH=../src: TZ=UTC pytest",
            ],
        ),
        ({"Makefile": "\ufefftest:\r\n\tTZ=UTC pytest\r\n"}, ["pytest: TZ=UTC pytest"]),
        ({"Makefile": "test:\n\tuv run -p 3.11 pytest\n\tuv run -p 3.12 pytest\n"}, ["pytest: pytest"]),
        ({"Makefile": "test:\n\tpytest $(wildcard t*)\n"}, ["other: make test"]),
        ({"Makefile": "A = $(A)$(A)\ntest:\n\tpytest $(A)\n"}, ["other: make test"]),
        ({"Makefile": "test:\n\tpytest | tee log\n"}, ["other: pytest | tee log"]),
        (
            {"Makefile": "test:\n\tpip install -e .\n\tpython -m unittest -v\n"},
            ["install: pip install -e .", "unittest: python -m unittest -v"],
        ),
        ({"Makefile": "test:\n\ttox\n", "tox.ini": "[testenv]\ncommands = pytest"}, ["pytest: pytest"]),
        ({"Makefile": "test:\n\t./test.sh -q\n", "test.sh": 'pytest -k "a $1" "$@"'}, ["pytest: pytest -k 'a -q' -q"]),
        ({"scripts/test": SCRIPT}, ["pytest: TZ=UTC pytest"]),
        ({"run_tests.sh": "if true; then pytest; fi"}, ["other: bash run_tests.sh"]),
        ({"tox.ini": TOX}, ["pytest: PYTHONWARNINGS=error TZ=UTC python -m pytest --doctest-modules ./src/shop tests"]),
        ({"justfile": JUSTFILE}, ["other: TZ=UTC ./c", "pytest: TZ=UTC pytest -q"]),
        ({"pyproject.toml": PDM}, ["pytest: TZ=UTC pytest tests", "other: ./c"]),
        ({"pyproject.toml": POE}, ["pytest: TZ=UTC pytest -q", "other: TZ=UTC ./c"]),
        ({"pyproject.toml": HATCH}, ["pytest: TZ=UTC pytest -q", "other: TZ=UTC ./c"]),
        ({"pyproject.toml": TOX_TOML}, ["pytest: TZ=UTC pytest a"]),
        ({"package.json": '{"scripts": {"test": "npm run py", "py": "pytest"}}'}, ["pytest: pytest"]),
        ({"package.json": '{"scripts": {"test": "vitest"}}', "pyproject.toml": "[", "tox.ini": "="}, []),
    ],
)
def test_a_command_is_read_into_steps(files, steps):
    command = find_command([*PATHS, *files], {path: text.encode() for path, text in files.items()})
    assert [f"{step.kind}: {step.text}" for step in command.steps] == steps


@pytest.mark.parametrize(
    ("setting", "command"),
    [
        ("TZ=UTC pytest -q", "TZ=UTC python -m pytest -q -q"),
        ("uv run pytest -m 'not slow' --junitxml={report}", "python -m pytest -q -m 'not slow'"),
        ("poetry run coverage run -m pytest tests && ./check", "python -m pytest -q tests"),
        ("python -m unittest discover", "python -m pytest -q"),
        ("./build && pytest", "./build && pytest"),
        ("python3.9 -m pytest", "python3.9 -m pytest"),
        ("pip install -e . && pytest", "pip install -e . && pytest"),
    ],
)
def test_a_setting_that_starts_with_a_python_runner_gets_its_adapter(setting, command):
    assert find_projects(Listing(PATHS, {}, Settings.parse({"test": setting}))).command == command


def test_the_env_setting_is_what_the_command_inherits():
    makefile = b"export DATABASE ?= local\ntest:\n\tPATH=$(CURDIR)/api:/opt/bin:$$PATH MODE=$$WANTED pytest\n"
    project = Listing(PATHS, {"Makefile": makefile}, Settings.parse({"env": {"DATABASE": "mine", "WANTED": "all"}}))
    assert find_projects(project).command == 'MODE=all PATH=./api:"$PATH" python -m pytest -q'
