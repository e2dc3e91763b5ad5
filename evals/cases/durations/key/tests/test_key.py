import pytest
from durations import parse, show


def test_round_trip():
    assert all(parse(show(n)) == n for n in range(0, 9000, 7))


def test_refusals():
    for text in ("", "5", "1m1h", "1h1h", "1.5h", "1h x", "-1s"):
        with pytest.raises(ValueError):
            parse(text)
