import os

import pytest
from hypothesis import settings

from tdr.redaction.table import TABLE
from tests.support.repos import make_repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The run with kills takes as long as hundreds of other tests. Started last, it would leave a core idle."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/queue/test_faults.py"))


@pytest.fixture(autouse=True)
def _apart_from_the_user(monkeypatch, tmp_path_factory):
    """No test sees the user's keys, home, trust or git configuration. The cache is shared."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL", "_AUTH_TOKEN")) or name == "TDR_HOME":
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
    TABLE.clear()


@pytest.fixture
def repo(tmp_path):
    """A small Python project with one passing test."""
    return make_repo(tmp_path / "repo")


@pytest.fixture
def rig(repo):
    """That project with a home and a scripted model server."""
    from tests.support.model_server import ModelServer
    from tests.support.rig import Rig

    with ModelServer() as server:
        rig = Rig(repo, server)
        yield rig
        rig.close()
