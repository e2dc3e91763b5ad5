"""Which files a job is about, and so which of the repository's projects."""

import asyncio
import re
from collections.abc import Collection, Sequence

from tdr.flow import work
from tdr.flow.run import JobRun
from tdr.flow.target_file import files_named
from tdr.globs import matcher
from tdr.languages.identify import is_code
from tdr.languages.paths import role_of
from tdr.languages.results import file_of
from tdr.languages.stacks import Stack, stacks_at
from tdr.task import inside_tree

_WILDCARD = re.compile(r"[*?]")


async def stacks_of(run: JobRun) -> list[Stack]:
    """The first is the one in which new tests are written."""
    task, files = run.task, await run.mirror.files(run.work.head)
    changed = sorted(await work.changed_code(run), key=lambda path: role_of(path) != "source")
    planned = await asyncio.to_thread(planned_files, (run.spec.allow, task.allow), task.text, files)
    tests = [*run.tests.frozen, *map(file_of, run.own_tests)]
    about = [path for path in (*changed, *planned, *tests) if inside_tree(path)]
    return await stacks_at(run.mirror, run.work.head, run.settings, about)


def planned_files(allowed: Sequence[Sequence[str]], request: str, files: Collection[str]) -> list[str]:
    """The code that the first list of globs to narrow it down allows, or else that which the request names."""
    named = files_named(request, files)
    code = [path for path in files if is_code(path)]
    for globs in allowed:
        literal = [glob.removeprefix("./").removeprefix("/") for glob in globs if not _WILDCARD.search(glob)]
        matched = list(filter(matcher(tuple(globs)), code))
        chosen = [*filter(is_code, literal), *(matched if len(matched) < len(code) else ())]
        if chosen:
            return sorted(chosen, key=lambda path: (role_of(path) != "source", path not in named))
    return named
