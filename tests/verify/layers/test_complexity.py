from tdr.languages.python.meaning import PythonSyntax
from tests.support.changes import code
from tests.support.layers import changed, check, messages
from tests.support.repos import CALC

BUDGET = {"thresholds": {"complexity": 3}}


def function(name, branches):
    return f"def {name}(a):  # noqa: C901\n" + "".join(f"    if a == {n}:\n        return 1\n" for n in range(branches))


def test_only_a_function_that_grows_past_the_budget_fails(tmp_path):
    base = CALC | {"m.py": function("legacy", 6) + function("grows", 2)}
    repo = changed(tmp_path, base, {"m.py": function("legacy", 5) + function("grows", 3) + function("small", 2)})
    assert messages(check("complexity", repo, settings=BUDGET)) == [
        "m.py:12: `grows` has a complexity of 4, over the budget of 3. Split it."
    ]
    report = check("complexity", repo)
    assert not report.findings and report.figures["budget"] == "none" and report.figures["highest"] >= 4
    assert not report.decides


def test_an_old_function_excuses_only_one_of_its_name(tmp_path):
    base = CALC | {"m.py": function("run", 6)}
    repo = changed(tmp_path, base, {"m.py": function("run", 6) + "a = 1\n", "n.py": function("run", 5)})
    [message] = messages(check("complexity", repo, settings=BUDGET))
    assert message.startswith("n.py:1: `run`")


def test_a_file_that_cannot_be_parsed_has_not_passed(tmp_path):
    report = check("complexity", changed(tmp_path, CALC, {"m.py": "def f(:\n"}), settings=BUDGET)
    assert (report.decides, report.notes) == (False, ["Not measured: m.py"])


def test_javascript_is_measured_under_a_budget(tmp_path):
    repo = changed(tmp_path, {"package.json": "{}"}, {"m.js": "function f(a) { return a ? a.b || a.c || 1 : 2 }\n"})
    assert "m.js:1: `f` has a complexity of 4" in messages(check("complexity", repo, settings=BUDGET))[0]


def test_python_is_counted_as_ruff_counts_it():
    source = code("""
        def outer(a):
            def inner():
                while a and b:
                    pass
            try:
                [c for c in a if c]
            except KeyError:
                pass
            else:
                pass
        async def choose(a):
            async for b in a:
                match b:
                    case 1: pass
                    case [c] if c: pass
                    case _: pass
        """).encode()
    found = PythonSyntax().complexities("a.py", source)
    assert [(each.name, each.line, each.branches) for each in found] == [
        ("outer", 1, 5),
        ("inner", 2, 2),
        ("choose", 11, 4),
    ]
