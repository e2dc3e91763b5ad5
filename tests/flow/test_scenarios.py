from tdr.flow import scenarios
from tdr.languages.results import WHOLE_SUITE
from tdr.roles.spec import Scenario


def test_scenarios_find_their_tests_by_name_mention_or_input():
    source = b"def test_rejects_empty_names():\n    pass\n\n"
    source += b"# Very long\ndef test_b():\n    pass\n\ndef test_c():\n    f('a', 1)\n"
    wanted = [Scenario(*row) for row in [["Reject an empty name"], ["very long"], ["x", 'f("a",1)'], ["unicode"]]]
    found = scenarios.match(wanted, {"test_a.py": source})
    assert [[test.name for test in tests] for tests in found.values()] == [
        ["test_rejects_empty_names"],
        ["test_b"],
        ["test_c"],
        [],
    ]


def test_a_longer_name_counts_unless_it_says_the_opposite():
    source = b"def test_empty_list_gives_zero(): ...\ndef test_non_empty_list(): ...\n"
    [tests] = scenarios.match([Scenario("empty list")], {"test_a.py": source}).values()
    assert [test.name for test in tests] == ["test_empty_list_gives_zero"]


def test_a_test_is_known_by_the_end_of_its_id():
    [tests] = scenarios.match([Scenario("adds")], {"test_a.py": b"def test_adds(): ..."}).values()
    own = ["test_a.py::Sums::test_adds", "test_a.py::test_adds[1-2]"]
    passed = scenarios.PassedTests([*own, "test_a.py::test_adds_more", "test_b.py::test_adds"])
    assert passed.of(tests) == own
    assert passed.selected_by("./test_b.py") == ["test_b.py::test_adds"]
    assert scenarios.PassedTests([WHOLE_SUITE]).of(tests) == [WHOLE_SUITE]
    assert scenarios.PassedTests([WHOLE_SUITE]).of([]) == []


def test_each_scenario_is_compared_with_few_tests(monkeypatch):
    count, compared = 300, []
    for name in ("_stems", "_phrase", "_is_id_of"):
        real = getattr(scenarios, name)
        monkeypatch.setattr(scenarios, name, lambda *given, real=real: compared.append(1) or real(*given))
    source = "".join(f"def test_b{n}():\n    f({n})  # case {n}\n" for n in range(count))
    matched = scenarios.match([Scenario(f"case {n}") for n in range(count)], {"test_a.py": source.encode()})
    passed = scenarios.PassedTests([f"test_a.py::test_b{n}" for n in range(count)])
    assert [passed.of(tests) for tests in matched.values()] == [[f"test_a.py::test_b{n}"] for n in range(count)]
    assert len(compared) < 20 * count
