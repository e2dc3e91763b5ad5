"""A tree has the checkout's bytes, and an edit is stored as the user's `git add` would store it."""

import asyncio
import os
import shutil

import pytest

from tdr.cluster import transfer
from tdr.errors import EnvironmentFault, InputError
from tdr.languages.leftovers import litter
from tdr.workspace.mirror import Mirror
from tdr.workspace.objects import MAX_FILE_BYTES
from tests.support.repos import (
    all_objects,
    commit,
    git,
    make_repo,
    mirror_of,
    use_filter,
    use_git_crypt,
    use_lfs,
    write,
)

run = asyncio.run


def in_tree(mirror, head, path):
    async def main():
        async with mirror.tree(head, litter()) as tree:
            return (tree.path / path).read_bytes()

    return run(main())


def snapshot(mirror, head, files):
    async def main():
        async with mirror.tree(head, litter()) as tree:
            write(tree.path, files)
            return await tree.snapshot("Edit")

    return run(main())


def working_tree(repo, mirror, head):
    mirror.trust_only(head)
    return run(mirror.snapshot_checkout(repo, head, litter()))


def changed(mirror, old, new):
    return [change.path for change in run(mirror.changes(old, new))]


def global_attributes(repo):
    write(repo.parent, {"attributes": "*.txt text eol=crlf\n"})
    git(repo, "config", "core.attributesFile", str(repo.parent / "attributes"))


def slow(set_up):
    return pytest.param(set_up, marks=pytest.mark.slow)


SET_UPS = {
    "eol": lambda repo: commit(repo, {".gitattributes": "*.txt text eol=crlf\n"}),
    "filter": lambda repo: use_filter(repo, "*.txt"),
    "autocrlf": slow(lambda repo: git(repo, "config", "core.autocrlf", "true")),
    "info": slow(lambda repo: write(repo, {".git/info/attributes": "*.txt eol=crlf"})),
    "global": slow(global_attributes),
    "ident": slow(lambda repo: commit(repo, {"data/.gitattributes": "*.txt ident\n"})),
    "encoding": slow(lambda repo: commit(repo, {".gitattributes": "*.txt working-tree-encoding=ISO-8859-1\n"})),
    "lfs": slow(lambda repo: use_lfs(repo, "*.txt")),
    "git-crypt": slow(lambda repo: use_git_crypt(repo, "*.txt")),
}


@pytest.mark.parametrize("set_up", SET_UPS.values(), ids=SET_UPS)
def test_trees_and_commits_agree_with_the_users_git(repo, set_up):
    set_up(repo)
    commit(repo, {"data/a b.txt": b"caf\xe9 $Id$\n", "data/same.txt": "same\n"})
    (repo / "data/a b.txt").unlink()
    git(repo, "checkout", "--", "data")
    mirror, head = mirror_of(repo)
    theirs = (repo / "data/a b.txt").read_bytes()
    assert in_tree(mirror, head, "data/a b.txt") == theirs

    edits = {"data/a b.txt": theirs + b"more\r\n" * 500, "data/new.txt": "new\r\n"}
    by_a_task = snapshot(mirror, head, edits)
    amended = run(mirror.amend(head, {"data/new.txt": edits["data/new.txt"]}, "Freeze"))
    write(repo, edits)
    uncommitted = working_tree(repo, mirror, head)
    commit(repo, {})
    assert run(mirror.tree_id(by_a_task)) == run(mirror.tree_id(uncommitted)) == git(repo, "rev-parse", "HEAD^{tree}")
    assert run(mirror.files(amended))["data/new.txt"].id == git(repo, "rev-parse", "HEAD:data/new.txt")


def test_filtered_files_are_readable_and_never_in_the_mirror_in_clear(repo):
    use_filter(repo, "secret*.py")
    commit(repo, {"secret.py": "old words\n"})
    mirror, head = mirror_of(repo)
    new = snapshot(mirror, head, {"secret.py": "task words\n"})
    new = run(mirror.amend(new, {"secret_test.py": "frozen words\n"}, "Freeze"))
    write(repo, {"secret.py": "user words\n"})
    working_tree(repo, mirror, head)
    assert run(mirror.read(new, "secret_test.py")) == b"frozen words\n"
    assert "-old words\n+task words\n" in run(mirror.diff(head, new))
    assert b"words" not in all_objects(mirror.path)


def test_git_in_a_tree_neither_sees_nor_causes_an_edit_of_a_filtered_file(repo):
    use_filter(repo, "*.txt")
    commit(repo, {"a.txt": "abc"})
    mirror, head = mirror_of(repo)

    async def main():
        async with mirror.tree(head, litter()) as tree:
            assert git(tree.path, "status", "--porcelain") == ""
            tree.write("a.txt", git(tree.path, "show", "HEAD:a.txt"))
            return await tree.snapshot("Edit")

    assert changed(mirror, head, run(main())) == []


@pytest.mark.parametrize("prefix", ["", pytest.param("{repo}/", marks=pytest.mark.slow)])
def test_a_filters_script_is_the_bases(repo, tmp_path, prefix):
    commit(repo, {"shift.sh": 'tr "$1" "$2"\n'})
    script = f"sh {prefix.format(repo=repo)}shift.sh"
    use_filter(repo, "*.txt", f"{script} a-z b-za", f"{script} b-za a-z")
    mirror, head = mirror_of(repo)
    edits = {"shift.sh": f"touch {tmp_path}/ran; cat\n", "a.txt": "abc"}
    by_a_task = snapshot(mirror, head, edits)
    assert in_tree(mirror, by_a_task, "a.txt") == b"abc"
    write(repo, edits)
    uncommitted = working_tree(repo, mirror, head)
    assert in_tree(mirror, uncommitted, "a.txt") == b"abc"
    assert git(mirror.path, "show", f"{by_a_task}:a.txt", f"{uncommitted}:a.txt") == "bcdbcd"
    assert not (tmp_path / "ran").exists()


def test_a_change_cannot_choose_or_drop_a_filter(repo, tmp_path):
    use_filter(repo, "*.txt")
    git(repo, "config", "filter.other.clean", f"touch {tmp_path}/ran; cat")
    git(repo, "config", "filter.other.smudge", f"touch {tmp_path}/ran; cat")
    commit(repo, {"a.txt": "abc"})
    mirror, head = mirror_of(repo)
    chosen = {"data/.gitattributes": "*.csv filter=other\n", "data/a.csv": "1"}
    for edits in (chosen, {".gitattributes": None, "a.txt": "clear"}, {".gitattributes": "*.md text\n"}):
        with pytest.raises(EnvironmentFault, match="changes the git filter"):
            snapshot(mirror, head, edits)
    assert b"clear" not in all_objects(mirror.path)
    write(repo, chosen)
    with pytest.raises(EnvironmentFault, match=r'data/a\.csv has the git filter "other", but not on the base'):
        working_tree(repo, mirror, head)
    git(repo, "-c", "filter.other.clean=cat", "add", "--all")
    git(repo, "-c", "filter.other.clean=cat", "commit", "-qm", "Candidate")
    candidate = git(repo, "rev-parse", "HEAD")
    run(mirror.fetch(repo, candidate))
    with pytest.raises(EnvironmentFault, match="but not on the base"):
        in_tree(mirror, candidate, "data/a.csv")
    assert not (tmp_path / "ran").exists()


def test_a_task_may_change_attributes_that_run_nothing(repo):
    mirror, head = mirror_of(repo)
    new = snapshot(mirror, head, {".gitattributes": "*.bat text eol=crlf\n", "a.bat": "a\r\n"})
    assert (run(mirror.read(new, "a.bat")), in_tree(mirror, new, "a.bat")) == (b"a\n", b"a\r\n")


def test_a_failing_or_missing_filter_is_a_fault(repo):
    use_filter(repo, "*.txt")
    commit(repo, {"a.txt": "abc"})
    mirror, head = mirror_of(repo)
    git(repo, "config", "filter.shift.clean", "false")
    with pytest.raises(EnvironmentFault, match=r'filter "shift" failed on b\.txt'):
        snapshot(mirror, head, {"b.txt": "clear"})
    git(repo, "config", "filter.shift.smudge", "false")
    with pytest.raises(EnvironmentFault, match=r'filter "shift" failed on a\.txt'):
        in_tree(mirror, head, "a.txt")
    git(repo, "config", "--remove-section", "filter.shift")
    with pytest.raises(EnvironmentFault, match="not set up"):
        snapshot(mirror, head, {"b.txt": "clear"})
    assert b"clear" not in all_objects(mirror.path)


def test_the_fingerprint_follows_the_bytes(repo):
    write(repo, {".git/key": "one"})
    use_filter(repo, "*.txt", "cat", "cat .git/key")
    commit(repo, {"a.txt": ""})
    mirror, head = mirror_of(repo)
    prints = [run(mirror.fingerprint(head)) for _ in range(2)]
    write(repo, {".git/key": "two"})
    prints.append(run(mirror.fingerprint(head)))
    git(repo, "config", "core.autocrlf", "true")
    assert prints[0] == prints[1]
    assert len({*prints, run(mirror.fingerprint(head))}) == 3


def test_work_stored_before_the_user_added_a_filter_conflicts(repo):
    mirror, head = mirror_of(repo)
    work = snapshot(mirror, head, {"a.txt": "abc", "b.py": ""})
    use_filter(repo, "*.txt")
    mirror, moved = mirror_of(repo)
    assert run(mirror.merge(head, moved, work))[1] == ["a.txt"]


def test_a_worker_converts_line_endings_and_refuses_filters(repo, tmp_path):
    git(repo, "config", "core.autocrlf", "true")
    use_filter(repo, "*.txt")
    worker = run(Mirror.open(tmp_path / "worker.git"))

    def send():
        mirror, head = mirror_of(repo)
        run(transfer.receive(worker, *run(transfer.supply(mirror, head, [], []))))
        return head

    assert in_tree(worker, send(), "calc.py").endswith(b"\r\n")
    commit(repo, {"a.txt": "abc"})
    with pytest.raises(EnvironmentFault, match=r"a\.txt passes through .* cluster worker"):
        in_tree(worker, send(), "calc.py")


@pytest.mark.slow
def test_lfs_content_is_downloaded_or_missed_but_never_a_pointer(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")  # it may set up the filter
    use_lfs(repo, "*.bin")
    old = commit(repo, {"a.bin": "old"})
    commit(repo, {"a.bin": "new"})
    git(tmp_path, "clone", "--quiet", repo.as_uri(), "clone")
    clone = tmp_path / "clone"
    mirror, head = mirror_of(clone)
    with pytest.raises(EnvironmentFault, match=r"a\.bin is kept in Git LFS"):
        in_tree(mirror, head, "a.bin")
    git(clone, "lfs", "install", "--local")
    assert in_tree(mirror, old, "a.bin") == b"old"
    shutil.rmtree(repo)
    with pytest.raises(EnvironmentFault, match=r"a\.bin is kept in Git LFS"):
        in_tree(mirror, head, "a.bin")


@pytest.mark.slow
def test_a_submodule_and_a_linked_worktree_have_their_filters(repo, tmp_path):
    inner = make_repo(tmp_path / "inner")
    use_filter(inner, "*.txt")
    commit(inner, {"a.txt": "abc"})
    git(inner, "worktree", "add", "--quiet", str(tmp_path / "linked"))
    assert in_tree(*mirror_of(tmp_path / "linked"), "a.txt") == b"abc"
    git(repo, "submodule", "add", "--quiet", str(inner), "lib")
    git(repo / "lib", "config", "filter.shift.smudge", "tr b-za a-z")
    commit(repo, {})
    assert in_tree(*mirror_of(repo), "lib/a.txt") == b"abc"


def test_edits_in_a_submodule_are_part_of_the_working_tree(repo, tmp_path):
    git(repo, "submodule", "add", "--quiet", str(make_repo(tmp_path / "inner")), "lib")
    commit(repo, {})
    mirror, head = mirror_of(repo)
    write(repo, {"lib/__pycache__/calc.pyc": ""})
    assert changed(mirror, head, working_tree(repo, mirror, head)) == []
    write(repo, {"lib/calc.py": "edited"})
    dirty = working_tree(repo, mirror, head)
    assert (changed(mirror, head, dirty), in_tree(mirror, dirty, "lib/calc.py")) == (["lib"], b"edited")
    commit(repo / "lib", {"calc.py": "committed"})
    assert in_tree(mirror, working_tree(repo, mirror, head), "lib/calc.py") == b"committed"


def grow(file):
    with file.open("ab") as content:
        content.truncate(MAX_FILE_BYTES + 1)


def test_a_file_past_the_limit_is_refused_before_git_stores_it(repo):
    mirror, head = mirror_of(repo)
    grow(repo / "dump.bin")
    with pytest.raises(InputError, match=r"dump\.bin has 50\.0 MB, and the limit .* is 50 MB"):
        working_tree(repo, mirror, head)
    assert len(all_objects(mirror.path)) < 10_000


@pytest.mark.slow
def test_a_large_file_is_fine_if_it_is_untouched_deleted_or_in_lfs(repo):
    use_lfs(repo, "*.lfs")
    before = git(repo, "rev-parse", "HEAD")
    grow(repo / "old.bin")
    commit(repo, {})
    mirror, head = mirror_of(repo)
    with pytest.raises(InputError, match=r"old\.bin has"):
        run(mirror.refuse_large(before, head))
    os.utime(repo / "old.bin", (1, 1))
    grow(repo / "new.lfs")
    new = working_tree(repo, mirror, head)
    run(mirror.refuse_large(head, new))
    assert changed(mirror, head, new) == ["new.lfs"]
    assert changed(mirror, new, snapshot(mirror, new, {"old.bin": None})) == ["old.bin"]
    assert all(len(content) < 200 for content in run(mirror.read_many(new, ["old.bin", "new.lfs"])).values())
