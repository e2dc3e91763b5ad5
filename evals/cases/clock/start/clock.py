def clock(seconds):
    raise NotImplementedError
