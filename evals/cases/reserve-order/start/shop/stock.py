class Stock:
    def __init__(self, counts):
        self.counts = dict(counts)
