from versions import newest


def test_simple():
    assert newest(["1.2", "1.3"]) == "1.3"
