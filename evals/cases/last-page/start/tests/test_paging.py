from paging import pages


def test_even():
    assert pages([1, 2, 3, 4], 2) == [[1, 2], [3, 4]]
