from shop.stock import Stock


def test_copies():
    given = {"nut": 1}
    assert Stock(given).counts is not given
