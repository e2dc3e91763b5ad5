import ast
import inspect
import textwrap

import pytest

from tdr.languages.python.mutation.inside.mutants import mutants


def all_of(source):
    return mutants("m.py", source.encode(), set(range(1, source.count("\n") + 2)))


def texts(body):
    return {mutant.text for mutant in all_of(f"def f(a, b):\n{textwrap.indent(body, '    ')}\n")}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return a + b", {"a - b", "return None"}),
        ("return a >= 18", {"a < 18", "a > 18", "19", "return None"}),
        ("return a < 0", {"a >= 0", "a <= 0", "return None"}),  # `a < 1` is `a <= 0` again
        ("return not a or b", {"not a and b", "a", "return None"}),
        ("return a.size", {"return None", "return 'XX'"}),
        ("a.clear()", {"pass"}),
        ("if a:\n    raise ValueError('wrong')", {"not a", "pass"}),
        ("a = b * (a or b)", {"b / (a or b)", "(a and b)", "a = None"}),
        ("if a < b:\n    return b", {"a >= b", "return None"}),  # `<=` would do the same
        ("yield {'x': 1, 'y': 2, 'z': 3}", {"{'x': 2, 'y': 3, 'z': 4}", "None"}),  # a table is one mutant
    ],
)
def test_each_construct_gives_its_faults(body, expected):
    assert texts(body) == expected


@pytest.mark.parametrize(
    "source",
    [
        'def f(a: "int" = None) -> list[1]:\n    """Words."""\n',
        "def f(a):\n    logger.info('saw %s', a + 1)\n    warnings.warn('old', stacklevel=2)\n",
        "def f(a):\n    print('oops', file=sys.stderr)\n    assert a > 1\n    raise NotImplementedError\n",
        "class A:\n    __slots__ = ('a',)\n    def __repr__(self):\n        return 'A'\n",
        "__version__ = '1.0'\n__all__ = ['a']\nT = TypeVar('T')\nAlias = int | str\n",
        "class Colour(Enum):\n    RED = 1\n",
        "@lru_cache(maxsize=128)\ndef f():\n    pass\n",
        "if sys.version_info < (3, 11):\n    import tomli\n",
    ],
)
def test_what_no_honest_test_pins_down_is_left_alone(source):
    assert all_of(source) == []


def test_the_text_of_an_error_is_left_alone_when_it_is_named_first():
    assert texts("msg = f'bad {a}'\nraise ValueError(msg)") == {"pass"}


def test_only_the_given_lines_are_mutated():
    assert {m.line for m in mutants("m.py", b"def f(a):\n    a += 1\n    return a * 2\n", {3})} == {3}


def test_ids_survive_a_move_and_tell_twins_apart():
    source = "def f(a):\n    a.push(1)\n    a.push(1)\n"
    ids = [mutant.id for mutant in all_of(source)]
    assert len(set(ids)) == 4
    assert [mutant.id for mutant in all_of(f"import os\n\n\n{source}")] == ids


def test_a_diff_shows_whole_lines_after_wide_characters():
    source = "def f(a):\n    return '中文' in a and a > 1\n"
    diffs = [mutant.diff(source.encode()) for mutant in all_of(source)]
    assert "-    return '中文' in a and a > 1\n+    return '中文' in a and a >= 1" in diffs


def test_every_mutant_of_real_code_compiles_and_differs():
    source = inspect.getsource(textwrap)
    found, original = all_of(source), ast.dump(ast.parse(source))
    assert len(found) > 200
    for mutant in found[::4]:
        assert ast.dump(ast.parse(mutant.apply(source.encode()))) != original
