"""Text from outside, on a page."""

import pytest

from tdr.verify.markdown import block, inline, table


@pytest.mark.parametrize(
    "text", ["<b>x</b>", "[a](b) ![c](d)", "a | b\n# c", "```\n*a* _b_ `c` ~~d~~", "&lt; \\", "1. a"]
)
def test_untrusted_text_stays_text_in_markdown(text):
    from markdown_it import MarkdownIt

    parser = MarkdownIt().enable(["table", "strikethrough"])
    for page in (inline(text), table(["Head"], [[text]])):
        last = [token for token in parser.parse(page) if token.type == "inline"][-1]
        assert [(child.type, child.content) for child in last.children] == [("text", " ".join(text.split()))]
    assert [token.content for token in parser.parse(block(text))] == [text + "\n"]
