from versions import newest


def test_numeric():
    assert newest(["1.9", "1.10", "1.9.9"]) == "1.10"


def test_zeros():
    assert newest(["2", "2.0"]) == "2" and newest(["2.0.0", "2"]) == "2.0.0"


def test_longer():
    assert newest(["10", "10.0.1", "9.9"]) == "10.0.1"
