from bills import split


def test_even():
    assert split(90, 3) == [30, 30, 30]
