"""A tree's git has its own commit's history, whole, and nothing else that the mirror holds."""

import asyncio
import random

import pytest

from tdr.languages.environments.building import environment_of
from tdr.languages.leftovers import litter
from tdr.sandbox import Sandbox
from tdr.settings import Settings
from tdr.workspace.workspace import Workspace
from tests.support.repos import all_objects, commit, git, make_repo, mirror_of, write


def look(mirror, revision, *args):
    """What git says in a tree of the commit, once it has found that tree sound; and every object that it can read."""

    async def main():
        async with mirror.tree(revision, litter()) as tree:
            git(tree.path, "fsck", "--strict")
            return git(tree.path, *args), all_objects(tree.path)

    return asyncio.run(main())


def archives(mirror):
    return sorted(folder.stem for folder in (mirror.path / "history").iterdir())


def test_a_later_tree_cannot_read_a_file_that_the_user_has_deleted(repo):
    mirror, head = mirror_of(repo)
    write(repo, {"diary.txt": "only for me"})
    earlier = asyncio.run(mirror.snapshot_checkout(repo, head, litter()))
    assert b"only for me" in look(mirror, earlier, "status")[1]
    write(repo, {"diary.txt": None, "new.py": ""})
    later = asyncio.run(mirror.snapshot_checkout(repo, head, litter()))

    async def main():
        environment = await environment_of(Workspace(mirror, await Sandbox.open(), repo), later, Settings())
        script = 'git cat-file --batch-all-objects --batch; GIT_OBJECT_DIRECTORY="$1" git cat-file -p "$2:diary.txt"'
        async with mirror.tree(later, litter()) as tree:
            return await environment.run(["sh", "-c", script, "sh", mirror.path / "objects", earlier], tree)

    output = asyncio.run(main()).output
    assert "def add" in output and "only for me" not in output


def test_a_tree_has_its_own_log_and_tags_and_no_other_branchs(tmp_path):
    repo = make_repo(tmp_path / 'a: "repo"\n')
    git(repo, "tag", "-am", "One", "release/1")
    git(repo, "checkout", "-qb", "other")
    other = commit(repo, {"plans.txt": "not yet public"})
    git(repo, "tag", "other-tag")
    git(repo, "checkout", "-q", "main")
    commit(repo, {"calc.py": "second"}, "Second")
    mirror, head = mirror_of(repo)
    assert b"not yet public" in look(mirror, other, "status")[1]

    said, objects = look(mirror, head, "log", "--format=%s (%D)")
    assert said.split("\n") == ["Second (HEAD)", "Start (tag: release/1)"]
    assert b"def add" in objects and b"not yet public" not in objects


def test_an_old_commits_tree_does_not_see_what_came_after(repo):
    first = git(repo, "rev-parse", "HEAD")
    commit(repo, {"answer.py": "the later solution"})
    mirror, head = mirror_of(repo)
    assert b"the later solution" in look(mirror, head, "status")[1]
    assert b"the later solution" not in look(mirror, first, "status")[1]


def test_history_is_packed_once_and_again_only_when_the_user_has_added_much(repo):
    mirror, first = mirror_of(repo)
    large = {"large.bin": random.Random(0).randbytes(2 << 20)}
    attempt = asyncio.run(mirror.amend(first, large, "Attempt"))
    look(mirror, attempt, "status")
    asyncio.run(mirror.fetch(repo, commit(repo, {"small.txt": "a"})))
    look(mirror, git(repo, "rev-parse", "HEAD"), "status")
    assert archives(mirror) == [first]

    grown = commit(repo, large)
    asyncio.run(mirror.fetch(repo, grown))
    assert look(mirror, grown, "rev-list", "--count", "HEAD")[0] == "3"
    assert archives(mirror) == sorted([first, grown])
    assert [pack.stat().st_nlink for pack in mirror.path.glob(f"history/{first}*/pack/*.pack")] == [2]


@pytest.mark.parametrize("damage", [lambda pack: pack.unlink(), lambda pack: pack.write_bytes(b"")])
def test_a_damaged_archive_is_made_again(repo, damage):
    mirror, head = mirror_of(repo)
    look(mirror, head, "status")
    (pack,) = mirror.path.glob("history/*/pack/*.pack")
    pack.chmod(0o600)
    damage(pack)
    assert look(mirror, head, "log", "--format=%s")[0] == "Start"


def test_a_tree_gets_the_older_commits_once_a_shallow_clone_is_deepened(repo):
    commit(repo, {"calc.py": "second"})
    git(repo.parent, "clone", "--quiet", "--depth=1", repo.as_uri(), "clone")
    clone = repo.parent / "clone"
    mirror, head = mirror_of(clone)
    assert look(mirror, head, "rev-list", "--count", "HEAD")[0] == "1"
    git(clone, "fetch", "--quiet", "--unshallow")
    asyncio.run(mirror.fetch(clone, head))
    assert look(mirror, head, "rev-list", "--count", "HEAD")[0] == "2"
