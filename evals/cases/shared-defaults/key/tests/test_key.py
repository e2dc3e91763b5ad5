from options import load


def test_nested():
    assert load({"log": {"level": "debug"}})["log"] == {"level": "debug", "files": []}
    assert load({})["log"]["level"] == "info"


def test_returned():
    load({})["log"]["files"].append("a.log")
    assert load({})["log"]["files"] == []
