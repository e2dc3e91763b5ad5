from clock import clock


def test_clock():
    assert clock(125) == "2:05"
    assert clock(59) == "0:59"
