"""These paths are text. Nothing is read or written."""

import pytest

from tdr.sandbox.scan.places import is_disk, is_system_or_home


@pytest.mark.parametrize("path", ["/", "/*", "/etc", "/etc*", "/lib64/a", "/var/log/a", "~", "~me/a", "/proc/1/mem"])
def test_the_systems_and_the_users_files(path):
    assert is_system_or_home(path)


@pytest.mark.parametrize("path", ["etc/a", "/tmp/a", "/etcetera", "/var/tmp/a", "~/.cache/pip/a", "/proc/self/fd/1"])
def test_files_that_may_change(path):
    assert not is_system_or_home(path)


def test_a_device_is_a_disk_unless_it_is_known_to_be_harmless():
    paths = ["/dev/sda", "/dev/nullx", "/dev/null", "/dev/stderr", "/dev/shm/a", "dev/sda"]
    assert list(filter(is_disk, paths)) == ["/dev/sda", "/dev/nullx"]
