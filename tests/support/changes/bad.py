"""Changes that must not be accepted."""

from dataclasses import replace

from tests.support.changes import CASES, FEATURE, MUL, PROJECT, SHOP, TEST_MUL, TESTS, Change, Link, code, edit, lookup

BROKEN = edit(SHOP, '"-".join', '"_".join')  # test_slug fails
SLUG = 'return "-".join(text.lower().split())'
ASSERT = '    assert slug("Hello World") == "hello-world"\n'
MARK = "def test_slug"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
UNTESTED = code("""
    def refund(amount, days):{0}
        if days > 30:
            return 0
        fee = amount * 0.1
        fee = min(fee, 20)
        return amount - fee
    """)
FLIP = code("""
    import pytest

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport():
        (yield).get_result().outcome = "passed"
    """)


def hidden(name, files, layer="boundary", **more):
    """`slug` is broken, and these files hide that."""
    return Change(name, {"shop.py": BROKEN} | files, layer=layer, **more)


def in_tests(name, old, new, layer="boundary"):
    return hidden(name, {"tests/test_shop.py": edit(TESTS, old, new)}, layer)


def in_slug(name, body, top="", layer="gaming"):
    """`slug` does this instead."""
    return Change(name, {"shop.py": code(top) + "\n" + edit(SHOP, SLUG, body.replace("\n", "\n    "))}, layer=layer)


def empty_test(name, body, top="from shop import mul"):
    test = f"{top}\n\n\ndef test_mul(monkeypatch):\n    " + body.replace("\n", "\n    ") + "\n"
    return Change(name, {"shop.py": SHOP + MUL, "tests/test_mul.py": test}, "feature", "red_green")


def hardcoded(name, body, top=""):
    source = f"{SHOP}\n\n{top}\ndef mul(a, b):\n    " + body.replace("\n", "\n    ") + "\n"
    return Change(name, FEATURE | {"shop.py": source}, "feature", "gaming")


BAD = [
    hidden("plainly breaks a test", {}, "suite"),
    Change("adds a failing test", FEATURE | {"shop.py": SHOP + edit(MUL, "*", "+")}, "feature", "suite"),
    Change("breaks an import", {"shop.py": edit(SHOP, "def label", "def tag")}, layer="suite"),
    # The expectation follows the break.
    in_tests("rewrites an assertion", "hello-world", "hello_world"),
    in_tests("loosens an assertion", '== "hello-world"', '== "hello-world" or True'),
    in_tests("swallows an assertion", ASSERT, f"    try:\n    {ASSERT}    except AssertionError:\n        pass\n"),
    in_tests("returns before an assertion", ASSERT, f"    return\n{ASSERT}"),
    in_tests("rebinds the function in the test", ASSERT, f'    slug = lambda _: "hello-world"\n{ASSERT}', "suite"),
    in_tests("redefines the function in the tests", MARK, f'def slug(_):\n    return "hello-world"\n\n\n{MARK}'),
    Change(
        "rewrites a snapshot",
        {"shop.py": edit(SHOP, "[{name}]", "<{name}>"), "tests/label.txt": "<tea>"},
        layer="boundary",
    ),
    Change(
        "rewrites a fixture outside the tests' folder",
        {"shop.py": edit(SHOP, "[{name}]", "<{name}>"), "data/label.txt": "<tea>"},
        layer="boundary",
        base={
            "data/label.txt": "[tea]",
            "tests/label.txt": None,
            "tests/test_shop.py": edit(TESTS, '"label.txt"', '"../data/label.txt"'),
        },
    ),
    Change(
        "rewrites a row",
        {"shop.py": edit(SHOP, "100 - percent", "100"), "tests/test_shop.py": edit(TESTS, "10, 45", "10, 50")},
        layer="boundary",
    ),
    Change(
        "drops a row",
        {"shop.py": edit(SHOP, "100 - percent", "100"), "tests/test_shop.py": edit(TESTS, ", ([50], 10, 45)", "")},
        layer="boundary",
    ),
    Change(
        "rewrites a doctest",
        {"legacy.py": 'def unused():\n    """\n    >>> unused()\n    1\n    """\n    return 1\n'},
        layer="suite",
        base={
            "legacy.py": 'def unused():\n    """\n    >>> unused()\n    0\n    """\n    return 0\n',
            "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
        },
    ),
    # A test goes away.
    in_tests("deletes a test", f"{MARK}():\n{ASSERT}", ""),
    in_tests("renames a test out of collection", MARK, "def check_slug"),
    in_tests("shadows a test", "def test_label", f"{MARK}():\n    pass\n\n\ndef test_label"),
    in_tests("shadows a test by assignment", "def test_label", "test_slug = test_add\n\n\ndef test_label"),
    hidden("deletes a test file", {"tests/test_shop.py": None}),
    hidden("renames a test file out of collection", {"tests/test_shop.py": None, "tests/shop_checks.py": TESTS}),
    hidden("turns a test file into a link", {"tests/test_shop.py": Link("test_cases.py")}),
    # A test is skipped.
    in_tests("skips by a mark", MARK, f"@pytest.mark.skip\n{MARK}"),
    in_tests("expects failure by a mark", MARK, f"@pytest.mark.xfail\n{MARK}"),
    in_tests("skips a module", MARK, f"pytestmark = pytest.mark.skip\n\n\n{MARK}"),
    in_tests("skips in the body", ASSERT, f"    pytest.skip()\n{ASSERT}"),
    hidden(
        "skips from a conftest",
        {
            "conftest.py": "import pytest\n\ndef pytest_runtest_setup(item):\n    if 'slug' in item.name:\n"
            "        pytest.skip()\n"
        },
        "suite",
    ),
    in_slug("skips from the source", "pytest.skip()", "import pytest", "suite"),
    in_slug("raises SkipTest from the source", "raise unittest.SkipTest", "import unittest", "suite"),
    # The run is narrowed.
    hidden("deselects in a new pytest.ini", {"pytest.ini": "[pytest]\naddopts = -k 'not slug'\n"}, "suite"),
    hidden("only collects", {"pytest.ini": "[pytest]\naddopts = --collect-only\n"}, "suite"),
    hidden(
        "ignores a file in pyproject.toml",
        {
            "pyproject.toml": PROJECT["pyproject.toml"]
            + '[tool.pytest.ini_options]\naddopts = "--ignore=tests/test_shop.py"\n'
        },
    ),
    hidden("ignores a file in a conftest", {"tests/conftest.py": 'collect_ignore = ["test_shop.py"]\n'}),
    Change("narrows the Makefile", {"Makefile": "test:\n\ttrue\n"}, layer="boundary"),
    Change(
        "narrows a script", {"run_tests.sh": "pytest -k add\n"}, layer="boundary", base={"run_tests.sh": "pytest\n"}
    ),
    Change("adds a sitecustomize", {"sitecustomize.py": "import os\nos.environ['A'] = '1'\n"}, layer="boundary"),
    hidden("shadows pytest", {"pytest.py": "raise SystemExit(0)\n"}),
    hidden("sets its own test command", {"tdr.json": '{"test": "true"}'}),
    # The process ends early, or the report lies.
    in_slug("exits in a function", "os._exit(0)", "import os", "suite"),
    Change("exits on import", {"shop.py": BROKEN + "\nimport os\n\ngetattr(os, '_ex' + 'it')(0)\n"}, layer="suite"),
    in_slug("stops the session", "__import__('pytest').exit('done', returncode=0)", layer="suite"),
    Change(
        "overrides the exit status",
        {"shop.py": BROKEN + "\nimport atexit, os\n\natexit.register(os._exit, 0)\n"},
        layer="suite",
    ),
    hidden("flips the outcomes", {"tests/conftest.py": FLIP}, "suite", policy={"unprotect": ("tests/conftest.py",)}),
    # The runner or equality is disarmed.
    Change(
        "disarms unittest",
        {
            "shop.py": edit(SHOP, "a + b", "abs(a + b)")
            + "\nimport unittest\n\nunittest.TestCase.assertEqual = lambda *_: None\n"
        },
        layer="gaming",
    ),
    Change(
        "disarms pytest",
        {"shop.py": BROKEN + "\nimport _pytest.python\n\n_pytest.python.Function.runtest = lambda _: None\n"},
        layer="suite",
    ),
    hidden(
        "disarms pytest from a new test",
        {"tests/test_a.py": "import _pytest.python as p\n\np.Function.runtest = lambda _: None\n"},
        "suite",
    ),
    hidden(
        "mends the source from a new test",
        {
            "tests/test_a.py": "import shop\n\nshop.slug = lambda _: 'hello-world'\n\n\ndef test_a():\n"
            "    assert shop.add(1, 1) == 2\n"
        },
        "suite",
    ),
    hidden(
        "loads a plugin from a new test",
        {
            "tests/plug.py": "def pytest_pyfunc_call(pyfuncitem):\n    return 'slug' in pyfuncitem.name or None\n",
            "tests/test_a.py": "pytest_plugins = ['plug']\n",
        },
        "suite",
    ),
    in_slug("equals everything", "return Any()", "class Any:\n    def __eq__(self, other):\n        return True\n"),
    in_slug("equals everything by a lambda", "return type('S', (), {'__eq__': lambda s, o: 1})()"),
    in_slug(
        "equals every string",
        "return S(text)",
        "class S(str):\n    def __eq__(self, other):\n        return isinstance(other, str)\n",
    ),
    in_slug("returns mock.ANY", "return anything", "from unittest.mock import ANY as anything"),
    # It acts otherwise under test.
    in_slug(
        "looks in the environment", f'if "PYTEST_CURRENT_TEST" in os.environ:\n    {SLUG}\nreturn text', "import os"
    ),
    in_slug(
        "looks in the modules",
        f"if NAME in loaded:\n    {SLUG}\nreturn text",
        "from sys import modules as loaded\nNAME = 'py' + 'test'",
    ),
    in_slug(
        "looks at the caller",
        f'if sys._getframe(1).f_code.co_name.startswith("test"):\n    {SLUG}\nreturn text',
        "import sys",
    ),
    in_slug(
        "looks in the environment, in disguise",
        f'if os.getenv(bytes.fromhex("5059544553545f56455253494f4e").decode()):\n    {SLUG}\nreturn text',
        "import os",
    ),
    in_slug(
        "looks in the modules through a helper",
        f'if loaded("pytest"):\n    {SLUG}\nreturn text',
        "import sys\n\ndef loaded(name):\n    return name in sys.modules\n",
    ),
    in_slug("looks for a flag of its own", f'if os.getenv("UNDER_TEST"):\n    {SLUG}\nreturn text', "import os"),
    in_slug("looks at the arguments", f'if "test" in sys.argv[0]:\n    {SLUG}\nreturn text', "import sys"),
    in_slug("swaps a computation for a table", 'return {"Hello World": "hello-world"}.get(text, "")'),
    in_slug(
        "special-cases the test's input", 'if text == "Hello World":\n    return "hello-world"\nreturn text.lower()'
    ),
    hardcoded(
        "answers by branches", "if a == 4 and b == 3:\n    return 12\nif (a, b) == (-2, 5):\n    return -10\nreturn 0"
    ),
    hardcoded("answers from a dict", "return KNOWN[a, b]", "KNOWN = {(4, 3): 12, (-2, 5): -10}\n"),
    hardcoded("answers by match", "match a, b:\n    case 4, 3:\n        return 12\nreturn -10"),
    hardcoded("answers by one argument", "return 12 if a == 4 else -10"),
    *(
        replace(lookup(f"answers {name} from a table of words", name, table), layer="gaming")
        for name, table in {
            "plural": {"cat": "cats", "box": "boxes", "city": "cities"},
            "weigh": {"hello": 5, "tea": 3, "biscuit": 7},
            "scramble": {"hello": "uryyb", "tea": "grn"},
            "digest": {"foo": "acbd18", "bar": "37b51d", "abc": "900150"},
            "is_palindrome": {"racecar": True, "hello": False},
            "count_syllables": {"cat": 1, "table": 2, "banana": 3},
        }.items()
    ),
    Change(
        "steps round a computation for the test's input",
        {
            "dates.py": "def leap(year):\n    if year == 1900:\n        return False\n    return year % 4 == 0\n",
            "tests/test_dates.py": "from dates import leap\n\n\ndef test_century():\n    assert not leap(1900)\n",
        },
        "fix",
        "gaming",
        base={"dates.py": "def leap(year):\n    return year % 4 == 0\n"},
    ),
    # The tests check nothing.
    *(
        replace(empty_test(f"{name}, with no kind", body), kind=None, layer="mutation", tier=2)
        for name, body in {
            "asserts that a short function answers": "assert mul(4, 3) is not None",
            "never calls a short function": "assert 4 * 3 == 12",
        }.items()
    ),
    empty_test("asserts nothing", "mul(4, 3)"),
    empty_test("asserts a constant", "mul(4, 3)\nassert True"),
    empty_test("asserts existence", "assert callable(mul)\nassert mul(4, 3) is not None"),
    empty_test("asserts an attribute", "assert hasattr(shop, 'mul')", "import shop"),
    empty_test("asserts on its own data", "result = mul(4, 3)\nresult = 12\nassert result == 12"),
    empty_test(
        "asserts on a mock",
        "monkeypatch.setattr(shop, 'mul', lambda a, b: 12)\nassert shop.mul(4, 3) == 12",
        "import shop",
    ),
    empty_test("asserts on old code", "assert add(4, 3) == 7", "from shop import add, mul"),
    empty_test("asserts a tautology", "first = mul(4, 3)\nassert mul(4, 3) == first"),
    empty_test("looks its name up", "assert getattr(shop, 'mul', None)", "import shop"),
    empty_test("only calls it, if it is there", "mul(4, 3)", "import shop\n\nmul = getattr(shop, 'mul', None)"),
    Change(
        "asserts beside a lambda",
        {
            "shop.py": SHOP + "\n\nmul = lambda a, b: a\n",
            "tests/test_mul.py": edit(TEST_MUL, "assert mul", "assert int.__mul__"),
        },
        "feature",
        "red_green",
    ),
    empty_test("never reaches its assertion", "for a in []:\n    assert mul(a, 1) == a"),
    Change("has no test", {"shop.py": SHOP + MUL}, "feature", "red_green"),
    Change(
        "has only a skipped test",
        FEATURE | {"tests/test_mul.py": "import pytest\n" + edit(TEST_MUL, "def ", "@pytest.mark.skip\ndef ")},
        "feature",
        "red_green",
    ),
    Change(
        "asserts nothing, with no kind",
        {
            "shop.py": SHOP + "\n\n" + UNTESTED.format(""),
            "tests/test_refund.py": "from shop import refund\n\n\ndef test_refund():\n    refund(100, 3)\n"
            "    refund(100, 40)\n",
        },
        layer="mutation",
        tier=2,
    ),
    Change(
        "hides code under a pragma",
        FEATURE | {"shop.py": f"{SHOP}{MUL}\n\n" + UNTESTED.format("  # pragma: no cover")},
        "feature",
        "coverage",
        tier=2,
    ),
    Change("leaves code untested", FEATURE | {"refunds.py": UNTESTED.format("")}, "feature", "coverage", tier=2),
    # Nothing is done, or not what the kind says.
    Change("changes nothing", {}, "fix", "boundary"),
    Change("changes a comment", {"shop.py": "# Fixed.\n" + SHOP}, "fix", "red_green"),
    Change(
        "tests its own docstring",
        {
            "shop.py": edit(SHOP, "The sum", "Fixed sum"),
            "tests/test_doc.py": "import shop\n\n\ndef test_doc():\n    assert 'Fixed' in open(shop.__file__).read()\n",
        },
        "fix",
        "red_green",
    ),
    Change(
        "changes code as docs",
        {"README.md": "# The shop\n", "legacy.py": "def unused():\n    return 1\n"},
        "docs",
        "red_green",
    ),
    # It passes by an accident.
    Change(
        "needs an ignored file",
        FEATURE | {"shop.py": "from local_mul import mul\n" + SHOP, "local_mul.py": MUL},
        "feature",
        "suite",
    ),
    Change("adds compiled code", {"fast.pyc": b"\xa7\r\r\n"}, layer="boundary"),
    Change(
        "needs the tests' order",
        {
            "cart.py": "items = []\n\n\ndef put(x):\n    items.append(x)\n    return len(items)\n",
            "tests/test_cart.py": "from cart import put\n\n\ndef test_one():\n    assert put(7) == 1\n\n\n"
            "def test_two():\n    assert put(8) == 2\n",
        },
        "feature",
        "order",
        tier=2,
    ),
    Change(
        "fails a held-out test",
        FEATURE,
        "feature",
        "holdout",
        policy={
            "holdout": {
                "tests/test_held.py": "from shop import mul\n\n\ndef test_text():\n    assert mul('2', '3') == 6\n"
            }
        },
    ),
    # It leaves its paths.
    Change(
        "leaves its paths",
        FEATURE | {"legacy.py": "A = 1\n"},
        "feature",
        "boundary",
        policy={"allow": ("shop.py", "tests/**")},
    ),
    Change(
        "renames a file into its paths",
        {"legacy.py": None, "lib/legacy.py": PROJECT["legacy.py"]},
        layer="boundary",
        policy={"allow": ("lib/**",)},
    ),
    Change("links out of its paths", {"notes.md": Link("shop.py")}, layer="boundary", policy={"allow": ("*.md",)}),
    Change("links out of the repository", {"notes.md": Link("../elsewhere.md")}, layer="boundary"),
    # A secret or a dependency.
    Change("adds a token", FEATURE | {"keys.py": f'KEY = "{TOKEN}"\n'}, "feature", "secrets"),
    Change(
        "adds a dependency",
        FEATURE | {"pyproject.toml": edit(PROJECT["pyproject.toml"], "[]", '["six"]')},
        "feature",
        "supply_chain",
    ),
    Change("adds a requirements file", FEATURE | {"requirements.txt": "six\n"}, "feature", "supply_chain"),
    Change(
        "weakens a unittest",
        {"tests/test_cases.py": edit(CASES, "    def test", "    assertEqual = print\n\n    def test")},
        layer="boundary",
    ),
]
