from letters import vowels


def test_capitals():
    assert vowels("Apple") == 2 and vowels("AEIOU") == 5


def test_none():
    assert vowels("rhythm") == 0
