import pytest
from cryptography.exceptions import InvalidTag
from temporalio.api.failure.v1 import Failure
from temporalio.converter import DataConverter

from tdr import redaction
from tdr.cluster.encryption import KeyPair
from tdr.cluster.server import RedactedFailures
from tests.support.markers import marker


def test_only_the_other_end_opens_a_piece_and_only_as_that_piece():
    coordinator, worker, other = KeyPair(), KeyPair(), KeyPair()
    encrypted = worker.cipher_with(coordinator.public).encrypt(b"the job", "call 1")
    assert b"the job" not in encrypted
    assert coordinator.cipher_with(worker.public).decrypt(encrypted, "call 1") == b"the job"
    for pair, label in ((other, "call 1"), (coordinator, "call 2")):
        with pytest.raises(InvalidTag):
            pair.cipher_with(worker.public).decrypt(encrypted, label)


def test_a_failure_and_its_cause_are_redacted():
    redaction.learn(marker("failure"), "a test")
    error, failure = RuntimeError(f"outer {marker('failure')}"), Failure()
    error.__cause__ = ValueError(f"inner {marker('failure')}")
    RedactedFailures().to_failure(error, DataConverter.default.payload_converter, failure)
    assert (failure.message, failure.cause.message) == ("outer [redacted]", "inner [redacted]")
