import asyncio
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdr.service.review import ComparedFile, FileVersion, TaskWork, compare_files
from tdr.web import drawing, markup
from tdr.web.listing import listings


def draw(needs):
    tasks = [SimpleNamespace(task_id=key, title="", status="", depends_on=list(needs[key])) for key in needs]
    return drawing.graph(tasks[:50], tasks)


@given(st.dictionaries(st.integers(1, 12), st.lists(st.integers(1, 14), max_size=3)))
def test_no_two_tasks_overlap_whatever_the_cycles_and_unknown_ids(needs):
    graph = draw(needs)
    assert set(graph.edges) == {(str(need), str(key)) for key, before in needs.items() for need in before}
    assert len({(node.column, node.row) for node in graph.nodes.values()}) == len(graph.nodes)
    assert set(graph.nodes) == {key for edge in graph.edges for key in edge}


@given(st.dictionaries(st.integers(1, 12), st.lists(st.integers(1, 14), max_size=3)))
def test_a_prerequisite_is_left_of_its_dependant(needs):
    graph = draw({key: [need for need in before if need > key] for key, before in needs.items()})
    assert all(graph.nodes[need].column < graph.nodes[key].column for need, key in graph.edges)


def test_a_huge_graph_is_cut_and_says_so():
    graph = draw({key: [1] for key in range(2, 5000)} | {1: []} | {2: range(3, 5000)})
    assert len(graph.nodes) == 120 and graph.partial


def test_labels_fit_by_width():
    assert [drawing.fit(text, 6) for text in ("abcdef", "abcdefg", "一二三", "一二三四")] == [
        "abcdef",
        "abcde…",
        "一二三",
        "一二…",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "<!-- sly -->",
        "[a]: /sly",
        '[a](/b "sly")',
        "![sly](/a)",
        "``` sly\nx\n```",
        "| a |\n| - |\n| b | sly |",
        "> " * 200 + "sly",
        "\x1b]0;sly\x07",
    ],
)
def test_no_word_of_a_spec_can_hide(text):
    assert "sly" in markup.exact(text, "spec").striptags()


def listing(old, new, path="a.py"):
    versions = [None if content is None else FileVersion(content, "100644", "0" * 40) for content in (old, new)]
    return listings(TaskWork(asyncio.run(compare_files([ComparedFile(path, *versions)]))))[0]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sets(st.integers(1, 40)), st.sets(st.integers(1, 40)))
def test_rows_give_each_change_with_its_context_and_true_line_numbers(before, after):
    old, new = [[f"line {n}" for n in range(1, 41) if n not in gone] for gone in (before, after)]
    rows = listing(*("".join(f"{line}\n" for line in lines).encode() for lines in (old, new)), "a.txt").lines
    assert {str(row.code) for row in rows if row.kind == "added"} == set(new) - set(old)
    assert {str(row.code) for row in rows if row.kind == "removed"} == set(old) - set(new)
    assert all(old[row.old - 1] == row.code for row in rows if row.old)
    assert all(new[row.new - 1] == row.code for row in rows if row.new)
    assert "sssssss" not in "".join(row.kind[0] for row in rows)


@given(
    st.lists(st.sampled_from(["x = 1", '"""', "", "<b>&", "\f", "# 注"]), max_size=12), st.sampled_from(["\n", "\r\n"])
)
def test_each_line_of_a_diff_is_the_line_of_that_number(rows, ending):
    lines = listing(None, "".join(row + ending for row in rows).encode()).lines
    assert [line.new for line in lines] == list(range(1, len(rows) + 1))
    assert [line.code.striptags() for line in lines] == [markup.show_invisible(row) for row in rows]


def test_a_long_diff_is_cut_and_says_so():
    cut = listing(None, b"row\n" * 4100, "a.txt")
    assert len(cut.lines) == 4000 and cut.note == "100 more lines are not shown."
    assert listing(None, b"x" * 2_000_000).note == "Too much to show here."
    assert listing(b"a\n", b"a\r\n").facts == ["line endings LF → CRLF"]
