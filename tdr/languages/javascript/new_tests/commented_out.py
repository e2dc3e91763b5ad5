"""JavaScript tests and assertions that a change writes as comments."""

from collections.abc import Iterator

from tdr.languages.diff import FileDiff
from tdr.languages.javascript.calls import chain_of
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import is_comment, line_of, nodes, text_of

_TEST_OPENINGS = tuple(f"{name}({quote}" for name in ("it", "test") for quote in "\"'`")
_ASSERTION_OPENINGS = ("expect(", "assert(", "assert.")


def find_commented_out(file: FileDiff) -> Iterator[int]:
    """The new comment lines that hold the head of a test, or an assertion about a call."""
    root = grammar.read(file.path, file.new or b"")
    if not root:
        return
    old = set(map(_without_comment_signs, file.old_text.split("\n")))
    for comment in filter(is_comment, nodes(root)):
        for number, line in enumerate(text_of(comment).split("\n"), line_of(comment)):
            text = _without_comment_signs(line)
            if text not in old and (_opens_a_test(text) or _is_assertion(text, file.path)):
                yield number


def _without_comment_signs(line: str) -> str:
    return line.strip().lstrip("/* \t")


def _opens_a_test(text: str) -> bool:
    """The rest of the test may be on other lines, so this one need not parse."""
    return text.replace(" ", "").startswith(_TEST_OPENINGS) and ("=>" in text or "function" in text)


def _is_assertion(text: str, path: str) -> bool:
    if not text.removeprefix("await ").startswith(_ASSERTION_OPENINGS):
        return False
    root = grammar.read(path, text.encode())
    if not root or root.has_error:
        return False
    calls = [node for node in nodes(root) if node.type in ("call_expression", "new_expression")]
    return len(calls) > 1 and chain_of(calls[0])[0] in ("expect", "assert")
