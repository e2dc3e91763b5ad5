"""A refusal reaches the user and the model, with the setting that allows it."""

import asyncio
import contextlib
from unittest.mock import AsyncMock

import pytest

from tdr.flow.job import Failed, NeedsPerson
from tdr.flow.network import reporting_refusals
from tdr.hosts import Endpoint
from tdr.sandbox import RefusedConnection, Sandbox
from tdr.sandbox.network import refusals
from tests.support.listeners import listening
from tests.support.model_server import tool
from tests.support.repos import commit, write
from tests.support.rig import DOUBLE, feature, files

TEST = """import socket
from double import double


def test_doubles():
    socket.create_connection(("127.0.0.1", {})).close()
    assert double(4) == 8
"""


@pytest.fixture
def page():
    if not asyncio.run(Sandbox.open()).confines_network:
        pytest.skip("No namespaces")
    with listening() as server:
        yield server


@pytest.fixture
def port(page):
    return page.port


def test_a_network_task_reaches_the_machine_only_where_its_hosts_say(rig, port):
    advice = f'add "127.0.0.1:{port}" to "hosts" in config/tdr.json'
    connect = f"""python -c 'import socket; socket.create_connection(("127.0.0.1", {port}))'"""
    rig.models(rig.server.models(style="tools"))
    rig.server.script("code", tool("run", command=connect), tool("run", command=connect), "BLOCKED: no way out")
    rig.task(network=True)
    ran = rig.cli("run", "1")
    assert advice in rig.server.asked("code")[1].last
    assert advice in ran.out
    assert advice in rig.read()["blocked_reason"]
    assert advice in rig.cli("log").out
    [event] = rig.events("network_refused")
    assert (event["task_id"], event["host"], event["port"]) == ("task-001", "127.0.0.1", port)


@pytest.mark.slow
def test_a_tasks_own_hosts_serve_its_tests_and_the_merge(rig, port):
    rig.server.script("code", files({"double.py": DOUBLE, "tests/test_double.py": TEST.format(port)}))
    rig.task(network=True, hosts=[f"localhost:{port}"])
    assert rig.cli("run", "1").status == 0
    commit(rig.repo, {"other.py": "OTHER = 1\n"})
    assert rig.cli("merge").status == 0
    assert not rig.events("network_refused")


@pytest.mark.slow
def test_a_refusal_outside_a_task_is_an_event(rig, port):
    rig.server.script("code", files(feature("double")))
    rig.task()
    assert rig.cli("run", "1").status == 0
    commit(rig.repo, {"other.py": "OTHER = 1\n"})
    rig.settings(setup=f"""python -c 'import socket; socket.socket().connect_ex(("127.0.0.1", {port}))'""")
    assert rig.cli("merge").status == 0
    [event] = rig.events("network_refused")
    assert (event["host"], event["port"], event.get("task_id")) == ("127.0.0.1", port, None)
    assert f'add "127.0.0.1:{port}" to "hosts"' in rig.cli("log").out


@pytest.mark.slow
@pytest.mark.parametrize("unprotect", [[], ["--unprotect", "requirements-dev.txt"]])
def test_a_change_opens_a_host_for_its_install_only_with_permission(rig, page, unprotect):
    commit(rig.repo, {"prepare": "true\n", "requirements-dev.txt": "pytest\n"})
    rig.settings(setup="sh prepare")
    fetch = f"UV_HTTP_RETRIES=0 uv pip install --no-config -i http://127.0.0.1:{page.port}/simple acme; true\n"
    write(rig.repo, {"prepare": fetch, "requirements-dev.txt": "pytest\ncoverage\n"})
    with contextlib.chdir(rig.repo):
        rig.cli("verify", "--tier", "1", *unprotect)
    assert bool(page.seen) == bool(unprotect)


@pytest.mark.parametrize(("stop", "named"), [(NeedsPerson("No."), [2]), (Failed("No.", "attempts"), [1, 2])])
def test_a_reason_gains_the_refusals_that_its_error_did_not_give(stop, named):
    refused = {port: RefusedConnection(Endpoint("example.test", port), '"hosts"') for port in (1, 2)}

    async def work():
        for refusal in refused.values():
            await refusals.current_log(refusals.ON_STANDARD_ERROR).add(refusal)
        refusals.note_blamed([refused[1]])
        return stop

    outcome = asyncio.run(reporting_refusals(work(), AsyncMock()))
    assert outcome.reason.splitlines() == ["No.", refusals.describe_refusals(refused[port] for port in named)]
