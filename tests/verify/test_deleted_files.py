"""Deleted files that something still names."""

from tdr.verify.deleted_files import mentions_of


def test_a_list_of_files_does_not_need_them():
    readers = ["clock.py", "Makefile", "uv.lock", "package-lock.json", ".dockerignore", "tests/test_a.py"]
    readers += ["conda-lock.yml", "requirements-lock.txt", ".terraform.lock.hcl"]
    found = mentions_of({"zones.txt"}, dict.fromkeys(readers, b'"zones.txt"\n'))
    assert [finding.path for finding in found] == ["clock.py", "Makefile"]
