from clock import clock


def test_zero():
    assert clock(0) == "0:00"


def test_ten():
    assert clock(600) == "10:00"


def test_hour():
    assert clock(3661) == "61:01"
