from years import is_leap


def test_century():
    assert not is_leap(2100)


def test_fourth_century():
    assert is_leap(2000) and is_leap(2400)


def test_usual():
    assert is_leap(1996) and not is_leap(1998)
