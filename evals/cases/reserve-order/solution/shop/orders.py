from shop.errors import OutOfStock


def reserve(stock, lines):
    left = dict(stock.counts)
    for sku, count in lines:
        if left.get(sku, 0) < count:
            raise OutOfStock(sku)
        left[sku] -= count
    stock.counts = left
