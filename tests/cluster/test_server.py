"""Settings, and what a person is told when the cluster is not all there."""

import asyncio
import shutil
import socket
import ssl
import subprocess
import sys
import time

import pytest

from tdr.cluster.server import TemporalServer, Unreachable
from tdr.queue.pause import Pause
from tests.support.rig import until
from tests.support.temporal import Workers


@pytest.fixture
def closed():
    """An address of ours at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_without_the_setting_nothing_of_temporal_is_imported(rig):
    rig.models({"roles": {"executor": {"command": ["sh", "-c", "echo words > NOTES.md; echo Done."]}}})
    rig.task(kind="docs")
    argv = [sys.executable, "-X", "importtime", "-m", "tdr", "--home", rig.home.root, "tick"]
    imports = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    assert rig.landed() == ["task-001"]
    assert "tdr.flow.loop" in imports and "temporalio" not in imports and "tdr.cluster" not in imports


def test_an_unreachable_server_pauses_the_queue_and_fails_no_task(rig, closed):
    rig.settings(cluster={"address": closed})
    rig.task()
    ran = rig.cli("tick")
    assert (ran.status, rig.status()) == (0, "pending")
    assert "paused" in ran.out and f"server at {closed} cannot be used (connection refused)" in ran.out
    assert 0 < Pause.load(rig.home).until < time.time() + 5  # a daemon tries again by itself


def test_with_no_worker_it_says_so_and_stopping_leaves_no_job(rig, address, tmp_path):
    nobody = Workers(address, tmp_path)
    rig.settings(cluster=nobody.setting())
    rig.task()
    run = rig.spawn("run", "task-001")
    until(lambda: rig.events("cluster_waiting"))
    run.terminate()
    said = run.communicate(timeout=60)[0]
    assert f"No worker is polling {address}. Start one: tdr worker --address {address} --queue {nobody.queue}" in said
    assert rig.status() == "pending"
    until(lambda: nobody.workflows(f"TaskQueue='{nobody.queue}' and ExecutionStatus='Terminated'"))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ([], 2, "tdr worker --address"),
        (["--address", "no-port"], 2, "must be host:port"),
        (["--address", "{closed}"], 3, "cannot be used"),
        (["--address", "{closed}", "--api-key-env", "UNSET_NAME"], 2, "UNSET_NAME should hold"),
        (["--address", "{closed}", "--tls-ca", "missing.pem"], 2, "missing.pem cannot be read"),
        (["--address", "{closed}", "--tls-cert", "only.pem"], 2, "go together"),
    ],
)
def test_a_worker_that_cannot_start_says_why(rig, closed, options, status, words):
    ran = rig.cli("worker", *(option.format(closed=closed) for option in options))
    assert ran.status == status and words in ran.err


def test_the_command_that_is_offered_for_a_worker_reaches_the_same_cluster(tmp_path):
    keys = {"address": "example.org:7233", "namespace": "a b", "api_key_env": "PASS", "tls_ca": "ca.pem", "tls": True}
    options = f"--address example.org:7233 --namespace 'a b' --api-key-env PASS --tls-ca {tmp_path}/ca.pem --tls"
    assert TemporalServer.parse(keys, tmp_path).command == f"tdr worker {options}"


def test_doctor_names_a_cluster_that_has_no_worker_or_no_server(rig, address, closed):
    for where, words in ((address, "No worker is polling"), (closed, "cannot be used")):
        rig.settings(cluster={"address": where, "queue": "nobodys"})
        ran = rig.cli("doctor")
        assert ran.status == 1 and words in ran.out


def test_an_unknown_namespace_is_named(address, tmp_path):
    with pytest.raises(Unreachable, match="nowhere"):
        asyncio.run(TemporalServer.parse({"address": address, "namespace": "nowhere"}, tmp_path).connect())


@pytest.mark.skipif(not shutil.which("openssl"), reason="there is no openssl to make a certificate")
def test_the_certificates_and_the_api_key_reach_the_server(address, tmp_path, monkeypatch):
    """Through a front of our own that, as a hosted service does, asks for a client's certificate."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=tdr"
    extensions = ["-addext", "subjectAltName=DNS:cluster.test", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(["openssl", *request.split(), *extensions], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "cert.pem")
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    context.set_alpn_protocols(["h2"])
    context.verify_mode = ssl.CERT_REQUIRED
    monkeypatch.setenv("CLUSTER_PASS", "the-api-key")

    async def pump(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def relay(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(pump(reader, inner_writer), pump(inner_reader, writer), return_exceptions=True)

    async def connect(**keys):
        front = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
        keys |= {"address": f"127.0.0.1:{front.sockets[0].getsockname()[1]}", "tls_server_name": "cluster.test"}
        try:
            return await TemporalServer.parse(
                keys | {"tls_ca": "cert.pem", "api_key_env": "CLUSTER_PASS"}, tmp_path
            ).connect()
        finally:
            front.close()

    assert asyncio.run(connect(tls_cert="cert.pem", tls_key="key.pem")).api_key == "the-api-key"
    with pytest.raises(Unreachable):
        asyncio.run(connect())
