import asyncio
import os
import shutil

import pytest

from tdr.errors import InputError
from tdr.languages.leftovers import litter
from tdr.sandbox import scratch
from tdr.workspace.git import GitError
from tdr.workspace.mirror import Mirror
from tests.support.repos import commit, git, make_repo, mirror_of, write


def edited(repo, edit):
    """The paths that differ after `edit` has worked on a tree of the repository."""
    mirror, head = mirror_of(repo)

    async def main():
        async with mirror.tree(head, litter()) as tree:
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
    changes = asyncio.run(mirror.changes(head, asyncio.run(mirror.snapshot_checkout(repo, head, litter()))))
    assert [change.path for change in changes] == [".gitignore", "calc.py", "new.py"]
    assert {path: path.stat().st_mtime_ns for path in repo.rglob("*") if path.is_file()} == before


def test_sweep_removes_only_what_killed_runs_left(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch.tempfile, "tempdir", str(tmp_path))
    write(tmp_path, {"tdr-scratch-dead/a": ""})
    (tmp_path / "tdr-scratch-dead").chmod(0o700)
    with scratch.scratch_folder() as live:
        for folder in tmp_path.iterdir():
            os.utime(folder, (1, 1))
        scratch.sweep_scratch_folders()
        assert list(tmp_path.iterdir()) == [live]


def test_a_submodule_that_no_file_names_is_not_taken_as_deleted(repo):
    make_repo(repo / "added by mistake")
    commit(repo, {})
    assert edited(repo, lambda tree: None) == {}


def test_the_users_ignore_file_and_git_variables_do_not_reach_the_mirror(repo, tmp_path, monkeypatch):
    write(tmp_path, {"config/git/ignore": "*.md\n"})
    for name, value in {"XDG_CONFIG_HOME": tmp_path / "config", "GIT_DEFAULT_HASH": "sha256"}.items():
        monkeypatch.setenv(name, str(value))
    assert edited(repo, lambda tree: tree.write("NOTES.md", "")) == {"NOTES.md": "100644"}


def test_a_rewritten_script_stays_executable_and_any_message_is_stored(repo):
    (repo / "calc.py").chmod(0o755)
    commit(repo, {})
    mirror, head = mirror_of(repo)

    async def main():
        async with mirror.tree(await mirror.amend(head, {"calc.py": "new"}, "a\0"), litter()) as tree:
            return await mirror.files(await tree.snapshot("b\0\udc80"))

    assert asyncio.run(main())["calc.py"].mode == "100755"


def test_the_empty_start_never_changes(tmp_path):
    mirror = asyncio.run(Mirror.open(tmp_path / "mirror.git"))
    assert asyncio.run(mirror.empty_commit()) == "b2a1f471ece6a4ef737de9b17ab153ce185ae93e"


def test_a_sha256_repository_is_refused_by_name(tmp_path):
    git(tmp_path, "init", "--quiet", "--object-format=sha256", "new")
    commit(tmp_path / "new", {})
    with pytest.raises(GitError, match="SHA-256"):
        mirror_of(tmp_path / "new")


def clone_of(repo, *options):
    """A clone in which calc.py has had three contents, and the first commit, which has a tag."""
    first = git(repo, "rev-parse", "HEAD")
    git(repo, "tag", "-am", "One", "v1")
    for text in ("second", "third"):
        commit(repo, {"calc.py": text})
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(repo.parent, "clone", "--quiet", *options, repo.as_uri(), "a: clone")
    return repo.parent / "a: clone", first


@pytest.fixture
def downloads(monkeypatch):
    """Some machines turn off git's downloads on demand."""
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)


@pytest.mark.parametrize("options", ["--filter=blob:none", "--filter=tree:0", "--filter=blob:none --sparse"])
def test_a_partial_clone_gives_old_and_new_files_and_is_not_written_to(repo, options, downloads):
    clone, first = clone_of(repo, *options.split())
    write(clone, {"new.py": ""})
    before = {path: path.stat().st_mtime_ns for path in clone.rglob("*") if path.is_file()}
    mirror, head = mirror_of(clone)

    async def main():
        async with mirror.tree(await mirror.snapshot_checkout(clone, head, litter()), litter()) as tree:
            assert await tree.paths() == ["calc.py", "new.py", "tests/test_calc.py"]
            assert git(tree.path, "describe").startswith("v1-3-")
        assert "-def add" in await mirror.diff(first, head)
        repo.rename(repo.with_name("moved"))
        with pytest.raises(GitError, match="could not be downloaded"):
            await mirror.files(git(clone, "rev-parse", "HEAD^"))

    asyncio.run(main())
    assert {path: path.stat().st_mtime_ns for path in clone.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("options", [[], ["--filter=blob:none"]])
def test_the_mirror_follows_when_a_shallow_clone_is_deepened(repo, options, downloads):
    clone, first = clone_of(repo, "--depth=1", *options)
    mirror, head = mirror_of(clone)
    assert git(mirror.path, "rev-list", head) == head
    git(clone, "fetch", "--quiet", "--unshallow")
    asyncio.run(mirror.fetch(clone, head))
    assert asyncio.run(mirror.git.is_ancestor(first, head))


def test_a_later_fetch_copies_only_what_is_new(repo):
    commit(repo, {f"{number}.txt": str(number) for number in range(120)})
    mirror, _ = mirror_of(repo)
    asyncio.run(mirror.fetch(repo, commit(repo, {"calc.py": "new"})))
    assert len(list(mirror.path.glob("objects/pack/*.pack"))) == 1
