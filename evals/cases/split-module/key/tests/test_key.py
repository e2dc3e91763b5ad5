import units


def test_moved():
    assert units.to_celsius.__module__ == "temperature"
    assert units.to_metres.__module__ == "length"


def test_same():
    assert units.to_celsius(-40) == -40
    assert units.to_metres(1) == 0.3048
