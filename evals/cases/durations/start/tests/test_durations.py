from durations import show


def test_show():
    assert show(3605) == "1h5s"
