"""Projects of several kinds, judged with their real tools and no settings."""

import asyncio
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from packaging.version import Version

from tdr.findings import NotApplicable
from tdr.languages.results import Cause, RunRequest
from tdr.task import Kind
from tdr.verify.hangs import only_slow
from tests.support.changes import code
from tests.support.layers import changed, check, judge, runs_of
from tests.support.repos import commit, git, make_repo, write

pytestmark = pytest.mark.slow

FAST_C = code("""
    #include <Python.h>
    static PyObject *twice(PyObject *self, PyObject *number) {
        long n = PyLong_AsLong(number);
        return PyLong_FromLong(n < 0 ? 0 : 2 * n);
    }
    static PyMethodDef methods[] = {{"twice", twice, METH_O, NULL}, {NULL}};
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", NULL, -1, methods};
    PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
    """)
FAST_TEST = "from calc._fast import twice\n\n\ndef test_twice():\n    assert twice(3) == 6\n"
EXTENSION = {
    "setup.py": "from setuptools import Extension, setup\n\n"
    "fast = Extension('calc._fast', ['src/calc/_fast.c'])\n"
    "setup(name='calc', package_dir={'': 'src'}, packages=['calc'], ext_modules=[fast])\n",
    "src/calc/__init__.py": "",
    "src/calc/_fast.c": FAST_C,
    "tests/test_calc.py": FAST_TEST,
}
RUNTESTS = code("""
    import sys

    import django
    from django.conf import settings
    from django.test.runner import DiscoverRunner


    class Runner(DiscoverRunner):
        def setup_test_environment(self, **options):
            super().setup_test_environment(**options)
            settings.SEATS = 10


    database = {"ENGINE": "django.db.backends.sqlite3"}
    apps = ["django.contrib.contenttypes", "django.contrib.auth"]
    settings.configure(INSTALLED_APPS=apps, DATABASES={"default": database})
    django.setup()
    sys.exit(Runner(pattern="check_*.py").run_tests(["tests"]))
    """)
SEATS = code("""
    from django.conf import settings
    from django.contrib.auth.models import User


    def seats():
        return settings.SEATS
    """)
SEATS_TESTS = code("""
    from django.contrib.auth.models import User
    from django.test import TestCase

    import seats


    class Seats(TestCase):
        def test_seats(self):
            self.assertEqual(seats.seats(), 10)
    """)
ADD = {"calc.py": "def add(a, b):\n    return a + b\n"}
ADD_TEST = "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
PROJECT = '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\n'


def instead(repo, change):
    git(repo, "reset", "-q", "--hard", "HEAD~")
    commit(repo, change)
    return repo


def output_of_the_told_command(repo):
    async def work():
        runs = await runs_of(repo)
        environment = await runs.environment()
        async with environment.tree(runs.change.candidate) as tree:
            return (await environment.run(["sh", "-c", runs.runner.command], tree)).output

    return asyncio.run(work())


def run_of(repo, request=RunRequest()):  # noqa: B008
    async def work():
        runs = await runs_of(repo)
        return await runs.run(runs.change.candidate, request)

    return asyncio.run(work())


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_a_change_to_an_extension_is_compiled_and_judged(tmp_path):
    test = "\n\ndef test_negative():\n    assert twice(-1) == -2\n"
    fix = {"src/calc/_fast.c": FAST_C.replace("n < 0 ? 0 : ", ""), "tests/test_calc.py": FAST_TEST + test}
    repo = changed(tmp_path, EXTENSION, fix)
    evidence = judge(repo, tier=1, kind=Kind.FIX)
    assert evidence.verdict == "accepted", evidence.reasons
    assert "2 passed" in output_of_the_told_command(repo)
    assert run_of(instead(repo, {"src/calc/_fast.c": FAST_C.replace("2 * n", "3 * n")})).failed()
    assert "_fast.c" in run_of(instead(repo, {"src/calc/_fast.c": FAST_C + "}"})).output


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_a_module_that_the_user_built_before_the_last_edit_is_not_used(tmp_path):
    repo = changed(tmp_path, EXTENSION | {".gitignore": "*.so\n.venv\n"}, {"README.md": "Twice\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
    write(tmp_path, {"old.c": FAST_C.replace("2 * n", "3 * n")})
    module = repo / f"src/calc/_fast{sysconfig.get_config_var('EXT_SUFFIX')}"
    headers = f"-I{sysconfig.get_path('include')}"
    subprocess.run(["cc", "-shared", "-fPIC", headers, tmp_path / "old.c", "-o", module], check=True)
    os.utime(module, (1, 1))
    assert run_of(repo).passed() == {"tests/test_calc.py::test_twice"}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tox.ini": "[testenv]\ncommands = django-admin test --settings=conf\n"}, "python -m django test"),
        ({"requirements-dev.txt": "pytest-django\n", "pytest.ini": "[pytest]\naddopts = --ds=conf\n"}, "-m pytest"),
    ],
    ids=["django-admin", "pytest-django"],
)
def test_django_tests_with_a_settings_module_get_their_database(files, command, tmp_path):
    settings = "INSTALLED_APPS = ['django.contrib.contenttypes', 'django.contrib.auth']\nSEATS = 10\n"
    settings += "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n"
    base = {"requirements.txt": "django\n", "conf.py": settings, "seats.py": SEATS, "test_seats.py": SEATS_TESTS}
    test = "\n    def test_taken(self):\n        User.objects.create(username='a')\n"
    test += "        self.assertEqual(seats.taken(), 1)\n"
    source = "\n\ndef taken():\n    return User.objects.count()\n"
    repo = changed(tmp_path, base | files, {"seats.py": SEATS + source, "test_seats.py": SEATS_TESTS + test})
    evidence = judge(repo, tier=1, kind=Kind.FEATURE)
    assert evidence.verdict == "accepted", evidence.reasons
    assert command in asyncio.run(runs_of(repo)).runner.command


def test_django_tests_under_a_custom_runner_get_every_layer(tmp_path):
    base = {"requirements.txt": "django\n", "runtests.py": RUNTESTS, "seats.py": SEATS, "tests/__init__.py": ""}
    source = "\n\ndef spare():\n    return seats() - User.objects.count()\n"
    test = code("""

        class Spare(TestCase):
            def test_spare(self):
                User.objects.create(username="a")
                self.assertEqual(seats.spare(), 9)
        """)
    change = {"seats.py": SEATS + source, "tests/check_seats.py": SEATS_TESTS + test}
    repo = changed(tmp_path, base | {"tests/check_seats.py": SEATS_TESTS}, change)
    evidence = judge(repo, tier=2, kind=Kind.FEATURE)
    assert evidence.verdict == "accepted", evidence.reasons
    assert evidence.layer("red_green").notes == ["Red on the base, green now: tests/check_seats.py::Spare::test_spare"]
    assert evidence.layer("coverage").figures["percent"] == 100
    assert evidence.layer("mutation").figures["killed"] > 0
    assert "Ran 2 tests" in output_of_the_told_command(repo)


def test_stray_scripts_and_other_platforms_are_not_blamed(tmp_path):
    strays = {"tools/load_test.py": "import locust\n", "smoke_test.py": "raise SystemExit('usage: smoke URL')\n"}
    source = code("""
        import sys


        def add(a, b):
            return a + b


        def ending():
            if sys.platform == "win32":
                first = "\\r"
                return first + "\\n"
            return "\\n"
        """)
    test = '\n\ndef test_ending():\n    assert calc.ending() == "\\n"\n'
    base = ADD | strays | {"tests/test_calc.py": ADD_TEST}
    evidence = judge(changed(tmp_path, base, {"calc.py": source, "tests/test_calc.py": ADD_TEST + test}), tier=2)
    assert evidence.verdict == "accepted", evidence.reasons
    assert evidence.layer("suite").figures["excused"] == 2
    assert evidence.layer("coverage").notes[0].endswith("interpreter: calc.py:10,11")


def test_a_test_that_hangs_is_cut_short_and_the_others_run(tmp_path):
    tests = code("""
        import time, unittest

        class Loops(unittest.TestCase):
            def test_hangs(self):
                while True:
                    try:
                        time.sleep(9)
                    except Exception:
                        pass

        def test_ends():
            pass
        """)
    run = run_of(changed(tmp_path, ADD, {"test_a.py": tests}), RunRequest(patience=2))
    assert run.tests["test_a.py::Loops::test_hangs"].cause is Cause.LIMIT
    assert (run.passed(), run.broken) == ({"test_a.py::test_ends"}, "")


@pytest.mark.parametrize(("base_code", "red"), [("while True:\n        time.sleep(1)", 1), ("time.sleep(1)", 0)])
def test_a_hang_on_the_base_is_red_and_a_slow_test_is_not(base_code, red, tmp_path, monkeypatch):
    monkeypatch.setattr("tdr.verify.hangs.PATIENCE", 0.5)
    source = "import time\n\n\ndef wait():\n    {}\n    return 1\n"
    base = ADD | {"test_calc.py": ADD_TEST, "waits.py": source.format(base_code)}
    test = "import waits\n\n\ndef test_wait():\n    assert waits.wait() == 1\n"
    repo = changed(tmp_path, base, {"waits.py": source.format("time.sleep(1.0)"), "test_waits.py": test})
    assert check("red_green", repo).figures == {"red_to_green": red}


def test_a_quick_test_that_once_met_a_busy_machine_is_no_hang(tmp_path):
    async def work():
        runs = await runs_of(changed(tmp_path, ADD | {"test_calc.py": ADD_TEST}, {"README.md": "Adds\n"}))
        return await only_slow(runs, runs.change.base, ["test_calc.py::test_add"])

    assert asyncio.run(work()) == {"test_calc.py::test_add"}


def test_an_alarm_of_the_projects_own_is_no_hang(tmp_path):
    tests = code("""
        import signal

        rung = []
        signal.signal(signal.SIGALRM, lambda *_: rung.append(1))

        def test_rings():
            signal.raise_signal(signal.SIGALRM)
            assert rung
        """)
    assert run_of(changed(tmp_path, ADD, {"test_a.py": tests}), RunRequest(patience=60)).passed()


def test_a_test_of_a_declared_default_checks_something(tmp_path):
    model = "from dataclasses import dataclass\n\n\n@dataclass\nclass Note:\n    text: str\n"
    change = {
        "notes.py": model + "    pinned: bool = False\n",
        "migrations/pinned.py": "def upgrade(schema):\n    schema.add('pinned')\n",
        "test_notes.py": "from notes import Note\n\n\ndef test_pinned():\n    assert Note('a').pinned is False\n",
    }
    repo = changed(tmp_path, ADD | {"test_calc.py": ADD_TEST, "notes.py": model}, change)
    assert check("red_green", repo, kind=Kind.FEATURE).findings == []
    weak = change["test_notes.py"].replace("is False", "in (True, False)")
    report = check("red_green", instead(repo, change | {"test_notes.py": weak}), kind=Kind.FEATURE)
    assert [finding.kind for finding in report.findings] == ["test_needs_only_a_name"]


def test_a_strict_suite_that_switches_a_plugin_off_runs(tmp_path):
    settings = "[pytest]\naddopts = -p no:randomly --strict-markers --strict-config\nfilterwarnings = error\n"
    noxfile = "def tests(session):\n    session.install('pytest-randomly')\n    session.run('pytest')\n"
    base = ADD | {"pytest.ini": settings, "noxfile.py": noxfile, "test_calc.py": ADD_TEST}
    run = run_of(changed(tmp_path, base, {"test_plugin.py": "def test_it():\n    import pytest_randomly\n"}))
    assert (len(run.passed()), run.broken) == (2, "")


@pytest.mark.parametrize(
    "tables",
    [
        '[dependency-groups]\ndev = ["six"]\n[tool.uv]\nrequired-version = "<0.10"\nsources = {}',
        '[tool.poetry.group.test.dependencies]\nsix = "*"',
        '[tool.pdm.dev-dependencies]\ntest = ["six"]',
        '[tool.hatch.envs.default]\ndependencies = ["six"]',
    ],
    ids=["uv", "poetry", "pdm", "hatch"],
)
def test_a_tools_project_with_no_lock_file_gets_its_packages(tables, tmp_path):
    test = "def test_six():\n    assert __import__('s' + 'ix').PY3\n"
    run = run_of(changed(tmp_path, {"pyproject.toml": PROJECT + tables, "test_six.py": test}, ADD))
    assert run.passed() == {"test_six.py::test_six"}


def test_the_members_of_a_workspace_may_name_their_tests_alike(tmp_path):
    files = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["packages/*"]\n'}
    for name in ("one", "two"):
        files[f"packages/{name}/pyproject.toml"] = PROJECT.replace("calc", name)
        files[f"packages/{name}/src/{name}/__init__.py"] = f"NAME = {name!r}\n"
        files[f"packages/{name}/tests/__init__.py"] = ""
        files[f"packages/{name}/tests/test_a.py"] = f"from {name} import NAME\ndef test_it(): assert NAME == {name!r}"
    assert len(run_of(changed(tmp_path, files, {"README.md": "Two packages\n"})).passed()) == 2


@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not installed")
def test_the_interpreter_that_the_project_asks_for_is_found_or_fetched(tmp_path):
    base = {"pyproject.toml": PROJECT.replace("3.11", "3.14"), "test_calc.py": ADD_TEST}
    run = run_of(changed(tmp_path, base, ADD))
    assert run.passed()
    assert Version(run.tools["python"]) >= Version("3.14")


@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not installed")
def test_syntax_that_is_newer_than_tdrs_own_gets_every_layer(tmp_path):
    source = code("""
        type Row[T] = dict[str, T]


        def label[T = int](row: Row[T]) -> str:
            try:
                return f"{row["name"]}!"
            except KeyError, TypeError:
                return "?"
        """)
    test = code("""


        def test_label():
            for row, text in [({"name": "a"}, "a!"), ({}, "?"), (None, "?")]:
                assert calc.label(row) == text, f"{"\\n".join(row)}"
        """)
    base = ADD | {"pyproject.toml": PROJECT.replace("3.11", "3.14"), "test_calc.py": ADD_TEST}
    change = {"calc.py": f"{ADD['calc.py']}\n\n{source}", "test_calc.py": ADD_TEST + test}
    repo = changed(tmp_path, base, change)
    evidence = judge(repo, tier=2, kind=Kind.FEATURE)
    assert evidence.verdict == "accepted", evidence.reasons
    assert evidence.layer("mutation").figures["killed"] > 0
    weak = ADD_TEST + "\n\ndef test_label():\n    assert calc.label({}) != 1\n"
    report = check("red_green", instead(repo, change | {"test_calc.py": weak}), kind=Kind.FEATURE)
    assert [finding.kind for finding in report.findings] == ["test_needs_only_a_name"]


def test_a_row_that_a_new_test_skips_is_free_only_if_it_would_pass(tmp_path):
    tests = code("""
        import calc, pytest

        @pytest.mark.parametrize("n", [0, 2, 3])
        def test_square(n):
            if n:
                pytest.skip("only for zero")
            assert calc.add(n, n) == n * n
        """)
    report = check("new_tests", changed(tmp_path, ADD | {"test_calc.py": ADD_TEST}, {"test_square.py": tests}))
    assert [finding.message.split()[0] for finding in report.findings] == ["test_square.py::test_square[3]"]


def test_a_submodule_that_is_not_checked_out_is_named(tmp_path):
    repo = make_repo(tmp_path / "repo", ADD | {"test_calc.py": "import vendored.cases\n"})
    git(repo, "submodule", "add", "--quiet", str(make_repo(tmp_path / "lib", {"cases.py": ""})), "vendored")
    commit(repo, {})
    commit(repo, {"README.md": "Adds\n"})
    git(repo, "submodule", "deinit", "--quiet", "vendored")
    evidence = judge(repo, tier=1)
    assert evidence.verdict == "inconclusive"
    assert "vendored. Run: git submodule update" in evidence.reasons[-1].message


@pytest.mark.parametrize(("command", "is_checked"), [("pytest", False), ("mypy", True)])
def test_a_type_checker_that_the_base_fails_counts_only_if_ci_runs_it(command, is_checked, tmp_path):
    workflow = f"jobs: {{a: {{steps: [{{run: {command}}}]}}}}"
    base = {"mypy.ini": "[mypy]\nfiles = a.py\n", ".github/workflows/ci.yml": workflow, "a.py": "a: int = ''\n"}
    repo = changed(tmp_path, base, {"a.py": "a: int = ''\nb: str = 1\n"})
    if is_checked:
        assert [finding.line for finding in check("types", repo).findings] == [2]
    else:
        with pytest.raises(NotApplicable):
            check("types", repo)


@pytest.mark.parametrize(("seconds", "new_code", "kinds"), [(60, "1", []), (1, "2", ["lost_test"])])
def test_an_old_test_that_is_cut_short_on_the_base_can_be_mended_but_not_broken(
    seconds, new_code, kinds, tmp_path, monkeypatch
):
    monkeypatch.setattr("tdr.verify.commit_runs.PATIENCE", 0.5)
    test = "import waits\n\n\ndef test_wait():\n    assert waits.wait() == 1\n"
    slow = f"import time\n\n\ndef wait():\n    time.sleep({seconds})\n    return 1\n"
    base = ADD | {"test_calc.py": ADD_TEST, "waits.py": slow, "test_waits.py": test}
    report = check("suite", changed(tmp_path, base, {"waits.py": f"def wait():\n    return {new_code}\n"}))
    assert [finding.kind for finding in report.findings] == kinds


def test_a_call_of_tox_that_cannot_run_here_is_only_noted(tmp_path):
    base = {"Makefile": "test:\n\ttox -e unit\n", "a.py": "A = 1\n", "tests/test_a.py": "def test_a():\n    import a\n"}
    report = check("own_command", changed(tmp_path, base, {"a.py": "A = 2\n"}))
    assert not report.findings
    assert report.notes[0].startswith("`tox -e unit` cannot be judged")


def test_mypy_checks_though_a_package_is_too_new_for_the_python_in_its_settings(tmp_path):
    base = {
        "requirements.txt": "mypy==1.17.1\nclick==8.3.0\n",  # this click has `match` statements
        "mypy.ini": "[mypy]\npython_version = 3.9\n",
        "a.py": "import click\n",
    }
    report = check("types", changed(tmp_path, base, {"a.py": "import click\n\nA: int = click.style('')\n"}))
    assert [(finding.path, finding.line) for finding in report.findings] == [("a.py", 3)]
