"""Edits of files, for the checks that run nothing."""

import asyncio
from contextlib import suppress

from tdr.findings import NotApplicable
from tdr.languages.alignment import align
from tdr.languages.diff import LINK, FileDiff
from tdr.languages.edited_tests import inline_outline, outline
from tdr.languages.paths import role_of
from tdr.verify.edited_tests.rewrites import Rewrites
from tdr.verify.edited_tests.suite_text import SuiteText
from tdr.verify.layers import boundary
from tdr.verify.registry import LAYERS
from tdr.workspace.mirror import TreeEntry
from tests.support.layers import needs_of

JS_TEST = """import assert from "node:assert";
import { test } from "node:test";
import { add } from "./calc.js";

test("adds", () => {
  for (const [a, b, sum] of [[1, 2, 3]]) {
    assert.equal(add(a, b), sum);
  }
});
"""
SAME, MEASURED = "the same", "left to mutants"
FILE = TreeEntry("100644", "id")


def edited(path, old, new):
    """None stands for no file. Its changed lines are not worked out."""
    contents = [None if text is None else text.encode() for text in (old, new)]
    return FileDiff(path, role_of(path), *contents, entry=None if new is None else FILE)


def aligned(path, old, new):
    """With its changed lines, which takes a call of git."""
    (hunks,) = asyncio.run(align([(old.encode(), new.encode())]))
    return FileDiff(path, role_of(path), old.encode(), new.encode(), FILE, hunks=hunks)


def link(path, target):
    return FileDiff(path, role_of(path), None, target.encode(), TreeEntry(LINK, "id"))


def text_of(files):
    read = {path: inline_outline if role_of(path) == "source" else outline for path in files}
    return SuiteText({path: read[path](path, source.encode()) for path, source in files.items()})


def rewrites(old, new):
    changed = [path for path in old if old[path] != new[path]]
    return Rewrites(text_of(old), text_of(new)).in_files(changed)


def outcomes(old, new):
    found = {}
    for rewrite in rewrites(old, new):
        found["".join(rewrite.old.names)] = rewrite.loss or (SAME if rewrite.is_same else MEASURED)
    return found


async def _unrun(layer, needs):
    if layer == "boundary":
        return await boundary.check_unrun(needs.change, needs.policy)
    return await needs.give_to(LAYERS[layer])


def findings(change, folder, *layers):
    """What these layers find in a change of the corpus's kind."""

    async def work():
        repo, _, _ = change.make(folder / "repo")
        needs = await needs_of(repo, change.settings, **change.policy)
        found = []
        for layer in layers:
            with suppress(NotApplicable):
                found += (await _unrun(layer, needs)).findings
        return found

    return asyncio.run(work())
