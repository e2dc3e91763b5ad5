from batches import chunks


def test_three():
    assert chunks(list(range(7)), 3) == [[0, 1, 2], [3, 4, 5], [6]]


def test_short():
    assert chunks([9], 5) == [[9]]


def test_empty():
    assert chunks([], 2) == []
