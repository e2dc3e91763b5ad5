from readings import summary


def test_tuple():
    assert summary([1, 2, 6]) == (1, 6, 3)
