from ranges import merge


def test_touching():
    assert merge([(5, 6), (1, 3), (3, 4)]) == [(1, 4), (5, 6)]


def test_nested():
    assert merge([(1, 9), (2, 3), (4, 5)]) == [(1, 9)]


def test_empty():
    assert merge([]) == []


def test_argument():
    given = [[4, 6], [1, 5]]
    assert merge(given) == [(1, 6)]
    assert given == [[4, 6], [1, 5]]
