from export import row


def test_quotes():
    assert row(['5" nail', "x"]) == '"5"" nail",x'


def test_newline():
    assert row(["a\nb", "c"]) == '"a\nb",c'


def test_plain():
    assert row(["a b", "", "c"]) == "a b,,c"
