"""What is enforced of a SPEC. It is read back from the page, since that is what a person edits and approves."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_MARKDOWN = MarkdownIt("commonmark")
_WAIVABLE = ("properties",)

_Blocks = Sequence[SyntaxTreeNode]


@dataclass(frozen=True)
class Scenario:
    name: str
    given: str = ""
    expect: str = ""


@dataclass(frozen=True)
class Spec:
    scenarios: tuple[Scenario, ...] = ()
    failure_modes: tuple[Scenario, ...] = ()
    allow: tuple[str, ...] = ()  # globs of the paths that may change
    dependencies: tuple[str, ...] = ()
    waive: tuple[str, ...] = ()  # layers of the verifier
    run: str = ""  # the command that runs the result

    @property
    def all_scenarios(self) -> tuple[Scenario, ...]:
        return self.scenarios + self.failure_modes

    @staticmethod
    @functools.lru_cache(maxsize=32)
    def parse(page: str) -> "Spec":
        blocks = SyntaxTreeNode(_MARKDOWN.parse(page)).children
        sections = {title.casefold(): body for title, body in _split_at("h2", blocks)}
        waived = _names(sections.get("waived", ()))
        return Spec(
            scenarios=_scenarios(sections.get("scenarios", ())),
            failure_modes=_scenarios(sections.get("failure modes", ())),
            allow=_names(sections.get("paths that may change", ())),
            dependencies=_names(sections.get("new dependencies", ())),
            waive=tuple(layer for layer in waived if layer in _WAIVABLE),
            run=_text(sections.get("how to run it", ())),
        )


def _split_at(tag: str, blocks: _Blocks) -> list[tuple[str, list[SyntaxTreeNode]]]:
    """Each heading of this level as it was typed, with the blocks under it."""
    sections: list[tuple[str, list[SyntaxTreeNode]]] = []
    for block in blocks:
        if block.tag == tag and block.markup.startswith("#"):  # a line above `---` is seldom meant as a heading
            sections.append((_text([block]), []))
        elif sections:
            sections[-1][1].append(block)
    return sections


def _items(blocks: _Blocks) -> Iterator[SyntaxTreeNode]:
    for block in blocks:
        if block.type == "bullet_list":
            yield from block.children


def _text(blocks: _Blocks) -> str:
    """Their lines as they were typed, less the marks of lists, quotes and fences."""
    nodes = [node for block in blocks for node in block.walk()]
    parts = [node.content.removesuffix("\n") for node in nodes if node.type in ("inline", "fence", "code_block")]
    return "\n".join(parts).strip()


def _names(blocks: _Blocks) -> tuple[str, ...]:
    names = [_leading_name(_text([item]).partition("\n")[0]) for item in _items(blocks)]
    return tuple(name for name in names if name)


def _leading_name(line: str) -> str:
    """The name that starts a list's item: in backticks, or else up to a colon."""
    spans = _inline(line)
    if spans and spans[0].type == "code_inline":
        return spans[0].content
    return line.partition(": ")[0].strip()


def _inline(line: str) -> _Blocks:
    return SyntaxTreeNode(_MARKDOWN.parseInline(line)).children[0].children


def _scenarios(blocks: _Blocks) -> tuple[Scenario, ...]:
    sections = [(title, body) for title, body in _split_at("h3", blocks) if title]
    return tuple(Scenario(_name(title), _field(body, "Given:"), _field(body, "Expect:")) for title, body in sections)


def _name(heading: str) -> str:
    """A name that Markdown would alter stands in a padded code span, or has a backslash before `<` and `[`."""
    spans = _inline(heading)
    if len(spans) == 1 and spans[0].type == "code_inline" and heading.startswith(f"{spans[0].markup} "):
        return spans[0].content
    return heading.replace("\\<", "<").replace("\\[", "[")


def _field(blocks: _Blocks, label: str) -> str:
    for item in _items(blocks):
        text = _text([item])
        if text.startswith(label):
            return text.removeprefix(label).strip().strip("`").strip()
    return ""
