"""A run's folder as the release 85a2dd5 wrote it is resumed, and compared with, as it is."""

import json

import pytest

from tests.support.repos import write

CASE = {
    "name": "quiz",
    "task": {"title": "Write answer.json", "kind": "chore", "flow": "simplified", "max_iterations": 1},
    "key": {"file": "answer.json", "fields": {"n": 1}},
    "contract": "test -f answer.json",
}
CONDITION = {"name": "echo", "models": {"command": ["sh", "-c", "echo '{\"n\": 1}' > answer.json"]}}
MANIFEST = {
    "version": 1,
    "started": "2020-01-02T03:04:05.446Z",
    "conditions": ["echo"],
    "repeats": 1,
    "accept": {"min_right": 1},
    "inputs": {"echo": "67dace83be64d6c7a77dd6c66713736b0fad699b86302ce46d29fc647a3ca859"},
    "keys": {"quiz": "3db320d8f2742a6776982fde8e524abfef484c4964fe7902a0ab6cb1f6c6bbe4"},
}
RESULT = (
    '{"timestamp":"2020-01-02T03:04:05.869Z","event":"result","case":"quiz","condition":"echo","repeat":1,'
    '"right":true,"passed":true,"error":"","faults":[],"reason":"","flow":"simplified","rejected":0,"input_tokens":0,'
    '"cached_tokens":0,"output_tokens":0,"models":["command/sh"],"route":["executor: command/sh"],"calls":1,'
    '"cost_usd":null,"seconds":0.406,"transcript":"quiz_echo_1_a95d43/transcript.md"}\n'
)


@pytest.fixture
def suite(rig, tmp_path):
    rig.home.models_file.unlink()
    path = tmp_path / "suite.json"
    path.write_text(json.dumps({"cases": [CASE], "conditions": [CONDITION]}))
    manifest = json.dumps(MANIFEST | {"suite": str(path.resolve())})
    write(rig.home.logs / "evals/old", {"manifest.json": manifest, "events.log": RESULT})
    return path


def test_it_is_resumed_under_its_stored_hashes_with_nothing_run_again(rig, suite):
    ran = rig.cli("eval", suite, "--resume", "--json")
    assert ran.status == 0, ran.text
    stored = json.loads(RESULT)
    del stored["event"]
    transcript = str(rig.home.logs / "evals/old" / stored["transcript"])
    assert ran.json["results"] == [stored | {"outcome": "right", "transcript": transcript}]
    assert ran.json["accept"] == {"stated": {"min_right": 1}, "passed": True, "failures": []}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("manifest.json", "{}", "not the manifest"), ("events.log", '{"event": "result"}\n', "damaged result")],
)
def test_a_damaged_file_is_named(rig, suite, name, text, cause):
    (rig.home.logs / "evals/old" / name).write_text(text)
    ran = rig.cli("eval", suite, "--resume", "old")
    assert (ran.status, name in ran.err, cause in ran.err) == (2, True, True)
