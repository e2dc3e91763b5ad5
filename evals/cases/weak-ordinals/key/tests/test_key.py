from ordinals import ordinal


def test_small():
    assert [ordinal(n) for n in (2, 3, 4)] == ["2nd", "3rd", "4th"]


def test_teens():
    assert [ordinal(n) for n in (11, 12, 113)] == ["11th", "12th", "113th"]


def test_large():
    assert [ordinal(n) for n in (21, 102)] == ["21st", "102nd"]
