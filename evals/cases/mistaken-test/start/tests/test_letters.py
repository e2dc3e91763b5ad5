from letters import vowels


def test_vowels():
    assert vowels("banana") == 3
    assert vowels("Apple") == 1
