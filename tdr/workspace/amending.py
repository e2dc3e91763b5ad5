"""Writing files on top of a commit, with no tree on disk."""

from collections.abc import Mapping

from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace import objects
from tdr.workspace.attributes import PlainGit
from tdr.workspace.conversions import Converter
from tdr.workspace.objects import TreeEntry, joined
from tdr.workspace.tree import Tree

_NO_DECODING = "* -filter -working-tree-encoding"  # text is given as git stores it


async def amended_tree(converter: Converter, commit: str, files: Mapping[str, str | bytes | TreeEntry | None]) -> str:
    """The id of the commit's tree with these files written, or removed where None."""
    entries: dict[str, TreeEntry | None] = {}
    contents: dict[str, str | bytes] = {}
    for path, content in files.items():
        if isinstance(content, str | bytes):
            contents[path] = content
        else:
            entries[path] = content
    if contents:
        old = await converter.files(commit)
        for path, id_ in (await _store(converter, commit, contents)).items():
            entries[path] = objects.with_content(old.get(path), id_)
    async with async_scratch_folder() as folder:
        return await objects.tree_with(converter.mirror, commit, entries, {"GIT_INDEX_FILE": str(folder / "index")})


async def _store(converter: Converter, commit: str, contents: Mapping[str, str | bytes]) -> dict[str, str]:
    """The id of each content, stored as the user's `git add` would store it on top of the commit."""
    async with async_scratch_folder() as folder:
        git = PlainGit(converter.mirror, folder, folder / "files")
        await git.prepare(converter.settings, _NO_DECODING)
        await finish_in_thread(_write_all, Tree(git.work, folder, commit, converter), contents)
        filters, refused = await converter.filters_for(commit, git.work, contents)
        for why in refused.values():
            raise EnvironmentFault(why)
        cleaned = await converter.clean(commit, git.work, filters)
        ids = {path: entry.id for path, entry in cleaned.items()}
        plain = [path for path in contents if path not in filters]
        await git("read-tree", commit)
        await git("update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(plain))
        for path in plain:
            ids[path] = await git("rev-parse", f":0:{path}")
    return ids


def _write_all(tree: Tree, contents: Mapping[str, str | bytes]) -> None:
    for path, content in contents.items():
        tree.write(path, content)
