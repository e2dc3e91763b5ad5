def chunks(items, size):
    raise NotImplementedError
