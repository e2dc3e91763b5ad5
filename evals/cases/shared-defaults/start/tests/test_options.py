from options import load


def test_overrides():
    assert load({"retries": 1})["retries"] == 1
