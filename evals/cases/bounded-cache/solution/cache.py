class Cache:
    def __init__(self, capacity=None):
        self._items, self._capacity = {}, capacity

    def get(self, key, default=None):
        if key in self._items:
            self.put(key, self._items[key])
        return self._items.get(key, default)

    def put(self, key, value):
        self._items.pop(key, None)
        self._items[key] = value
        if self._capacity is not None and len(self._items) > self._capacity:
            del self._items[next(iter(self._items))]
