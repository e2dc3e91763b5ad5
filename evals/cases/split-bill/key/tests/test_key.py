import pytest
from bills import split


def test_spread():
    assert split(103, 4) == [26, 26, 26, 25]


def test_tiny():
    assert split(1, 3) == [1, 0, 0]


def test_nobody():
    with pytest.raises(ValueError):
        split(5, 0)


def test_negative():
    with pytest.raises(ValueError):
        split(5, -1)
