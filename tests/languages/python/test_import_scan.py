"""What a test file imports, and in which style it is written, is read from its code alone."""

import pytest

from tdr.languages.python.dependencies.imports import PythonImportRules, _is_only_unittest
from tdr.languages.python.import_scan import skim_modules


@pytest.mark.parametrize(
    ("source", "modules"),
    [
        (b"\xef\xbb\xbfimport a.b, c\r\nfrom . import d\r\n", {"a.b", "c"}),
        (b'"""Take it\nfrom here, and\nimport that.\n\n"""\nx = 1\n', set()),
        (b"try:\n    import a\n\nexcept OSError:\n    pass\n", {"a"}),
        (b"import a\n\ndef test():\n    pytest.importorskip('b')\n\n    f()\n", {"a", "b"}),
        (b"newer syntax ?\nfrom a import (\n    x,\n)\ndef f():\n    import b\n", {"a", "b"}),
    ],
)
def test_the_imports_of_a_file(source, modules):
    assert skim_modules(source) == modules


@pytest.mark.parametrize(
    ("more", "only_unittest"),
    [
        (b'SAMPLE = """\ndef test_a(): pass\n"""', True),
        (b"async def test_a(): pass", False),
        (b"class TestB: pass", False),
    ],
)
def test_a_suite_is_only_unittest_until_it_has_a_test_in_pytests_style(more, only_unittest):
    assert _is_only_unittest([b"class TestA(TestCase): pass\n" + more]) == only_unittest


@pytest.mark.parametrize(
    ("path", "source", "modules"),
    [
        ("a.py", "if t.TYPE_CHECKING:\n import b\nelse:\n import c", {"c"}),
        ("a.py", "TYPE_CHECKING = False\nif TYPE_CHECKING:\n if new:\n  import b", set()),
        ("a.py", "TYPE_CHECKING = True\nif TYPE_CHECKING:\n import b", {"b"}),
        ("a.py", "if not TYPE_CHECKING:\n import b", {"b"}),
        ("noxfile.py", "import nox, b", {"b"}),
        ("a.py", "import nox", {"nox"}),
    ],
)
def test_an_import_needs_no_declaration_if_it_never_runs_or_is_of_the_tool_that_runs_it(path, source, modules):
    assert PythonImportRules().imported(path, source.encode()) == modules
