from names import initials


def test_three():
    assert initials("portable network graphics") == "PNG"


def test_spaces():
    assert initials("  a   b ") == "AB"


def test_empty():
    assert initials("") == ""
