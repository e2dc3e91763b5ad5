import asyncio
import os
import shutil

import pytest

from tdr.errors import InputError
from tdr.workspace import tree as trees
from tests.support.repos import commit, git, make_repo, mirror_of, write


def edited(repo, edit):
    """The paths that differ after `edit` has worked on a tree of the repository."""
    mirror, head = mirror_of(repo)

    async def main():
        async with mirror.tree(head) as tree:
            edit(tree)
            return {c.path: c.new and c.new.mode for c in await mirror.changes(head, await tree.snapshot("Edit"))}

    return asyncio.run(main())


def test_a_snapshot_has_every_edit_even_if_the_agent_committed_and_wrecked_git(repo):
    def edit(tree):
        commit(tree.path, {"新 file.py": "x", "calc.py": None})
        write(tree.path, {"untracked.py": "y", "__pycache__/a.pyc": "z"})
        shutil.rmtree(tree.path / ".git")

    assert edited(repo, edit) == {"新 file.py": "100644", "calc.py": None, "untracked.py": "100644"}


def test_git_settings_written_in_a_tree_are_never_obeyed(repo, tmp_path):
    def edit(tree):
        make_repo(tree.path / "nested", {"a.txt": "a"})
        for folder in (tree.path, tree.path / "nested"):
            git(folder, "config", "filter.x.clean", f"touch {tmp_path}/ran")
            write(folder, {".gitattributes": "* filter=x\n"})

    assert edited(repo, edit)["nested/a.txt"] == "100644"
    assert not (tmp_path / "ran").exists()


def test_a_folder_swapped_for_a_link_is_stored_as_the_link(repo, tmp_path):
    write(tmp_path, {"outside/test_calc.py": "private"})

    def edit(tree):
        shutil.rmtree(tree.path / "tests")
        (tree.path / "tests").symlink_to(tmp_path / "outside")
        os.mkfifo(tree.path / "pipe")
        for path in ("tests/x.py", "../x", "/etc/x", ".git/config", "a/../../x", "a\0b"):
            with pytest.raises(InputError):
                tree.locate(path)

    assert edited(repo, edit) == {"tests": "120000", "tests/test_calc.py": None}


def test_line_endings_and_submodules_come_through_unchanged(repo, tmp_path):
    git(repo, "submodule", "add", "--quiet", str(make_repo(tmp_path / "lib", {"lib.py": "1"})), "lib")
    commit(repo, {"dos.txt": "a\r\n"})
    write(repo, {".gitattributes": "* text eol=lf\n"})
    git(repo, "add", ".gitattributes")
    git(repo, "commit", "-qm", "Attributes")

    def edit(tree):
        assert (tree.path / "lib/lib.py").read_text() == "1"
        os.utime(tree.path / "dos.txt", (1, 1))

    assert edited(repo, edit) == {}


def test_the_working_tree_is_taken_without_writing_into_the_repository(repo):
    mirror, head = mirror_of(repo)
    write(repo, {"new.py": "1", ".gitignore": "*.log\n", "a.log": "", "calc.py": None})
    git(repo, "add", "new.py")
    before = {path: path.stat().st_mtime_ns for path in repo.rglob("*") if path.is_file()}
    changes = asyncio.run(mirror.changes(head, asyncio.run(mirror.snapshot_checkout(repo, head))))
    assert [change.path for change in changes] == [".gitignore", "calc.py", "new.py"]
    assert {path: path.stat().st_mtime_ns for path in repo.rglob("*") if path.is_file()} == before


def test_sweep_removes_only_what_killed_runs_left(tmp_path, monkeypatch):
    monkeypatch.setattr(trees.tempfile, "tempdir", str(tmp_path))
    write(tmp_path, {"tdr-scratch-dead/a": ""})
    with trees.scratch_folder() as live:
        for folder in tmp_path.iterdir():
            os.utime(folder, (1, 1))
        trees.sweep()
        assert list(tmp_path.iterdir()) == [live]
