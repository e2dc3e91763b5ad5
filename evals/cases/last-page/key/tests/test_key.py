from paging import page_count, pages


def test_counts():
    assert [page_count(n, 5) for n in (0, 1, 5, 6, 10, 11)] == [1, 1, 1, 2, 2, 3]


def test_last():
    assert pages(list(range(11)), 5)[-1] == [10]


def test_empty():
    assert pages([], 5) == [[]]
