from cache import Cache


def test_stores():
    cache = Cache()
    cache.put("a", 1)
    assert cache.get("a") == 1
