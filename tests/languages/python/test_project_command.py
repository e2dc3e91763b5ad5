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
        ({"Makefile": "test:\n\tpython setup.py test\n"}, ["unittest: python -m unittest"]),
        (
            {"Makefile": "test:\n\tpython manage.py test --noinput -v 2 --settings=shop.ci\n"},
            ["unittest: DJANGO_SETTINGS_MODULE=shop.ci python manage.py test --noinput -v 2 --settings=shop.ci"],
        ),
        (
            {"Makefile": "test:\n\tpython -m unittest discover -s tests -t . -p 'test_*.py'\n"},
            ["unittest: python -m unittest discover -s tests -t . -p 'test_*.py'"],
        ),
        (
            {"Makefile": "test:\n\tpython -m unittest discover -p '*_check.py'\n"},
            ["other: python -m unittest discover -p '*_check.py'"],
        ),
        ({"Makefile": "A = -q\nA += -x\ntest: ; pytest $(A)\n"}, ["pytest: pytest -q -x"]),
        (
            {"Makefile": "test:\n\t$(MAKE) -s -j2 unit A=tests\nunit:\n\tpytest $(A)\n"},
            ["pytest: A=tests pytest tests"],
        ),
        ({"Makefile": ".ONESHELL:\ntest:\n\tcd api\n\tpytest\n"}, ["pytest: cd api && pytest"]),
        ({"Makefile": "export\nTZ = UTC\ntest:\n\tpytest\n"}, ["pytest: TZ=UTC pytest"]),
        ({"Makefile": "include manage.py\ntest:\n\tpytest\n"}, ["other: make test"]),
        (
            {"Makefile": "ifeq ($(shell uname),Plan9)\nA = a\nelse\nA = b\nendif\ntest:\n\t-./c\n\tpytest $(A)\n"},
            ["other: ./c || true", "pytest: pytest b"],
        ),
        ({"Makefile": "P != which pytest\ntest:\n\t$(P)\n"}, ["pytest: pytest"]),
        (
            {"test.sh": "source .venv/bin/activate\n(cd api && pytest) || exit 1\n./c >/dev/null 2>&1\nexit 0\n./d\n"},
            ["pytest: cd api && pytest", "other: ./c"],
        ),
        (
            {"test.sh": "cd $(git rev-parse --show-toplevel)\nTZ=UTC\nexport TZ\nsh -c 'pytest'\n"},
            ["pytest: TZ=UTC pytest"],
        ),
        (
            {"test.sh": "env TZ=UTC python -u -X dev -Werror -m pytest\n"},
            ["pytest: PYTHONDEVMODE=1 PYTHONWARNINGS=error TZ=UTC python -m pytest"],
        ),
        (
            {"test.sh": "uvx ruff check\nuv run -m pytest\nuv run --directory api pytest\n"},
            ["linter: ruff check", "pytest: python -m pytest", "other: uv run --directory api pytest"],
        ),
        ({"test.sh": "trap ./c EXIT\npytest\n"}, ["other: bash test.sh"]),
        ({"test.sh": "pytest || true\n"}, ["other: bash test.sh"]),
        ({"test.sh": "hatch test\n"}, ["pytest: pytest"]),
        ({"test.sh": "hatch run test:cov\n"}, ["other: hatch run test:cov"]),
        ({"test.sh": "python -b -m coverage run -m pytest\n"}, ["pytest: python -m pytest"]),
        ({"test.sh": "python -bb -m pytest\n"}, ["other: python -bb -m pytest"]),
        ({"test.sh": "nosetests -v --with-coverage tests\n"}, ["pytest: python -m pytest tests"]),
        ({"test.sh": "nosetests --with-doctest\n"}, ["other: nosetests --with-doctest"]),
        ({"tox.ini": "[testenv]\ncommands = python {envbindir}/coverage run -m pytest"}, ["pytest: python -m pytest"]),
        ({"tox.ini": "[testenv]\ncommands = pytest {env_site_packages_dir}{/}shop"}, ["pytest: pytest ./src/shop"]),
        ({"Makefile": "test:\n\tcoverage erase\n", "run_tests.py": "pass"}, ["other: python run_tests.py"]),
        ({"test.sh": "pytest || exit 0\n"}, ["other: bash test.sh"]),
        ({"run_tests.py": "pass"}, ["other: python run_tests.py"]),
        (
            {"justfile": "test: && after\n  #!/bin/sh\n  cd api\n  pytest\nafter $TZ='UTC':\n  ./c\n"},
            ["pytest: cd api && pytest", "other: TZ=UTC ./c"],
        ),
        ({"justfile": "set dotenv-load\ntest:\n  pytest\n"}, ["other: just test"]),
        (
            {"pyproject.toml": '[tool.poe.tasks]\nc = "./c"\ntest = {cmd = "pytest", deps = ["c"]}'},
            ["other: ./c", "pytest: pytest"],
        ),
        (
            {"pyproject.toml": '[tool.pdm.scripts]\npre_test = "./c"\ntest = {cmd = ["pytest", "a b"]}'},
            ["other: ./c", "pytest: pytest 'a b'"],
        ),
        ({"pyproject.toml": '[tool.pdm.scripts]\ntest = {cmd = "pytest", env_file = ".env"}'}, ["other: pdm run test"]),
        (
            {
                "tox.ini": "[testenv]\nchangedir = api\ncommands =\n {[base]commands}\n"
                " !pypy: pytest {tty:--color=yes}\n[base]\ncommands = ./c\n"
            },
            ["other: cd api && ./c", "pytest: cd api && pytest"],
        ),
        ({"tox.ini": "[testenv]\ncommands = pytest {unknown}"}, ["other: tox"]),
        (
            {"package.json": '{"scripts":{"test":"if true; then ${PY:-python} -m unittest; fi"}}'},
            ["other: if true; then ${PY:-python} -m unittest; fi"],
        ),
        ({"scripts/test": "#!/usr/bin/env -S uv run python\npass"}, ["other: python scripts/test"]),
        ({"scripts/test": "#!/usr/bin/env -S poetry run python\npass"}, ["other: python scripts/test"]),
        ({"scripts/test": "#!/usr/bin/env -S uv run bash\npytest"}, ["pytest: pytest"]),
        ({"scripts/test": "#!/usr/bin/env -u TZ sh\npytest"}, ["pytest: pytest"]),
        ({"Makefile": "$(warning no test found: a)\nifdef A # to test it: b\nendif\n"}, []),
        ({"package.json": '{"scripts": {"test": "sh run-pytest.sh"}}'}, ["other: sh run-pytest.sh"]),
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


def test_of_toxs_packages_only_names_and_versions_are_taken():
    tox = b"[testenv]\ndeps =\n a>=1\n -r x.txt\n b; os_name=='nt'\n c[x]\ncommands = pytest"
    assert find_command(["tox.ini"], {"tox.ini": tox}).packages == ("a>=1", "c[x]")
