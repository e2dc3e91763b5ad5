"""What a file is, by its path."""

import pytest

from tdr.languages import paths
from tdr.languages.identify import language_name
from tdr.languages.paths import is_test_module, is_test_path, may_hold_tests, role_of, sample_folder


def test_paths_have_roles():
    tests = ["tests/data/a.json", "pkg/test_a.py", "src/a.test.ts", "a_test.go", "conftest.py", "app/tests.py"]
    assert all(map(is_test_path, [*tests, "types/index.test-d.ts", "types/index.tst.ts"]))
    assert not any(map(is_test_path, ["latest.py", "pkg/testing.py", "contest/a.py", "docs/tests.md"]))
    roles = [role_of(path) for path in ("requirements-dev.txt", "a/tox.ini", ".github/workflows/a.yml", "a.md")]
    assert roles == ["manifest", "config", "ci", "docs"]


@pytest.mark.parametrize(
    ("path", "content", "language"),
    [
        ("bin/tool", b"#!/usr/bin/env -S python3 -u\n", "python"),
        ("bin/tool", b"#!/bin/bash\n", "shell"),
        ("bin/tool", b"#!/usr/bin/perl -w\n", "perl"),
        ("main.zig", b"", "zig"),
        ("data/rates.xyz", b"", ""),
        ("model.onnx", b"\0", ""),
        ("Procfile", b"web: a", ""),
        ("docker/Dockerfile.slim", b"FROM a", ""),
        (".env.example", b"", ""),
        ("page.HTML", b"", ""),
    ],
)
def test_a_file_has_a_language_unless_it_is_data(path, content, language):
    assert language_name(path, content) == language


def test_a_runner_collects_test_modules_and_not_their_helpers():
    modules = ["tests/test_a.py", "a_test.go", "src/a.spec.ts", "tests/a.rs", "src/test/ATest.java", "a_spec.rb"]
    assert all(map(is_test_module, modules))
    assert not any(map(is_test_module, ["tests/util.py", "conftest.py", "tests/test_a.json", "latest.py"]))
    assert may_hold_tests("tests/util.py")
    assert not any(map(may_hold_tests, ["tests/conftest.py", "tests/__init__.py", "tests/a.json"]))


def test_the_outermost_folder_of_samples():
    assert sample_folder("tests/__fixtures__/app/data/a.py") == "tests/__fixtures__/"
    assert sample_folder("tests/data") == ""


@pytest.mark.parametrize("folder", ["fixture", "__fixtures__", "test-fixtures", "Fixtures", "testdata", "test_data"])
def test_every_question_knows_a_folder_of_fixtures(folder):
    for asks in (paths.is_fixture, paths.is_among_tests, paths.is_in_data_folder, sample_folder):
        assert asks(f"pkg/{folder}/run.log")
        assert not asks("pkg/latest_data/run.log")
