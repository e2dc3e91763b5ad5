"""What of a model's turn becomes part of the change."""

import asyncio

import pytest

from tdr.errors import InputError
from tdr.languages.leftovers import file_rules, litter
from tdr.workspace import committing
from tdr.workspace.committing import RemarkKind
from tdr.workspace.file_format import keep_format, may_lose_executable_bit
from tdr.workspace.objects import MAX_FILE_BYTES
from tdr.workspace.stray_files import StrayFileFinder
from tests.support.repos import commit, git, make_repo, mirror_of, write

BOM = b"\xef\xbb\xbf"
LATIN = b"# caf\xe9\nx = 1\n"


def taken(repo, edit, request=""):
    """The mode and content of each changed path, and the remarks."""
    mirror, head = mirror_of(repo)

    async def main():
        async with mirror.tree(head, litter()) as tree:
            edit(tree.path)
            remarks = await committing.commit_turn(tree, "Edit", request, file_rules())
        changes = await mirror.changes(head, tree.commit)
        return {c.path: c.new and (c.new.mode, await mirror.read(tree.commit, c.path)) for c in changes}, remarks

    return asyncio.run(main())


def paths_of(remarks, kind):
    return sorted(path for remark in remarks if remark.kind is kind for path in remark.paths)


def test_leftovers_and_ignored_files_stay_out_and_are_named(repo):
    commit(repo, {".gitignore": "# Built\nlib/\n*.csv\n"})

    def edit(root):
        git(root, "worktree", "add", "--quiet", "--detach", "copy")
        make_repo(root / "vendor/clone")
        write(root, {"env/pyvenv.cfg": "", ".tdr/a": "", "node_modules/a.js": ""})
        write(root, dict.fromkeys(["calc.py.orig", ".claude/notes.md", "new.py", "lib/a.py", "rates.csv"], "x"))

    changes, remarks = taken(repo, edit, "Read rates.csv.")
    assert list(changes) == ["new.py"]
    assert paths_of(remarks, RemarkKind.LEFTOVER) == [".claude/", "calc.py.orig", "copy/", "env/", "vendor/clone/"]
    assert (paths_of(remarks, RemarkKind.IGNORED), paths_of(remarks, RemarkKind.NEEDED)) == (
        ["lib/a.py"],
        ["rates.csv"],
    )
    assert any('"lib/" in .gitignore, line 2: lib/a.py' in remark.text for remark in remarks)


@pytest.mark.parametrize(
    ("path", "request_", "stays_out"),
    [
        ("a.py.rej", "", True),
        ("a.py~", "", True),
        ("src/.a.py.swp", "", True),
        ("debug.log", "Leave no *.log behind", True),
        ("tests/run.log", "", True),
        ("fix.patch", "", True),
        (".aider.chat.history.md", "Set up aider", True),
        (".aider.tags.cache.v4/cache.db", "", True),
        (".aider.conf.yml", "", True),
        (".aider.conf.yml", "Set up aider", False),
        (".claude/commands/ship.md", "Add a command for Claude Code", False),
        (".claude/worktrees/a/b.py", "Add a command for Claude Code", True),
        (".claude/settings.local.json", "Add a command for Claude Code", True),
        ("docs/sample.log", "Add docs/sample.log.", False),
        ("tests/fixtures/any.log", "", False),
        ("tests/used.orig", "", False),
        ("e2e/used.orig", "", False),
        ("patches/left-pad.patch", "", False),
        ("changelog.py", "", False),
        (".github/workflows/ci.yml", "", False),
    ],
)
def test_what_counts_as_a_leftover(tmp_path, path, request_, stays_out):
    write(tmp_path, {path: "", "tests/test_a.py": 'open("tests/used.orig")'})
    assert (
        bool(StrayFileFinder(tmp_path, ["tests/test_a.py"], request_, file_rules()).among([path], ["tests/test_a.py"]))
        == stays_out
    )


def test_modes_endings_and_encodings_are_put_back_and_the_rest_is_refused(repo):
    write(repo, {"run.sh": "a\n", "bin/moved.sh": "a\n"})
    for script in ("run.sh", "bin/moved.sh"):
        (repo / script).chmod(0o755)
    commit(repo, {"dos.txt": "a\r\nb\r\n", "only.txt": "a\n", "latin.py": LATIN, "spoilt.py": LATIN})

    def edit(root):
        write(root, {"run.sh": None, "bin/moved.sh": None, "dos.txt": "a\nc\n", "only.txt": "a\r\n"})
        write(
            root, {"run.sh": "b\n", "moved.sh": "a\n", "latin.py": "# caf\ufffd\nx = 2\n", "spoilt.py": "# \ufffd!\n"}
        )
        with (root / "dump.bin").open("wb") as dump:
            dump.truncate(MAX_FILE_BYTES + 1)

    changes, remarks = taken(repo, edit)
    assert changes == {
        "run.sh": ("100755", b"b\n"),
        "bin/moved.sh": None,
        "moved.sh": ("100755", b"a\n"),
        "dos.txt": ("100644", b"a\r\nc\r\n"),
        "latin.py": ("100644", b"# caf\xe9\nx = 2\n"),
    }
    assert paths_of(remarks, RemarkKind.REPAIRED) == ["dos.txt", "latin.py", "moved.sh", "only.txt", "run.sh"]
    assert paths_of(remarks, RemarkKind.REFUSED) == ["dump.bin", "spoilt.py"]


@pytest.mark.parametrize(
    ("old", "new", "request_", "result"),
    [
        (LATIN, "# café\nx = 2\n".encode(), "", b"# caf\xe9\nx = 2\n"),
        (LATIN, b"# caf\nx = 2\n", "", b"# caf\xe9\nx = 2\n"),
        (LATIN, b"x = 2\n", "", b"x = 2\n"),
        (LATIN, b"# caf\xe9\ny = '\xe8'\n", "", b"# caf\xe9\ny = '\xe8'\n"),
        (LATIN, "# café\nx = 1\n".encode(), "Convert the sources to UTF-8", "# café\nx = 1\n".encode()),
        (LATIN, "# caf\ufffd\nx = 2\n".encode(), "Use UTF-8 for the output of a.py", b"# caf\xe9\nx = 2\n"),
        (LATIN, "# café\ny = 'è'\n".encode(), "", None),
        (b"# \xe4\xe0\n# \xed\xe5\n", "# \ufffd\ufffd\n".encode(), "", None),
        ("a\n".encode("utf-16"), b"b\n", "", None),
        (BOM + b"a\r\n", b"b\n", "", BOM + b"b\r\n"),
        (BOM + b"a\n", b"a\n", "Remove the BOM", b"a\n"),
        (b"a\r\nb\nc\r\n", b"a\nb\nc\nd\n", "", b"a\r\nb\nc\r\nd\r\n"),
        (b"a\n", b"a\nb\r\n", "", b"a\nb\r\n"),
        (b"a\r\n", b"a\n", "Normalise line endings", b"a\n"),
        (b"a\r\n", b"b\n", "Convert a.py to LF, and rename a", b"b\n"),
        (b"a\r\n", b"b\n", "The parser in a.py fails on CRLF input", b"b\r\n"),
        (b"\0\r\n", b"\0\n", "", b"\0\n"),
    ],
)
def test_a_files_form_is_kept_unless_the_task_asks(old, new, request_, result):
    if result is None:
        with pytest.raises(InputError, match=r"src/a\.py is not UTF-8"):
            keep_format("src/a.py", old, new, request_)
    else:
        assert keep_format("src/a.py", old, new, request_).content == result


def test_only_a_request_to_drop_the_executable_bit_is_one():
    asks = ["chmod -x run.sh", "Remove the executable bit of run.sh", "run.sh should not be executable"]
    others = ["Keep run.sh executable", "chmod +x run.sh", "Remove the echo from run.sh"]
    assert list(filter(may_lose_executable_bit, asks + others)) == asks


def test_edits_in_submodules_are_named_and_litter_there_is_not(repo, tmp_path):
    for name in ("lib", "clean", "absent"):
        git(repo, "submodule", "add", "--quiet", str(make_repo(tmp_path / name, {"a.py": name})), name)
    commit(repo, {})
    git(repo, "submodule", "deinit", "--quiet", "absent")
    edits = dict.fromkeys(["lib/a.py", "lib/new.py", "absent/a.py", "clean/__pycache__/a.pyc", "clean/run.log"], "x")
    changes, remarks = taken(repo, lambda root: write(root, edits))
    assert (changes, paths_of(remarks, RemarkKind.SUBMODULE)) == ({}, ["absent/a.py", "lib/a.py", "lib/new.py"])
