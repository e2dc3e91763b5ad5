def unique(items):
    raise NotImplementedError
