from readings import Summary, summary


def test_named():
    result = summary([4, 1])
    assert isinstance(result, Summary)
    assert (result.low, result.high, result.mean) == (1, 4, 2.5)


def test_still_a_tuple():
    assert summary([4, 1])[:2] == (1, 4)
