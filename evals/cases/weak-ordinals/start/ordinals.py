def ordinal(n):
    raise NotImplementedError
