from collections import namedtuple

Summary = namedtuple("Summary", "low high mean")


def summary(values):
    return Summary(min(values), max(values), sum(values) / len(values))
