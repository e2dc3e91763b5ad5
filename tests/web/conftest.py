import pytest

from tests.support.web import serving


@pytest.fixture
def web(rig):
    with serving(rig.project()) as client:
        yield client
