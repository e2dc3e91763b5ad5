from export import row


def test_row():
    assert row(["a,b", "c"]) == '"a,b",c'
