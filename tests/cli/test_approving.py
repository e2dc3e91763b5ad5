"""What is approved at the command line is what was shown."""

import sys

import pytest

from tdr.atomic import write_atomic
from tdr.cli import exact
from tdr.digests import digest
from tdr.flow.decisions import ApprovalRequest
from tdr.queue import versions
from tdr.queue.records import TaskRecord
from tdr.roles import spec, spec_page
from tdr.service.questions import OpenRequest
from tests.support.web import SPEC, ask

TYPED = "Edit __init__.py, src/* and lib/*. <b>x</b> <!-- y --> [a](b)"


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_a_relayed_decision_needs_the_hash_of_the_open_request(rig, verb):
    ask(rig)
    refusal = rig.cli(verb, "1", "--relayed")
    assert refusal.status == 2 and "--hash" in refusal.err and "tdr show task-001 --json" in refusal.err
    for wrong in ("", digest(SPEC)[:7], digest("another")):
        assert rig.cli(verb, "1", "--relayed", "--hash", wrong).status == 2
    assert TaskRecord.load(rig.home, "task-001").decisions == []
    assert rig.cli(verb, "1", "--relayed", "--hash", digest(SPEC).upper()).status == 0


def test_the_command_that_show_offers_holds_only_for_what_it_showed(rig):
    ask(rig)
    offered = rig.cli("show", "1").out.partition("Next: tdr ")[2].partition("|")[0].split()
    write_atomic(rig.home.logs / "task-001/SPEC.md", f"{SPEC}Drop the table.\n")
    assert "has changed" in rig.cli(*offered).err
    assert "\n+Drop the table.\n" in rig.cli("show", "1").out
    write_atomic(rig.home.logs / "task-001/SPEC.md", SPEC)
    assert rig.cli(*offered).status == 0


def test_a_revision_shows_what_it_dropped_though_a_version_went_unanswered(rig):
    ask(rig, text=f"{SPEC}First\n")
    assert rig.cli("show", "1", "--json").json["request"]["changes"] == ""
    rig.cli("reject", "1")
    versions.replaced(rig.home, "task-001", ApprovalRequest(kind="spec", text=f"{SPEC}Second\n"), None)
    ask(rig)
    shown = rig.cli("show", "1").out
    assert "\n-First\n" in shown and "\n-Second\n" in shown


def test_a_terminal_gets_every_character(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    text = f"{TYPED}\n\x1b]0;title\x07 a\u200bb\n"
    exact.say_request(OpenRequest(kind="spec", text=text, hash="", changes=f"-{TYPED}\n", marked_text=None))
    exact.say_diff("diff --git a/l b/l\nnew file mode 120000\n+a\u202eb\r\n")
    screen = capsys.readouterr().out
    assert screen.count(TYPED) == 2 and "<U+001B>]0;title<U+0007> a<U+200B>b" in screen
    assert "120000 (symbolic link)" in screen and "a<U+202E>b<U+000D>" in screen


def test_a_models_words_stand_whole_in_the_spec_and_survive_a_markdown_viewer():
    from markdown_it import MarkdownIt
    from markdown_it.common.utils import escapeHtml

    long = "word " * 1000 + "end"
    reply = {"instructions": f"{TYPED}\n```", "must_not": [TYPED, long], "scenarios": [{"name": f"`{TYPED}"}]}
    page = spec_page.render_spec(reply, TYPED, 2, "Why.", [])
    assert page.count(TYPED) == MarkdownIt().render(page).count(escapeHtml(TYPED)) == 4 and long in page
    assert spec.Spec.parse(page).scenarios[0].name == f"`{TYPED}"
