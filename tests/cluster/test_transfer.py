"""Code reaches a worker's mirror whole, and nothing travels twice."""

import asyncio
import random

import pytest

from tdr.cluster import transfer
from tdr.workspace.mirror import Mirror
from tests.support.repos import commit, git, make_repo, mirror_of

LARGE = {"large.bin": random.Random(0).randbytes(200_000)}


def send(checkout, folder, remote="origin"):
    """Bring the checkout's HEAD to the worker's mirror in `folder`. Gives that, and the bytes from the coordinator."""
    ours, head = mirror_of(checkout)
    ours.keep("followed", head)

    async def sending():
        theirs = await Mirror.open(folder / "worker.git")
        held = await transfer.held_commits(theirs, *await transfer.upstream(checkout, ours, remote))
        about, pack = await transfer.supply(ours, head, [], held)
        await transfer.receive(theirs, about, pack)
        return theirs, len(pack)

    theirs, size = asyncio.run(sending())
    git(theirs.path, "fsck", "--connectivity-only")
    assert git(theirs.path, "rev-parse", "refs/tdr/base") == head
    return theirs, size


def test_only_what_is_missing_is_sent_with_its_tags(repo, tmp_path):
    commit(repo, LARGE)
    git(repo, "tag", "-am", "Release", "v1.0")
    assert send(repo, tmp_path)[1] > 200_000
    assert send(repo, tmp_path)[1] == 0
    commit(repo, {"large.bin": LARGE["large.bin"] + b"more"})
    theirs, size = send(repo, tmp_path)
    assert 0 < size < 1000
    assert git(theirs.path, "describe", "refs/tdr/base").startswith("v1.0-1-")


@pytest.mark.parametrize(("remote", "through_temporal"), [("works", False), ("gone", True), ("unwanted", True)])
def test_a_new_worker_fetches_what_the_remote_has(repo, tmp_path, remote, through_temporal):
    commit(repo, LARGE)
    git(tmp_path, "clone", "--quiet", repo.as_uri(), "clone")
    commit(repo, {"ahead.txt": "only on the remote"})
    git(tmp_path / "clone", "fetch", "--quiet")
    commit(tmp_path / "clone", {"unpushed.txt": "only here"})
    if remote == "gone":
        repo.rename(tmp_path / "moved")
    _, size = send(tmp_path / "clone", tmp_path, "" if remote == "unwanted" else "origin")
    assert (size > 200_000) if through_temporal else (0 < size < 1000)


def test_a_shallow_clone_with_a_submodule_arrives_whole(repo, tmp_path):
    git(repo, "submodule", "add", "--quiet", str(make_repo(tmp_path / "inner", {"inner.txt": "inside"})), "vendor")
    commit(repo, {})
    git(tmp_path, "clone", "--quiet", "--depth=1", "--recurse-submodules", repo.as_uri(), "clone")
    theirs, _ = send(tmp_path / "clone", tmp_path, remote="")

    async def read():
        async with theirs.tree(git(repo, "rev-parse", "HEAD"), litter=()) as tree:
            return (tree.path / "vendor/inner.txt").read_text()

    assert asyncio.run(read()) == "inside"


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://name:pass@word@example.org:8443/a.git?token=secret", "https://example.org:8443/a.git"),
        ("https://token@example.org/a.git", "https://example.org/a.git"),
        ("ssh://git:secret@example.org/a.git", "ssh://git@example.org/a.git"),
        ("git@example.org:a.git", "git@example.org:a.git"),
        ("https://name:se/cret@example.org/a.git", ""),
        ("https://[broken", ""),
    ],
)
def test_a_remotes_credentials_stay_behind(url, sent):
    assert transfer.without_credentials(url) == sent
