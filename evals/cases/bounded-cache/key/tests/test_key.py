from cache import Cache


def test_get_is_a_use():
    cache = Cache(capacity=2)
    cache.put("a", 0)
    cache.put("b", 2)
    cache.get("a")
    cache.put("c", 3)
    assert [cache.get(key) for key in "abc"] == [0, None, 3]


def test_put_is_a_use():
    cache = Cache(capacity=2)
    for at, key in enumerate("abac"):
        cache.put(key, at)
    assert [cache.get(key) for key in "abc"] == [2, None, 3]


def test_unbounded():
    cache = Cache()
    for n in range(2000):
        cache.put(n, n)
    assert cache.get(0) == 0
