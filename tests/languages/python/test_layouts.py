"""What TDR reads from the ways in which Python projects are laid out. Nothing here is run."""

import pytest

from tdr.languages.detection import find_projects
from tdr.languages.parts.runner import Listing
from tdr.languages.python.environment.build_settings import build_inputs
from tdr.languages.python.environment.manifests import PythonManifests
from tdr.languages.python.project_command import find_command
from tdr.languages.python.running.finder import PythonRunnerFinder
from tdr.languages.python.running.markers import MARKERS
from tdr.languages.python.running.other_platforms import lines_for_elsewhere
from tdr.languages.python.running.strays import with_strays
from tdr.languages.python.tool_settings import is_in_use, is_left_out_of_ci, pinned_packages
from tdr.languages.python.tool_usage import own_options, share_of
from tdr.languages.python.type_checking import import_options
from tdr.languages.results import Cause, TestResult, TestRun
from tdr.languages.shared.tool_settings import ToolSettings, is_settings_file
from tdr.settings import Settings
from tests.support.changes import code
from tests.support.repos import write

MANAGE = "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'conf')\n"
TOX = "[testenv]\nsetenv = DJANGO_SETTINGS_MODULE = conf\ncommands = django-admin test\n"
WORKFLOW = ".github/workflows/ci.yml"


def encoded(files):
    return {path: text.encode() for path, text in files.items()}


def job(*commands):
    return "jobs:\n  a:\n    steps:\n" + "".join(f"    - run: {command}\n" for command in commands)


def hooks(*settings):
    return {".pre-commit-config.yaml": f"repos:\n- repo: x\n  hooks: [{', '.join(settings)}]\n"}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, "python -m pytest -q"),
        ({"tests/tests.py": ""}, "python -m pytest -q -o 'python_files=test*.py *_test.py'"),
        ({"tools/load_test.py": ""}, "python -m pytest -q --continue-on-collection-errors"),
        ({"manage.py": MANAGE}, "DJANGO_SETTINGS_MODULE=conf python manage.py test --noinput"),
        ({"manage.py": MANAGE, "requirements.txt": "pytest-django"}, "DJANGO_SETTINGS_MODULE=conf python -m pytest -q"),
        ({"manage.py": MANAGE, "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = a"}, "python -m pytest -q"),
        ({"runtests.py": "import django", "pytest.ini": "[pytest]\naddopts = --ds=a"}, "python -m pytest -q"),
        ({"tox.ini": TOX}, "DJANGO_SETTINGS_MODULE=conf python -m django test"),
        ({"tox.ini": TOX, "Makefile": "test:\n\tpytest"}, "DJANGO_SETTINGS_MODULE=conf python -m pytest -q"),
        ({"runtests.py": "import django", "Makefile": "test:\n\t./runtests.py"}, "python runtests.py"),
        ({"tests/run_tests.py": "import unittest"}, "python tests/run_tests.py"),
        ({"runtests.py": "import django, pytest"}, "python -m pytest -q"),
        ({"tox.ini": TOX, "Makefile": "test:\n\ttox -r"}, "DJANGO_SETTINGS_MODULE=conf python -m django test"),
        ({"runtests.py": "import django", "Makefile": "test:\n\tnox"}, "python runtests.py"),
        ({"tests/settings.py": "INSTALLED_APPS = []"}, "DJANGO_SETTINGS_MODULE=tests.settings python -m django test"),
        ({"tests/settings.py": "INSTALLED_APPS = []", "tests/conftest.py": ""}, "python -m pytest -q"),
        ({"tests/settings.py": "PORT = 1"}, "python -m pytest -q"),
    ],
)
def test_the_command_that_models_are_told(files, command):
    assert find_projects(Listing([*files, "tests/test_a.py"], encoded(files), Settings())).command == command


def test_a_scripts_branch_is_followed_where_a_fresh_tree_decides_it():
    script = code("""
        if [ -d 'venv' ] ; then PREFIX=venv/bin/; fi
        if [ -z $GITHUB_ACTIONS ]; then scripts/check; else ./other; fi
        if [ "$1" = "fast" ]; then exit 0; fi
        ${PREFIX}pytest
        """)
    files = encoded({"test.sh": script, "scripts/check": "#!/bin/sh\n./c"})
    assert set(files) <= set(MARKERS)
    assert [step.text for step in find_command([], files).steps] == ["./c", "pytest"]
    built = encoded({"test.sh": "./build\nif [ -f made ]; then pytest; fi\n"})
    assert [step.text for step in find_command([], built).steps] == ["bash test.sh"]


@pytest.mark.parametrize(
    ("files", "packages"),
    [
        ({"noxfile.py": "def a(s):\n s.install('ruff')\ndef b(s):\n s.install('.', 'mock')\n s.run('pytest')"}, "mock"),
        ({WORKFLOW: job("pip install -U pip mock x==${{ matrix.x }} 'six<2'", "pytest")}, "mock six<2"),
        ({WORKFLOW: job("pip install twine mock", "twine upload")}, ""),
        ({WORKFLOW: job("pip install -i $PRIVATE acme", "pytest")}, ""),
        ({WORKFLOW: job("export PIP_INDEX_URL=$PRIVATE", "pip install acme", "pytest")}, ""),
        ({"tox.ini": "[testenv]\ndeps =\n  !old: mock\n  old: six\n"}, "mock"),
        ({"hatch.toml": "[envs.default]\ndependencies = ['mock']"}, "mock"),
        ({"requirements-dev.txt": "mock", "requirements/3.3/requirements-dev.txt": "pytest<3.3"}, "mock"),
        ({"requirements-test-py311.txt": "mock", "requirements-test-py27.txt": "pytest<5"}, "mock"),
        ({"pyproject.toml": "[dependency-groups]\nlinting = ['ruff']\nmypy = ['types-six']"}, "ruff types-six"),
        (
            {"pyproject.toml": "[project.optional-dependencies]\na = ['six']\n[tool.hatch.envs.ci]\nfeatures = ['a']"},
            "six",
        ),
    ],
)
def test_what_the_tests_need_is_found_where_projects_list_it(files, packages):
    assert PythonManifests(encoded(files)).requirements().optional == packages.split()


def test_a_package_for_one_factor_of_tox_is_installed_if_a_test_imports_it():
    manifests = PythonManifests(encoded({"tox.ini": "[testenv]\ndeps =\n  mock\n  dj5: django<6\n"}))
    assert manifests.requirements(also=["django"]).optional == ["mock", "django<6"]


@pytest.mark.parametrize(
    ("path", "source", "is_stray"),
    [
        ("tools/load_test.py", "def test_load(): ...", True),
        ("tests/load_test.py", "import locust", True),
        ("examples/test_demo.py", "def test_demo(): ...", True),
        ("tests/test_b.py", "from shared import *", False),
        ("tests/b_test.py", "def test_b(): ...", False),
        ("shop/test_b.py", "def test_b(): ...", False),
        ("shop/conftest.py", "import missing", False),
        ("shop/test_b.py", "class Postgres(BaseTests): ...", False),
        ("unit_tests/b_test.py", "def test_b(): ...", False),
        ("shop/cart_test.py", "def test_cart(): ...", False),
    ],
)
def test_a_stray_script_is_told_from_a_test_that_lacks_something(path, source, is_stray, tmp_path):
    write(tmp_path, {path: source, "shop/cart.py": ""})
    tests = {"tests/test_a.py::test_a": TestResult("passed", "tests/test_a.py")}
    run = with_strays(TestRun(command="", tests=tests, errors={path: TestResult("error")}), tmp_path)
    assert (run.errors[path].cause is Cause.STRAY) == is_stray


@pytest.mark.parametrize(
    ("recipe", "path", "is_stray"),
    [
        ("pytest tests/", "bench/test_b.py", True),
        ("pytest tests/", "bench/conftest.py", True),
        ("pytest tests/", "tests/test_b.py", False),
        ("pytest tests/", "conftest.py", False),
        ("pytest tests/test_a.py", "tests/conftest.py", False),
        ("pytest tests && pytest bench", "bench/test_b.py", False),
        ("pytest tests && ./more", "bench/test_b.py", False),
        ("pytest .", "bench/test_b.py", False),
        ("pytest", "bench/test_b.py", False),
    ],
)
def test_a_file_that_the_projects_command_never_collects_is_a_stray(recipe, path, is_stray, tmp_path):
    files = {"Makefile": f"test:\n\t{recipe}", "tests/test_a.py": "", path: "def test_b(): ...", "bench/b.py": ""}
    write(tmp_path, files)
    runner = PythonRunnerFinder().find(Listing(list(files), encoded(files), Settings()))
    tests = {"tests/test_a.py::test_a": TestResult("passed", "tests/test_a.py")}
    run = TestRun(command="", tests=tests, errors={path: TestResult("error")})
    assert (with_strays(run, tmp_path, places=runner.places).errors[path].cause is Cause.STRAY) == is_stray


@pytest.mark.parametrize(("outcome", "is_stray"), [("passed", True), ("error", False)])
def test_a_launcher_that_fails_is_passed_over_only_if_no_test_needs_it(outcome, is_stray, tmp_path):
    write(tmp_path, {"runtests.py": "import django"})
    tests = {"tests/test_a.py::test_a": TestResult(outcome, "tests/test_a.py")}
    run = TestRun(command="", tests=tests, errors={"runtests.py": TestResult("error")})
    assert (with_strays(run, tmp_path, "runtests.py").errors["runtests.py"].cause is Cause.STRAY) == is_stray


def test_whatever_an_extension_may_include_counts_as_its_source():
    inputs = ["native/a.c", "native/opcodes.def", "setup.py"]
    assert build_inputs([*inputs, "native/README.md", "native/a.py", "data/words.def", "tests/a.c"]) == inputs


def test_only_code_that_another_platform_would_run_is_for_elsewhere():
    source = code("""
        import os, sys
        from .compat import PLAN9
        if PLAN9 or sys.platform == "win32":
            @cache  # elsewhere
            def a():  # elsewhere
                return 1  # elsewhere
        if False or sys.version_info < (3,):
            never()
        if os.environ.get("A"):
            maybe()
        def b():
            if sys.version_info < (3, 13):
                return 1
            return 2  # elsewhere
        """)
    sources = encoded({"p/a.py": source, "p/compat.py": "import os\nPLAN9 = os.name == 'plan9'\n"})
    marked = {number for number, line in enumerate(source.split("\n"), 1) if "elsewhere" in line}
    assert lines_for_elsewhere("p/a.py", sources, (3, 11, 0)) == marked


@pytest.mark.parametrize(
    ("files", "share", "options"),
    [
        ({}, "src/a.py tests/b.py", ""),
        (hooks("{id: black, exclude: ^tests/, args: [-l, '99', --quiet]}"), "src/a.py", "-l 99"),
        ({"Makefile": "lint:\n\tblack -S --check src"}, "src/a.py", "-S"),
        ({"Makefile": "a:\n\tblack -S src\nb:\n\tblack $(MORE) src"}, "src/a.py tests/b.py", ""),
        ({WORKFLOW: job("pip install black src", "black .")}, "src/a.py tests/b.py", ""),
        ({WORKFLOW: job("pip install black && black src", "black --version")}, "src/a.py", ""),
        ({WORKFLOW: job("black --check --exclude tests")}, "src/a.py tests/b.py", ""),
        ({"justfile": "lint:\n  black {{code}} tests"}, "src/a.py tests/b.py", ""),
        ({"Makefile": "lint:\n\tblack s*/*.py"}, "src/a.py", ""),
    ],
)
def test_a_tool_gets_the_files_and_options_that_the_project_gives_it(files, share, options):
    settings, paths = ToolSettings(encoded(files)), ["src/a.py", "tests/b.py"]
    assert share_of("black", paths, settings, paths) == share.split()
    assert own_options("black", settings) == options.split()


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"Makefile": "types:\n\tmypy --explicit-package-bases --pretty src"}, "--explicit-package-bases"),
        ({WORKFLOW: job("mypy --ignore-missing-imports src")}, "--ignore-missing-imports"),
        (hooks("{id: mypy}"), "--ignore-missing-imports"),
        (hooks("{id: mypy, args: []}"), ""),
        (hooks("{id: mypy, entry: mypy}"), ""),
    ],
)
def test_mypy_finds_modules_as_the_project_has_it_do(files, options):
    assert import_options(ToolSettings(encoded(files))) == options.split()


def test_a_call_that_checks_everything_is_not_narrowed_by_another():
    settings = ToolSettings(
        encoded({WORKFLOW: job("ruff check --select I tests", "ruff check", "mypy -p a", "mypy tests")})
    )
    paths = ["src/a/b.py", "tests/b.py"]
    assert [share_of(tool, paths, settings, paths) for tool in ("ruff", "mypy")] == [paths, paths]
    assert own_options("ruff", settings) == []


@pytest.mark.parametrize(
    "files",
    [
        {WORKFLOW: job("pip install mypy && mypy src")},
        {"justfile": "types:\n  uv run mypy\n"},
        {"hatch.toml": "[envs.types.scripts]\ncheck = 'mypy'"},
        {"scripts/type-check.sh": "mypy src"},
        {"run_tests.sh": "mypy src"},
        {".gitlab-ci.yml": "types: {script: [mypy src]}"},
    ],
)
def test_a_type_checker_counts_wherever_the_project_runs_it(files):
    assert all(map(is_settings_file, files))
    assert not is_left_out_of_ci("mypy", ToolSettings(encoded({WORKFLOW: job("pytest")} | files)))


@pytest.mark.parametrize(
    ("files", "in_use"),
    [({}, True), (hooks("{id: ruff}"), False), (hooks("{id: ruff}") | {"tox.ini": "[a]\ncommands = flake8"}, True)],
)
def test_settings_that_are_left_over_from_another_linter_do_not_count(files, in_use):
    assert is_in_use("flake8", ToolSettings(encoded({"setup.cfg": "[flake8]\nignore = E1"} | files))) == in_use


def test_a_tool_is_installed_as_the_project_pins_it():
    hook = "{id: mypy, additional_dependencies: [types-six, 'git+https://example.com/a']}"
    files = {".pre-commit-config.yaml": f"repos: [{{repo: a/mirrors-mypy, rev: v1.2.0, hooks: [{hook}]}}]"}
    settings = ToolSettings(encoded(files | {"ruff.toml": "required-version = '0.5.0'"}))
    assert pinned_packages("mypy", settings) == ["mypy==1.2.0", "types-six"]
    assert pinned_packages("ruff", settings) == ["ruff==0.5.0"]
    assert pinned_packages("black", settings) == []


@pytest.mark.parametrize(
    ("call", "in_use"), [("'pyright'", True), ("'pyright', '--verifytypes', 'a'", False), ("'a'", False)]
)
def test_a_type_checker_that_is_set_up_but_never_run_does_not_count(call, in_use):
    pyproject = f"[tool.pyright]\n[tool.tox.env.typing]\ndeps = ['pyright']\ncommands = [['mypy'], [{call}]]"
    assert is_in_use("pyright", ToolSettings(encoded({"pyproject.toml": pyproject}))) == in_use
