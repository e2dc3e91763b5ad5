from ordinals import ordinal


def test_ordinal():
    assert ordinal(1) == "1st"
