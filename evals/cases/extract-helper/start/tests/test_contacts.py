from contacts import add, find


def test_found():
    book = {}
    add(book, " Help@Example.org", "Help")
    assert find(book, "MAILTO:help@example.org") == "Help"
