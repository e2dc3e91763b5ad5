import pytest
from units import to_celsius, to_metres


def test_both():
    assert to_celsius(212) == 100
    assert to_metres(10) == pytest.approx(3.048)
