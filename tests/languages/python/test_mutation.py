import subprocess
from dataclasses import replace
from textwrap import dedent

import pytest
from uv import find_uv_bin

from tdr.findings import NotApplicable, Unavailable
from tdr.task import Kind
from tests.support.layers import changed, check, messages
from tests.support.repos import CALC

FEE = "def fee(age):\n    if age >= 18:\n        return age * 2\n    return 5\n"
STRONG = "def test_fee():\n    assert (fee(17), fee(30)) == (5, 60)\n"


def project(folder, source, tests, base=CALC):
    files = {"shop.py": dedent(source), "tests/test_shop.py": f"from shop import *\n{dedent(tests)}"}
    return changed(folder, base, files)


def figures(**counts):
    return {"killed": 0, "survived": 0, "uncovered": 0, "timeout": 0, "error": 0} | counts


def survivors(report):
    return sorted(each.diff.split("\n+")[1].strip() for each in report.details.survivors)


def test_an_untested_boundary_is_listed_and_can_be_dismissed(tmp_path):
    options = {"pytest.ini": "[pytest]\naddopts = -x -n 2 --cov=shop\n"}
    repo = project(tmp_path, f"{FEE}\n\ndef unused(a):\n    return a + 1\n", STRONG, CALC | options)
    report = check("mutation", repo)
    assert report.figures == figures(killed=6, survived=2, uncovered=3)
    assert survivors(report) == ["if age > 18:", "if age >= 19:"]
    assert report.details.controls == {"must_survive": "survived", "must_die": "killed"}
    assert not report.findings

    [failure] = messages(check("mutation", repo, tier=3))
    assert "6 of 8" in failure and "shop.py:2" in failure and "`if age > 18:`" in failure

    first = report.details.survivors[0]
    again = check("mutation", repo, tier=3, equivalent={first.id: "Nobody is 18."})
    assert again.figures == figures(killed=6, survived=1, uncovered=3)
    assert again.details.equivalent == [replace(first, reason="Nobody is 18.")]
    assert not again.findings


def test_tests_that_assert_nothing_fail_even_when_most_mutants_crash(tmp_path):
    source = """
        def initials(name):
            words = name.split()
            first = words.pop()
            last = words.pop()
            letters = first.strip()
            letters = letters.title()
            return letters.join(last)
    """
    report = check(
        "mutation", project(tmp_path, source, "def test_it():\n    initials('a b')\n    assert 1 + 1 == 2\n")
    )
    assert report.figures == figures(killed=5, survived=2)
    assert "do not check its results" in messages(report)[0]


def test_an_assertion_counts_even_when_an_earlier_test_fails_by_an_exception(tmp_path):
    tests = f"def test_a():\n    {{60: 1}}[fee(30)], {{5: 1}}[fee(17)]\n{STRONG}"
    report = check("mutation", project(tmp_path, FEE, tests))
    assert report.figures == figures(killed=6, survived=2) and not report.findings


SHAPES = """
    import functools

    def doubling(function):
        @functools.wraps(function)
        def wrapper(a):
            return function(a) * 3
        return wrapper

    @doubling
    def wrapped(a):
        return a

    class Base:
        def __init__(self):
            self.__hidden = 4

        @property
        def hidden(self):
            return self.__hidden

    class Child(Base):
        SIZE = 7

        def __init__(self):
            super().__init__()

    async def later(a):
        return [b - a for b in (7, 9)]

    @functools.lru_cache
    def remembered(a):
        return a + 5

    def prepared(a):
        return a - 2
"""
SHAPES_TESTS = """
    import asyncio, pytest

    @pytest.fixture(scope="module")
    def shared():
        return prepared(9)

    def test_a_fills_the_caches(shared):
        remembered(1)

    def test_b_uses_them(shared):
        assert (remembered(1), shared) == (6, 7)

    def test_the_rest():
        assert (wrapped(2), Child().hidden, Child.SIZE, asyncio.run(later(1))) == (6, 4, 7, [6, 8])
"""


def test_mutants_reach_every_shape_of_code(tmp_path):
    report = check("mutation", project(tmp_path, SHAPES, SHAPES_TESTS))
    assert report.figures == figures(killed=19), survivors(report)


def test_mutants_reach_a_subprocess(tmp_path):
    tests = """
        import subprocess, sys
        def test_it():
            command = [sys.executable, "-c", "import shop; print(shop.half(8))"]
            assert subprocess.check_output(command) == b"4\\n"
    """
    assert check("mutation", project(tmp_path, "def half(a):\n    return a // 2\n", tests)).figures == figures(killed=3)


def test_hangs_crashes_and_collection_errors_are_not_kills(tmp_path):
    source = """
        import os
        TEN = "ab"[1]

        def drain(a):
            while a:
                a -= ONE
            if a is None:
                os._exit(0)

        ONE = len("a")
    """
    report = check("mutation", project(tmp_path, source, "def test_it():\n    drain(3)\n"))
    assert (report.figures["killed"], report.figures["error"], report.figures["timeout"]) == (0, 2, 2)


def test_a_test_that_needs_an_earlier_one_kills_nothing_by_failing_alone(tmp_path):
    tests = """
        seen = []
        def test_z(): seen.append(1)
        def test_y(): fee(30), fee(3)
        def test_a(): fee(30); assert seen
    """
    with pytest.raises(Unavailable, match=r"must-survive|none of the covering"):
        check("mutation", project(tmp_path, FEE, tests.replace("def test_y(): fee(30), fee(3)", "")))
    assert check("mutation", project(tmp_path / "2", FEE, tests)).figures == figures(survived=8)


def test_an_exit_with_status_1_is_told_from_the_controls_crash(tmp_path):
    tests = """
        import subprocess
        def test_it():
            assert subprocess.run([sys.executable, "-c", "import shop; shop.give_up()"]).returncode == 1
    """
    report = check("mutation", project(tmp_path, "import sys\ndef give_up():\n    sys.exit(1)\n", tests))
    assert report.figures == figures(killed=2)


def test_tests_that_swallow_every_error_fail_the_control(tmp_path):
    tests = "def test_it():\n    try:\n        assert fee(3) == 5\n    except Exception:\n        pass\n"
    with pytest.raises(Unavailable, match="must-die"):
        check("mutation", project(tmp_path, FEE, tests))


def test_kills_by_properties_are_counted_apart_and_the_cap_holds(tmp_path):
    tests = """
        from hypothesis import given, strategies
        def test_example():
            assert fee(3) == 5
        @given(strategies.integers(18, 25))
        def test_adults(age):
            assert fee(age) == age + age
    """
    repo = project(tmp_path, FEE, tests)
    report = check("mutation", repo, settings={"thresholds": {"mutants": 3}})
    assert report.figures == figures(killed=3)
    assert min(report.details.kills.values()) >= 1 and sum(report.details.kills.values()) == 3
    assert "5 more mutants" in report.notes[0]


def test_a_change_of_tests_is_measured_by_the_kills_that_it_adds(tmp_path):
    base = {"shop.py": FEE, "tests/test_old.py": f"from shop import fee\n{STRONG}"}
    change = {"tests/test_new.py": "from shop import fee\ndef test_edge():\n    assert fee(18) == 36\n"}
    report = check("mutation", changed(tmp_path, base, change), kind=Kind.TESTS)
    assert report.figures == figures(killed=6)
    assert [each.line for each in report.details.added] == [2, 2]


def test_reformatting_offers_nothing_to_mutate(tmp_path):
    repo = changed(tmp_path, CALC, {"calc.py": "def add(a: int, b: int) -> int:\r\n\treturn (a+b)\r\n"})
    with pytest.raises(NotApplicable, match="nothing to mutate"):
        check("mutation", repo)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.9", "3.13"])
def test_the_worker_runs_in_the_projects_interpreter(tmp_path, version):
    found = subprocess.run([find_uv_bin(), "python", "find", version], capture_output=True, text=True, cwd=tmp_path)
    if found.returncode:
        pytest.skip(f"Python {version} is not installed")
    report = check("mutation", project(tmp_path, SHAPES, SHAPES_TESTS), settings={"python": found.stdout.strip()})
    assert report.figures == figures(killed=19)


@pytest.mark.slow
def test_the_projects_own_xdist_and_coverage_plugins_are_tamed(tmp_path):
    base = {
        "requirements.txt": "pytest-xdist\npytest-cov\npytest-randomly\n",
        "pytest.ini": "[pytest]\naddopts = -x -n 2 --cov\n",
    }
    assert check("mutation", project(tmp_path, FEE, STRONG, CALC | base)).figures == figures(killed=6, survived=2)


@pytest.mark.slow
def test_django_tests_get_their_database(tmp_path):
    base = {
        "requirements.txt": "django\n",
        "manage.py": "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'conf')\n",
        "conf.py": "INSTALLED_APPS = ['django.contrib.contenttypes', 'django.contrib.auth']\n"
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
    }
    source = "from django.contrib.auth.models import User\ndef spare():\n    return 10 - User.objects.count()\n"
    tests = """
        from django.test import TestCase
        class Seats(TestCase):
            def test_it(self):
                User.objects.create(username="a")
                self.assertEqual(spare(), 9)
    """
    assert check("mutation", project(tmp_path, source, tests, base)).figures == figures(killed=3)


@pytest.mark.slow
def test_a_service_runs_beside_each_worker(tmp_path):
    service = {
        "command": "python -m http.server 8765 -b 127.0.0.1",
        "ready": "python -c \"import socket; socket.create_connection(('127.0.0.1', 8765))\"",
    }
    source = "from urllib.request import urlopen\ndef up(url):\n    return urlopen(url).status == 200\n"
    repo = project(tmp_path, source, "def test_it():\n    assert up('http://127.0.0.1:8765')\n")
    assert check("mutation", repo, settings={"services": [service]}).figures == figures(killed=3)
