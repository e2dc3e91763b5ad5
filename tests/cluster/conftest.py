import os
import shutil

import pytest

from tests.support.temporal import KEY_NAME, Temporal, Workers


@pytest.fixture(scope="session")
def temporal_installed():
    if not shutil.which("temporal"):
        pytest.skip("the cluster tests need the Temporal CLI, and there is no `temporal` on PATH")


@pytest.fixture(scope="session")
def address(temporal_installed, tmp_path_factory):
    """The server that TDR_TEST_TEMPORAL names, or else one started for these tests."""
    if named := os.environ.get("TDR_TEST_TEMPORAL"):
        yield named
    else:
        server = Temporal(tmp_path_factory.mktemp("temporal"))
        yield server.address
        server.kill()


@pytest.fixture(scope="session")
def workers(address, tmp_path_factory):
    """Shared, as each takes seconds to start."""
    workers = Workers(address, tmp_path_factory.mktemp("workers"))
    yield workers
    workers.close()


@pytest.fixture
def cluster(rig, workers):
    """The rig as a coordinator with two workers, who alone have the model's key."""
    rig.settings(cluster=workers.need(2).setting())
    rig.models(rig.server.models(price={"input": 1, "output": 1}, api_key_env=KEY_NAME))
    return rig
