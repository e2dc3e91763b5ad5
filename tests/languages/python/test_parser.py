import ast
import gc

from tdr.languages.python.parser import parse_module


def test_a_parse_is_not_disturbed_by_one_that_the_collector_lets_in():
    """Another thread gets its turn in the same way as this callback."""

    def parse_too(phase, info):
        ast.parse("x = [[[1]]]")

    gc.callbacks.append(parse_too)
    try:
        lengths = [len(parse_module("y = f([[g(1)], {2: 3}])\n" * lines).body) for lines in range(200, 220)]
    finally:
        gc.callbacks.remove(parse_too)
    assert (lengths, gc.isenabled()) == (list(range(200, 220)), True)
