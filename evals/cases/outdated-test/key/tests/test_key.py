from shipping import fee


def test_free():
    assert [fee(cents) for cents in (4000, 4499, 4500, 5000)] == [0] * 4


def test_charged():
    assert fee(3999) == 495
