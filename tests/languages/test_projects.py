"""Which projects a repository has, and how their runs add up."""

import pytest

from tdr.errors import EnvironmentFault
from tdr.languages.detection import find_projects
from tdr.languages.parts.runner import Listing
from tdr.languages.projects import merge_runs
from tdr.languages.python.running.finder import PythonRunnerFinder
from tdr.languages.results import Cause, TestResult, TestRun
from tdr.languages.setup_faults import unusable_base
from tdr.settings import Settings

MIXED = "a.py tests/test_a.py package.json web/a.js web/a.test.js"


def projects_of(paths, touched="", markers=None, **settings):
    return find_projects(Listing(paths.split(), markers or {}, Settings.parse(settings)), touched.split())


@pytest.mark.parametrize(
    ("paths", "touched", "name"),
    [
        ("README.md", "", "pytest"),
        ("package.json", "", "node --test"),
        ("a.js", "", "pytest"),
        ("a.py a.js package.json", "", "pytest"),
        ("tool.py a.test.js", "tool.py", "node --test"),
        ("tool.py package.json test.ts", "", "node --test"),
        ("tool.py package.json a_spec.js", "", "node --test"),
        ("tests/test_a.py package.json web/test-utils.ts", "", "pytest"),
        ("package.json tests/run.sh", "", "node --test"),
        (MIXED, "a.py", "pytest"),
        (MIXED, "web/a.js", "pytest and node --test"),
        ("tests/test_a.py a_test.sh a.sh", "a.sh", "pytest"),
        ("tests/test_a.py a_test.go a.go", "a.py", "pytest"),
        ("tests/test_a.py a_test.go a.go", "a.go", "pytest and go test"),
        ("tests/test_a.py tests/sample.js", "tests/sample.js", "pytest"),
        ("tests/test_a.py tests/a_spec.rs", "a.rs", "an unknown test runner"),
        ("a_test.go a.go", "", "go test"),
        ("Cargo.toml src/lib.rs scripts/release.py tests/run.sh", "src/lib.rs", "cargo test"),
        ("pom.xml src/test/java/ATest.java src/test/resources/a.py src/test/resources/a.js", "a.xml", "Maven"),
        ("a_test.rb a.rb", "", "an unknown test runner"),
        ("src/test/java/ATest.java tool.py package.json a.js", "schema.sql", "an unknown test runner"),
    ],
)
def test_the_runners_of_a_change(paths, touched, name):
    assert projects_of(paths, touched).name == name


def test_each_file_has_its_projects_runner():
    projects = projects_of(MIXED, "web/a.js")
    assert [projects.runner_for(path).name for path in ("a.py", "web/b.ts")] == ["pytest", "node --test"]
    assert projects.command == "python -m pytest -q && node --test"
    assert [projects.measures(path) for path in ("a.py", "a.ts", "a.d.ts", "a.go")] == [True, True, False, False]


def test_the_test_setting_runs_every_language():
    assert projects_of(MIXED, "web/a.js", test="./check {report}").runner_for("web/a.js").name == "the test command"


@pytest.mark.parametrize("command", ["/usr/bin/python3 -m pytest", "/opt/python3/bin/pytest"])
def test_a_command_that_chooses_its_interpreter_is_run_as_it_is(command):
    assert projects_of("test_a.py", test=command).name == "the test command"


def test_tests_that_cannot_be_run_come_with_their_languages_advice():
    projects = projects_of("package.json a.test.js", markers={"package.json": b'{"scripts": {"test": "jasmine"}}'})
    with pytest.raises(EnvironmentFault, match=r"such as a\.test\.js.*For Playwright"):
        _ = projects.command


@pytest.mark.parametrize(
    "line",
    [
        'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")',
        'os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"',
        'name = os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"',
        'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings" if "test" in sys.argv else "shop.live")',
        'os.environ.update([("DJANGO_SETTINGS_MODULE", "shop.settings")])',
    ],
)
def test_djangos_settings_are_read_from_the_code_and_not_from_a_comment(line):
    script = f'# os.environ["DJANGO_SETTINGS_MODULE"] = "old.settings"\n{line}\n'
    [project] = projects_of("manage.py", markers={"manage.py": script.encode()}).members
    assert project.runner.django == "shop.settings"


def test_one_broken_run_breaks_the_merged_one():
    sound = TestRun(command="a", tests={"a::x": TestResult("passed")}, canary=True)
    cut_off = TestRun(command="b", tests={"b::x": TestResult("failed")}, broken="too slow", cause=Cause.LIMIT)
    merged = merge_runs([sound, cut_off])
    assert (merged.passed(), merged.failed(), merged.canary) == ({"a::x"}, {"b::x"}, False)
    assert 'too slow. Raise that under "limits"' in unusable_base(merged)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("ImportError: cannot import name 'add' from 'calc' (calc.py)", Cause.MISSING_NAME),
        ("ImportError: cannot import name 'a' from 'json' (/usr/lib/json/__init__.py)", Cause.OTHER),
        ("ImportError: cannot import name 'a' from 'google' (unknown location)", Cause.OTHER),
        ("ModuleNotFoundError: No module named 'httpx'", Cause.MISSING_MODULE),
    ],
)
def test_only_a_name_that_the_project_has_yet_to_write_leaves_the_base_usable(message, cause):
    assert PythonRunnerFinder().cause_of(message) is cause
    errors = {"test_b.py": TestResult("error", message=message, cause=cause)}
    run = TestRun(command="", tests={"test_a.py::test_a": TestResult("passed")}, errors=errors)
    assert bool(unusable_base(run)) == (cause is not Cause.MISSING_NAME)
