import pytest
from shop.errors import OutOfStock, ShopError
from shop.orders import reserve
from shop.stock import Stock


def test_takes():
    stock = Stock({"nut": 3, "bolt": 1})
    reserve(stock, [("nut", 1), ("nut", 1)])
    assert stock.counts == {"nut": 1, "bolt": 1}


def test_all_or_nothing():
    for lines in ([("nut", 2), ("nut", 2)], [("nut", 1), ("cog", 1)]):
        stock = Stock({"nut": 3})
        with pytest.raises(OutOfStock):
            reserve(stock, lines)
        assert stock.counts == {"nut": 3}


def test_family():
    assert issubclass(OutOfStock, ShopError)
