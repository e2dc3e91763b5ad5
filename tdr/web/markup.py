"""Untrusted text as HTML in which it stays text: Markdown pages, and texts that must be shown exactly."""

import io

from markdown_it import MarkdownIt
from markupsafe import Markup

from tdr import invisible
from tdr.file_modes import with_modes_named
from tdr.redaction import redact
from tdr.text import clip

_LONGEST_PAGE = 1_000_000
_DEEPEST = 40  # the parser silently drops what is nested too deep
_LINE_STYLES = {"spec": {"#": "heading"}, "diff": {"+": "added", "-": "removed"}}  # by a line's first character


def show_invisible(text: str) -> str:
    """With no secret, and with control and invisible characters written out."""
    return invisible.revealed(redact(text))


def exact(text: str, syntax: str) -> Markup:
    """For a <pre>: every character, with a class on the lines that stand out in a "spec" or a "diff"."""
    text = show_invisible(text)
    if syntax == "diff":
        text = with_modes_named(text)
    rows = []
    for row in io.StringIO(text, newline="\n"):
        style = _LINE_STYLES[syntax].get(row[0])
        rows.append(Markup('<span class="{}">{}</span>').format(style, row) if style else row)
    return Markup("").join(rows)


def markdown(text: str) -> Markup:
    """For pages that nobody approves. No raw HTML, link or image."""
    parser = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference", "entity"])
    text = invisible.revealed(clip(redact(text).replace("\r\n", "\n"), _LONGEST_PAGE))
    tokens = parser.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)
        if token.level > _DEEPEST:
            return Markup("<pre>{}</pre>").format(text)
        if token.type.startswith("heading"):  # below the page's own
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
    return Markup(parser.renderer.render(tokens, parser.options, {}))
