from lists import unique


def test_words():
    assert unique(["b", "a", "b", "c", "a"]) == ["b", "a", "c"]


def test_falling():
    assert unique([9, 5, 1, 5, 9]) == [9, 5, 1]


def test_same():
    assert unique([0, 0, 0]) == [0]
