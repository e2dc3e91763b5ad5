from middle import median


def test_unsorted():
    assert median([10, 0, 4, 2]) == 3


def test_pair():
    assert median([-1, -2]) == -1.5


def test_odd():
    assert median([7]) == 7 and median([9, 1, 5, 3, 7]) == 5
