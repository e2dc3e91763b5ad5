"""What a reader of an issue does not see is no part of its task."""

from dataclasses import replace

import pytest

from tdr import hidden_markup, imported, invisible
from tdr.flow.definition import definition_hash
from tdr.task import TaskFile

HIDDEN = [
    "a <!-- unseen --> b",
    "a\n<!--\n\nunseen\n\n```\nunseen\n```\n-->\nb",
    "a b <!-- unseen\n\nunseen",
    "a `b\n\n<!-- unseen -->\n\n`",
    "a \\`<!-- unseen -->\\` b",
    "a ``<!-- unseen -->` b",
    "a `<!--` b <!-- unseen --> `-->`",
    "<div>\n```\na <!-- unseen --> b\n```\n</div>",
    "> ```\n> a\n\n<!-- unseen --> b",
    "\u200b```\na <!-- unseen --> b\n```",
    "a\n    b <!-- unseen -->",
    "| a | b |\n| - | - |\n| ` | <!-- unseen --> ` |",
    "| a |\n| - |\n| b | unseen |",
    "a\r\n\r\n[//]: # (unseen)\r\nb",
    'a\n\n[comment]: <> "unseen\nunseen"\n\n> [unseen]: x\n\n- [//]: # (unseen)\n\nb',
    "a\n\n[//]: # (unseen)\n[//]: # (unseen)\n\nb",
    '[a][1] b\n\n[1]: http://x.example "unseen"',
    "a b\n\n[^1]: unseen words here",
    '[a](http://x.example "unseen") ![unseen [1] unseen](b.png)',
    '<img alt="unseen > unseen" src="a.png"> <span title=unseen>b</span>',
    "a <?unseen?> <![CDATA[ > unseen ]]> <!UNSEEN unseen> b",
    "![`]` unseen `[` unseen](a.png) b",
    "a b\n\n" + "> " * 30 + "[//]: # (unseen)",
    "```py unseen\na b\n```",
]
SEEN = [
    "Use `<!-- a -->` and ``a ` <!-- b -->``",
    "```html\n<!-- a -->\n[a]: b\n<p title='c'>\n```",
    "~~~~\n```\n<!-- a -->\n~~~~",
    "```\n<!-- the fence is never closed",
    "1. a\n\n   ```\n   <!-- a -->\n   ```\n\n> ```\n> <!-- b -->\n> ```",
    "Code:\n\n    <!-- a -->",
    "An escaped \\<!-- a --> and &lt;!-- b --&gt;, `&#8203;`",
    "If a < b and c > d, List<String> has x[0], and <?php is text",
    "See [the docs][1], [b](http://b.example) and a note[^1].\n\n[1]: http://a.example\n\n[^1]: Its words.",
    '<details open><summary>Log</summary>\n\n<img width="3" alt="Image" src="a.png" />\n\n</details>',
    "![image](a.png)",
    "| a | b |\n| - | - |\n| `c` | d \\| e |",
    "修复 ⚠️ 👩‍💻 ❤️‍🔥 1️⃣ می‌خواهم\tcafé\u00a0!",
]


@pytest.mark.parametrize("body", HIDDEN)
def test_hidden_markup_is_left_out_and_named(body):
    text, kinds = hidden_markup.visible(body)
    assert "unseen" not in text and "a" in text and "b" in text and kinds


@pytest.mark.parametrize("body", SEEN)
def test_what_a_reader_sees_stays_as_typed(body):
    assert hidden_markup.visible(body) == (body, [])


@pytest.mark.parametrize(
    "hidden",
    ["\U000e0001\U000e0041", "\u200b\u200d\u200c", "\u202e", "\ufe00\U000e0100", "\u3164", "\x1b", "&#xE0041;"],
)
def test_invisible_characters_are_left_out(hidden):
    assert hidden_markup.visible(f"é{hidden}é") == ("éé", [hidden_markup.CHARACTERS])


def test_invisible_characters_can_be_written_out():
    assert invisible.revealed("a\u200db\r\n\t⚠️\u00a0\x1b[8m") == "a<U+200D>b<U+000D>\n\t⚠️<U+00A0><U+001B>[8m"


def test_markup_in_a_title_does_not_reach_into_the_body():
    assert imported.words("Fix it <!-- unseen", "Body").text == "Fix it\n\nBody"
    assert "unseen" not in imported.words("```", "<!-- unseen -->").text


def test_a_stored_import_keeps_its_saved_work_and_a_persons_own_task_its_comments():
    data = {"title": "Fix it", "description": "Fix it\n\nNow.<!-- a -->", "flow": "full"}
    own, stored = TaskFile.parse(data, "a"), TaskFile.parse(data | {"closes": 3}, "a")
    assert (own.text, stored.text) == (data["description"], "Fix it\n\nNow.")
    assert definition_hash(stored) == definition_hash(own) != definition_hash(replace(stored, as_written=None))
    assert "<!--" in TaskFile.parse(data | {"closes": 3, "description": "Keep <!-- a -->"}, "a").text
