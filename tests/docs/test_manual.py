"""The manual agrees with the code, and the pages outside its site link to what exists."""

import json
from pathlib import Path

import pytest
from markdown.extensions.toc import slugify
from markdown_it import MarkdownIt

from scripts import reference
from tdr.validation import conform

ROOT = Path(__file__).parents[2]
PAGES = sorted(reference.DOCS.rglob("*.md"))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def test_the_generated_reference_is_up_to_date():
    stale = [page.name for page in PAGES if reference.refreshed(page.read_text()) != page.read_text()]
    assert not stale, "Run scripts/docs, and commit what it writes."


@pytest.mark.parametrize("part", reference.PARTS)
def test_each_generated_part_stands_on_one_page(part):
    assert sum(page.read_text().count(f"<!-- generated: {part} -->") for page in PAGES) == 1


def as_file(example):
    """The schema that an example is for, and the example as a whole file of that kind."""
    if "model" in example:
        return "models", {"roles": {"executor": example}}
    if example.keys() & {"roles", "advanced"}:
        return "models", example
    if "conditions" in example:
        return "suite", {"cases": [{"name": "any", "task": "Any", "draft": True}]} | example
    return "task" if "title" in example else "tdr", example


def test_every_json_example_fits_its_schema():
    examples = [json.loads(token.content) for page in PAGES for token in tokens(page) if token.info == "json"]
    of_other_programs = {"mcpServers", "pretest"}
    ours = [as_file(example) for example in examples if not example.keys() & of_other_programs]
    assert {name for name, _ in ours} == {"models", "suite", "task", "tdr"}
    for name, example in ours:
        _, stray_keys = conform(example, name, "the example", tolerant=True)
        assert not stray_keys, example


def links(page):
    for token in tokens(page):
        for child in token.children or ():
            target = child.attrGet("href") or child.attrGet("src")
            if target and "://" not in target:
                yield target


def anchors(page):
    found = tokens(page)
    return {slugify(found[n + 1].content, "-") for n, token in enumerate(found) if token.type == "heading_open"}


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"])
def test_links_lead_somewhere(name):
    """`scripts/docs` checks the links within docs/."""
    for target in links(ROOT / name):
        path, _, anchor = target.partition("#")
        file = ROOT / (path or name)
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), target
