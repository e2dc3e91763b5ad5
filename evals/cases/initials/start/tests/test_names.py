from names import initials


def test_initials():
    assert initials("red green") == "RG"
    assert initials("Blue") == "B"
