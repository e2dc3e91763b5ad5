from shipping import fee


def test_charged():
    assert fee(4500) == 495


def test_free():
    assert fee(5000) == 0
